"""The bubblewrap sandbox: this machine's system and interpreter, read-only, and nothing of the user's."""

import functools
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harnessgit.execution.connection import Connection, LocalConnection, Message, supervisor
from harnessgit.execution.interpreter import outermost
from harnessgit.execution.place import Place
from harnessgit.execution.sandbox import WORKER_INSIDE, Gateway, our_binds, relay_for, trial_variables
from harnessgit.execution.workspace import Bind, Workspace

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix/store")
# Without --die-with-parent, which would follow the thread that started it. The worker's socket does that job.
CONFINE = ("--unshare-all", "--cap-drop", "ALL", "--new-session", "--as-pid-1")


class BubblewrapSandbox:
    name = "bubblewrap"

    def workspace(self, directory: Path, place: Place) -> Workspace:
        return Workspace(directory, place, (*place.mounts, *place.python_folders), confined=True)

    def start(self, place: Place, space: Workspace, gateway: Gateway | None) -> tuple[Connection, Message]:
        relayed = None if place.network else gateway  # with the host's network, its port is in reach
        command = [
            bwrap(),
            *CONFINE,
            *(["--share-net"] if place.network else []),
            *_file_system(place, [*space.binds, *our_binds(relayed)]),
            *("--chdir", str(place.root), "--"),
            *supervisor(place.python, WORKER_INSIDE),
        ]
        connection = LocalConnection(command, space.directory, {**place.env, **trial_variables(space)})
        return connection, {"python": str(place.python), **relay_for(relayed)}

    def close(self) -> None:
        pass


def bwrap() -> str:
    return shutil.which("bwrap") or "bwrap"


def bubblewrap_works() -> bool:
    return not bubblewrap_problem()


def bubblewrap_problem() -> str:
    """Why bubblewrap cannot be used here. Empty if it can."""
    program = shutil.which("bwrap")
    return _try(program) if program else "the bwrap program was not found"


@functools.cache
def _try(program: str) -> str:
    command = [
        program,
        *CONFINE,
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "/bin/sh",
        "-c",
        ":",
    ]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.decode(errors="replace").strip() or "bwrap failed") if done.returncode else ""


def _file_system(place: Place, binds: Sequence[Bind]) -> list[str]:
    system = [path for path in map(Path, SYSTEM) if path.exists()]
    # resolv.conf is often a link into /run.
    system += [path for path in [Path("/etc/resolv.conf").resolve()] if path.is_file()]
    system = list(outermost(set(system)))
    # What the system covers needs no mount of its own, unless it lies in a private folder there.
    private = [path for path in {place.home, *place.repo} - {Path("/")} if path.is_dir()]
    binds = [
        bind
        for bind in binds
        if bind.source != bind.target or not _under(bind.target, system) or _under(bind.target, private)
    ]
    shown = [*system, *(bind.target for bind in binds if not bind.writable)]
    targets = {bind.target for bind in binds}
    masks = [path for path in private if _under(path, shown) and path not in targets]

    steps = [(Path("/proc"), ["--proc", "/proc"]), (Path("/dev"), ["--dev", "/dev"])]
    for path in system:
        how = ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind", str(path)]
        steps.append((path, [*how, str(path)]))
    steps += [(path, ["--tmpfs", str(path)]) for path in masks]
    for bind in binds:
        steps.append(
            (bind.target, ["--bind" if bind.writable else "--ro-bind", str(bind.source), str(bind.target)])
        )
    words = [word for _, step in sorted(steps, key=lambda step: len(step[0].parts)) for word in step]
    return words + [word for path in (*masks, "/proc", "/dev", "/") for word in ("--remount-ro", str(path))]


def _under(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
