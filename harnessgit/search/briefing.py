"""Finds dev failures for briefs, when trials are too dear to run all of dev for every parent."""

from collections import Counter

from harnessgit.search import blocks
from harnessgit.search.blocks import STEP
from harnessgit.search.protocol import Measure, Search, Steps

SHARE = 0.2  # of a proposal's trials, where that fills a step
FEW = 3  # trials that most likely find one more failure
AHEAD = 2  # fewer, since they are wasted if the parent is replaced


class Briefing:
    def __init__(self, search: Search) -> None:
        self.search = search
        self._shown = Counter[str]()
        self._led: set[tuple[int, str]] = set()
        self._passed: set[tuple[int, str]] = set()

    def focus(self, parent: int, allowance: float) -> Steps[tuple[str, ...]]:
        """Failures to lead a brief. The first is new for this parent, if the allowance can find one."""
        search, missing = self.search, self._promising(parent)
        done = int(min(len(missing), SHARE * min(allowance, 1e9) // STEP * STEP))
        yield from blocks.measure(search, parent, missing[:done])
        most = int(min(len(missing), max(STEP, allowance), search.trials_left / 4))
        while done < most and not self._has_news(parent):
            yield from blocks.measure(search, parent, missing[done : min(done + FEW, most)])
            done += FEW
        failures = blocks.failures(search, parent, search.dev)
        failures.sort(key=lambda task: ((parent, task) in self._led, self._shown[task]))
        focus = tuple(failures[: blocks.FOCUS])
        self._shown.update(focus)
        self._led.update((parent, task) for task in focus)
        self._passed.update(
            (parent, task) for task in search.dev if search.mean(parent, task) == search.highest
        )
        return focus

    def ahead(self, parent: int) -> list[Measure]:
        """Trials for the next brief, for workers that would else be idle."""
        if self._has_news(parent) or self.search.trials_left < 4 * STEP:
            return []
        tasks = tuple(self._promising(parent)[:AHEAD])
        return [Measure(parent, tasks)] if tasks else []

    def _has_news(self, parent: int) -> bool:
        failures = blocks.failures(self.search, parent, self.search.dev)
        return any((parent, task) not in self._led for task in failures)

    def _promising(self, parent: int) -> list[str]:
        """What it has not run. Last come tasks that have often led a brief, and more so often been passed."""
        passes = Counter(task for _, task in self._passed)
        missing = blocks.unmeasured(self.search, parent, self.search.dev)
        return sorted(missing, key=lambda task: self._shown[task] + 3 * passes[task])
