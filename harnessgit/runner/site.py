"""What all the workers of one run share: scratch space, a sandbox and the gateway."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from harnessgit.execution import Place, Sandbox, choose_sandbox, make_place, remove_tree
from harnessgit.models import Gateway, Prices
from harnessgit.project import Project
from harnessgit.runner.judging import Judging
from harnessgit.store import Repo

if TYPE_CHECKING:
    from harnessgit.execution.task_containers import TaskContainers

PREFIX = "harnessgit-"


@dataclass(frozen=True)
class Site:
    project: Project
    environ: Mapping[str, str]
    scratch: Path
    sandbox: Sandbox
    prices: Prices
    gateway: Gateway
    judging: Judging | None = None
    containers: "TaskContainers | None" = None  # where each task brings its own image

    @property
    def sandbox_name(self) -> str:
        """Of what confines the trials."""
        return "docker" if self.containers else self.sandbox.name

    @property
    def workshop(self) -> Path:
        """Where trials and graders run. It holds val and test tasks, so no proposer may see it."""
        return self.scratch / "workers"

    @property
    def private(self) -> list[Path]:
        """The user's folders that hold tasks or history."""
        repo = self.project.repo
        main_checkout = [repo.git_dir.parent] if repo.git_dir.name == ".git" else []
        return list(dict.fromkeys([repo.top, repo.git_dir, *main_checkout]))

    def place(self, overrides: Mapping[str, str]) -> Place:
        return make_place(self.project.root, self.private, self.project.config.run, self.environ, overrides)


@contextmanager
def open_site(project: Project, environ: Mapping[str, str]) -> Iterator[Site]:
    with ExitStack() as stack:
        scratch = stack.enter_context(_scratch_folder(project.repo))
        sandbox = choose_sandbox(project.config.run, project.root, project.hides)
        stack.callback(sandbox.close)
        prices = Prices(project.config.prices)
        gateway = Gateway(upstream_settings(project, environ), prices, scratch / "gateway")
        stack.callback(gateway.close)
        judging = None
        if project.config.grader.judge:
            judging = Judging(project.config, upstream_settings(project, environ), prices, scratch / "judge")
            stack.callback(judging.gateway.close)
        containers = None
        if project.config.source == "harbor":
            from harnessgit.execution.task_containers import TaskContainers

            containers = stack.enter_context(closing(TaskContainers(project.config.run)))
        yield Site(project, environ, scratch, sandbox, prices, gateway, judging, containers)


def upstream_settings(project: Project, environ: Mapping[str, str]) -> dict[str, str]:
    """The user's keys and base URLs may be in their env file, as their agent would find them."""
    from dotenv import dotenv_values

    name = project.config.run.env_file
    in_file = dotenv_values(project.root / name, encoding="utf-8-sig") if name else {}
    return {**{key: value for key, value in in_file.items() if value}, **environ}


@contextmanager
def _scratch_folder(repo: Repo) -> Iterator[Path]:
    """Outside the repo, so that no trial finds .git above it. A lock in the repo's cache marks it as in use,
    and the next run removes what a killed one left."""
    locks = repo.cache / "scratch"
    locks.mkdir(parents=True, exist_ok=True)
    with repo.exclusive():
        for stale in locks.glob(f"{PREFIX}*"):
            with suppress(Timeout), FileLock(stale, timeout=0):
                remove_tree(Path(tempfile.gettempdir(), stale.name))
                stale.unlink(missing_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        lock = FileLock(locks / folder.name)
        lock.acquire()
    try:
        yield folder
    finally:
        remove_tree(folder)
        lock.release()
        (locks / folder.name).unlink(missing_ok=True)
