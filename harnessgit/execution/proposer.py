"""Running a command proposer, with the user's network and sign-in but without a view of the answers."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harnessgit.errors import Cancelled
from harnessgit.execution.bubblewrap import bwrap
from harnessgit.execution.connection import Broken, Connection, LocalConnection, supervisor
from harnessgit.execution.program import Outcome, to_outcome
from harnessgit.execution.slot import GRACE


def run_proposer_command(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    stdin: str,
    timeout: float,
    cancelled: threading.Event,
    hide: Sequence[Path],
    keep: Sequence[Path],
) -> Outcome:
    """The outcome's output is all of stdout. With anything to `hide`, the command runs under bubblewrap.

    `folder`, `$HARNESSGIT_BRIEF` and the folder of `$HARNESSGIT_OUTPUT` stay in reach wherever they lie.
    """
    if cancelled.is_set():
        raise Cancelled
    if hide:
        command = [*_masking(folder.resolve(), env, hide, keep), *command]
    try:
        connection = LocalConnection(supervisor(sys.executable), folder, os.environ)
    except Broken as error:
        return Outcome(cause="sandbox", error=str(error))
    finished = threading.Event()
    threading.Thread(target=_hang_up_on, args=(cancelled, finished, connection), daemon=True).start()
    try:
        connection.ask({"env": {}}, GRACE)
        request = {"command": list(command), "env": dict(env), "stdin": stdin, "timeout": timeout}
        outcome = to_outcome(connection.ask(request, timeout + GRACE))
    except Broken as error:
        outcome = Outcome(cause="sandbox", error=str(error))
    finally:
        finished.set()
        connection.close()
    if cancelled.is_set() and outcome.cause == "sandbox":
        raise Cancelled
    if hide and outcome.cause == "crash" and outcome.stderr.startswith("bwrap: "):
        not_found = outcome.stderr.startswith("bwrap: execvp")
        return replace(outcome, cause="crash" if not_found else "sandbox", error=outcome.stderr.strip())
    return outcome


def _hang_up_on(cancelled: threading.Event, finished: threading.Event, connection: Connection) -> None:
    while not finished.is_set():
        if cancelled.wait(0.2):
            connection.hang_up()
            return


def _masking(folder: Path, env: Mapping[str, str], hide: Sequence[Path], keep: Sequence[Path]) -> list[str]:
    hidden = {path.resolve() for path in hide if path.exists()}
    readable = [*keep, *([Path(env["HARNESSGIT_BRIEF"])] if "HARNESSGIT_BRIEF" in env else [])]
    writable = [folder, *([Path(env["HARNESSGIT_OUTPUT"]).parent] if "HARNESSGIT_OUTPUT" in env else [])]
    steps: dict[Path, list[str]] = {}
    for option, paths in (("--ro-bind", readable), ("--bind", writable)):
        # A kept link is shown under its own name, and so is what it leads to.
        for path in {form for one in paths for form in (one.parent.resolve() / one.name, one.resolve())}:
            if path.exists() and not hidden.isdisjoint(path.parents):
                steps[path] = [option, str(path), str(path)]
    masks = []
    for path in sorted(hidden):
        # Inside a folder that is already masked, a mask would only give the name away.
        nearest = next((parent for parent in path.parents if parent in hidden or parent in steps), None)
        if nearest in hidden:
            continue
        steps[path] = ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", os.devnull, str(path)]
        masks += ["--remount-ro", str(path)] if path.is_dir() else []
    return [
        # Without its own process list, /proc would lead round the masks, and capabilities could lift them.
        *(bwrap(), "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--cap-drop", "ALL"),
        *(word for path in sorted(steps) for word in steps[path]),
        *masks,
        *("--chdir", str(folder), "--"),
    ]
