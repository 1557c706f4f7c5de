"""What a slot needs from a sandbox, and the one that confines nothing."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from harnessgit.execution.connection import WORKER, Connection, LocalConnection, Message, supervisor
from harnessgit.execution.place import Place
from harnessgit.execution.workspace import INSIDE, Bind, Workspace

Gateway = tuple[int, Path]  # its loopback port and its unix socket
WORKER_INSIDE = INSIDE / "worker"
GATEWAY_INSIDE = INSIDE / "gateway.sock"


class Sandbox(Protocol):
    """Shared by slots, and safe to use from several threads."""

    name: str

    def workspace(self, directory: Path, place: Place) -> Workspace: ...

    def start(self, place: Place, space: Workspace, gateway: Gateway | None) -> tuple[Connection, Message]:
        """Start a worker, or raise Broken. The message holds what this sandbox has to tell it."""

    def close(self) -> None: ...


class ProcessSandbox:
    """Plain processes. A trial has its own folders and limits, and can reach all that the user can."""

    name = "process"

    def workspace(self, directory: Path, place: Place) -> Workspace:
        return Workspace(directory, place, (*place.mounts, *place.python_folders), confined=False)

    def start(self, place: Place, space: Workspace, gateway: Gateway | None) -> tuple[Connection, Message]:
        folder, strays = space.inside["work"], space.inside["out"] / "strays"
        allowed = (space.directory, WORKER, *place.mounts, *place.python_folders)
        env = {**place.env, **trial_variables(space)}
        env |= {
            # The folder may lie inside the user's repo, which git must not find from there.
            "GIT_CEILING_DIRECTORIES": str(space.directory),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(WORKER / "startup"), env.get("PYTHONPATH")])),
            "HARNESSGIT_REDIRECT": _lines([place.root, folder, strays]),
            "HARNESSGIT_CHECKOUT": _lines([place.root, *place.repo]),
            "HARNESSGIT_ALLOWED": _lines([path.resolve() for path in allowed]),
        }
        connection = LocalConnection(supervisor(place.python), folder, env)
        return connection, {"python": str(place.python), "strays": str(strays)}

    def close(self) -> None:
        pass


def trial_variables(space: Workspace) -> dict[str, str]:
    return {
        "HOME": str(space.inside["home"]),
        "TMPDIR": str(space.inside["tmp"]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # so that a trial that is killed has printed all that it had
        "PYTHONIOENCODING": "utf-8:replace",
    }


def our_binds(gateway: Gateway | None) -> list[Bind]:
    binds = [Bind(WORKER, WORKER_INSIDE)]
    return [*binds, Bind(gateway[1], GATEWAY_INSIDE)] if gateway else binds


def relay_for(gateway: Gateway | None) -> Message:
    return {"relay": [gateway[0], str(GATEWAY_INSIDE)]} if gateway else {}


def _lines(paths: Sequence[Path]) -> str:
    return "\n".join(map(str, paths))
