"""What a strategy may ask for, and all that it knows.

A strategy is a generator function. It yields a request, or a list of requests to run at the same time, and
is sent the answer or a list of answers. It must depend on nothing but its `Search` and those answers,
because a campaign is resumed by running it again from the start with the recorded answers.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from math import fsum
from random import Random
from typing import Any, NamedTuple, TypeVar

from harnessgit import config
from harnessgit.events import Standing


class Propose(NamedTuple):
    """Ask for an edit of the first parent. The answer is the new candidate, or None if it is unusable."""

    parents: tuple[int, ...]
    focus: tuple[str, ...] = ()  # the dev tasks that lead the brief


class Merge(NamedTuple):
    """Ask git for a candidate with the edits of both. It counts as a proposal, and is answered like one."""

    ours: int
    theirs: int


class Measure(NamedTuple):
    """Ask for a trial on each of these dev or val tasks. The answer is a `Result` for each, in order."""

    candidate: int
    tasks: tuple[str, ...]
    repeat: int = 0


class Result(NamedTuple):
    score: float | None  # None: void, which says nothing about the candidate
    failed: bool = False  # it crashed or timed out
    usd: float | None = None
    seconds: float = 0.0


T = TypeVar("T")
Request = Propose | Merge | Measure
Steps = Generator[Request | list[Request], Any, T]


@dataclass
class Search:
    """Tasks are opaque keys, and candidates are numbers. The engine keeps the fields up to date."""

    dev: tuple[str, ...]
    val: tuple[str, ...]
    rng: Random
    candidates_left: int
    trials_left: float  # what the tightest cap still allows; may be infinite
    incumbent: int = 0
    lowest: float = 0.0  # the score of a failed trial
    highest: float = 1.0  # may be infinite
    noise: float = 0.0  # the variance of a task's score between runs, from a small probe
    repeats: int = 1  # the most trials of one task that a comparison should use
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    must_pass: tuple[str, ...] = ()
    gates: config.Gates = field(default_factory=config.Gates)
    on_decision: Callable[[int, Standing], None] = lambda candidate, standing: None
    # By candidate, task and repeat.
    results: dict[int, dict[str, dict[int, Result]]] = field(default_factory=lambda: defaultdict(dict))

    def decide(self, candidate: int, standing: Standing) -> None:
        """Say what became of a candidate. The one kept last is the incumbent, and in the end the finalist."""
        if standing == "kept":
            self.incumbent = candidate
        self.on_decision(candidate, standing)

    def learn(self, request: Measure, results: list[Result]) -> None:
        for task, result in zip(request.tasks, results, strict=True):
            self.results[request.candidate].setdefault(task, {})[request.repeat] = result

    def mean(self, candidate: int, task: str) -> float | None:
        """Over repeats. None: not measured, or void."""
        if not (results := self.results[candidate].get(task)):
            return None
        scores = [result.score for result in results.values() if result.score is not None]
        return fsum(scores) / len(scores) if scores else None


# It returns why it stopped: "budget", or a word of its own.
Strategy = Callable[[Search], Steps[str]]
