"""Trying the base on a few dev tasks, confined and not, so that no sandbox cripples an agent unnoticed."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harnessgit.campaign.apart import run_apart
from harnessgit.campaign.watcher import Watcher
from harnessgit.config import override
from harnessgit.events import Trial
from harnessgit.project import Project
from harnessgit.records import Trace
from harnessgit.runner import Order, Results, Runner
from harnessgit.store import read_trace

TASKS = 4
PATH = re.compile(r"""(?<![\w/])(?:/[\w.@+-]+){2,}|(?<=["'])[\w.@+-][\w./@+ -]*(?=["'])""")
MISSING = re.compile(r"No such file|ENOENT|not found|does not exist|unable to open", re.IGNORECASE)


@dataclass(frozen=True)
class Tryout:
    sandbox: str
    trials: list[Trial]  # as a campaign would run them, then the others
    traces: list[Trace]  # in that sandbox, one for each task
    unconfined: list[tuple[Trace, Trace]]  # two for each task, so that noise is not taken for a difference
    check: str | None  # what the user's own check said, if it failed

    @property
    def works(self) -> bool:
        return all(trace.state == "graded" for trace in self.traces)

    @property
    def errors(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.state != "graded"]

    @property
    def is_noisy(self) -> bool:
        return any(first.score != second.score for first, second in self.unconfined)

    @property
    def crippled(self) -> list[tuple[Trace, Trace]]:
        """The confined trials that did worse than both of their unconfined ones, each with one of those."""
        pairs = [
            (ours, min(both, key=_standing)) for ours, both in zip(self.traces, self.unconfined, strict=False)
        ]
        # Where a model answers, one lower score may well be luck. For the same output it is the grader's.
        is_steady = not any(first.output != second.output for first, second in self.unconfined)
        return [
            (ours, theirs)
            for ours, theirs in pairs
            if _standing(ours) < _standing(theirs)
            and (ours.state != "graded" or (is_steady and ours.output != theirs.output))
        ]

    def without_sandbox(self) -> "Tryout":
        return replace(self, sandbox="process", traces=[first for first, _ in self.unconfined], unconfined=[])

    def regraded(self, grade: Callable[[Trace], Trace]) -> "Tryout":
        twice = [(grade(first), grade(second)) for first, second in self.unconfined]
        return replace(self, traces=list(map(grade, self.traces)), unconfined=twice)


def try_base(project: Project, watcher: Watcher, environ: Mapping[str, str]) -> Tryout:
    """Trials that are recorded for their cost and time, and enter no score."""
    tasks = sorted(project.splits["dev"], key=lambda task: task.key)[:TASKS]

    def run(where: Project, repeats: int) -> tuple[str, list[Trial], str | None]:
        orders = [Order(where.base_tree, task, n, control=True) for n in range(repeats) for task in tasks]

        async def work(runner: Runner) -> tuple[str, list[Trial], str | None]:
            # The first alone, so that its cost is known before many are under way.
            trials = [*await runner.try_once(orders[:1]), *await runner.try_once(orders[1:])]
            return runner.site.sandbox_name, trials, await runner.check(where.base_tree)

        return run_apart(where, Results(), work, len(orders), watcher, environ)

    sandbox, trials, check = run(project, 1)
    others: list[Trial] = []
    config = project.config
    must_confine = config.source == "harbor" or (
        config.source == "imported" and not config.tasks.safe_to_rerun
    )
    if sandbox != "process" and not must_confine:
        others = run(project.with_config(override(project.config, "run", sandbox="process")), 2)[1]
    traces = [read_trace(project.repo, trial) for trial in (*trials, *others)]
    size = len(tasks)
    twice = list(zip(traces[size : 2 * size], traces[2 * size :], strict=True))
    return Tryout(sandbox, [*trials, *others], traces[:size], twice, check)


def cures(project: Project, tryout: Tryout, environ: Mapping[str, str]) -> dict[str, Any]:
    """Keys of [run] that would give the failed trials what their errors say that they lack."""
    run, root = project.config.run, project.root
    failed = [*tryout.errors, *(ours for ours, _ in tryout.crippled)]
    said = [
        line for trace in failed for line in f"{trace.error}\n{trace.stderr}\n{trace.output}".splitlines()
    ]
    visible = project.repo.snapshot(project.base_tree, project.folder).entries
    mounts = []
    for word in (word for line in said if MISSING.search(line) for word in PATH.findall(line)):
        name = re.sub(r"^/.*/harness/work/", "", re.sub(r"^/(.*/harness|\.harnessgit)/home/", "~/", word))
        path = Path(environ.get("HOME", "/"), name[2:]) if name.startswith("~/") else root / name
        name = project.relative(name) if path.is_relative_to(root) else name
        is_tracked = name in visible or any(other.startswith(f"{name}/") for other in visible)
        is_private = project.hides(name) or ".git" in path.parts or root.is_relative_to(path)
        if os.path.exists(path) and not is_tracked and not is_private:  # noqa: PTH110 (never raises)
            mounts.append(name)
    words = {word for line in said for word in re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b", line)}
    names = sorted(name for name in words if name in environ and not name.startswith(("ANTHROPIC", "OPENAI")))
    found: dict[str, Any] = {}
    for key, has, wanted in (("mounts", run.mounts, mounts), ("env", run.env, names)):
        if set(wanted) - set(has):
            found[key] = list(dict.fromkeys([*has, *wanted]))
    if not run.network and any(ours.state == "void" for ours, _ in tryout.crippled):
        found["network"] = True
    return found


def _standing(trace: Trace) -> tuple[bool, float]:
    return trace.state == "graded", trace.score or 0.0
