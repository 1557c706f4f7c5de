"""Which sandbox a config asks for."""

from collections.abc import Callable
from pathlib import Path

from harnessgit.config import Run
from harnessgit.errors import InputError
from harnessgit.execution.bubblewrap import BubblewrapSandbox, bubblewrap_problem
from harnessgit.execution.sandbox import ProcessSandbox, Sandbox


def choose_sandbox(run: Run, root: Path, hidden: Callable[[str], bool] = lambda path: False) -> Sandbox:
    """`hidden` tells which files under `root` hold answers, so that no Dockerfile copies them."""
    if run.sandbox == "process":
        return ProcessSandbox()
    if run.sandbox != "bubblewrap" and (run.image or run.dockerfile):
        from harnessgit.execution.containers import DockerSandbox

        return DockerSandbox(run, root, hidden)
    if not (problem := bubblewrap_problem()):
        return BubblewrapSandbox()
    if run.sandbox == "bubblewrap":
        raise InputError(
            f'[run] sandbox = "bubblewrap", but it does not work here: {problem}',
            hint='Install bubblewrap and allow user namespaces, or run unconfined with "process".',
        )
    return ProcessSandbox()
