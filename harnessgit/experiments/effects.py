"""What a change does on a fixed set of tasks, with an interval for the luck of the trials.

The verdict and `compare` ask about tasks not yet seen, and need wider intervals than these.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from harnessgit.evidence.bounds import Bounds, look_level, t_quantile
from harnessgit.findings import Effect

Scores = Sequence[Sequence[float | None]]  # by repeat, then by task. None: void


def differences(before: Scores, after: Scores) -> list[list[float]]:
    """For each task that has any, its differences repeat by repeat, since replay ties those two trials."""
    rounds = [
        [None if old is None or new is None else new - old for old, new in zip(olds, news, strict=True)]
        for olds, news in zip(before, after, strict=False)
    ]
    tasks = ([one for one in task if one is not None] for task in zip(*rounds, strict=True))
    return [task for task in tasks if task]


def effect_of(tasks: Sequence[Sequence[float]], bounds: Bounds) -> Effect:
    """The mean over tasks, with a 95% interval."""
    width, repeats = bounds[1] - bounds[0] if bounds else math.inf, max(map(len, tasks))
    # One more trial that differs, so that a few trials which happen to agree do not pass for certainty.
    step = max(abs(one) for task in tasks for one in task) or (width if bounds else 0.0)
    error = math.sqrt(sum(map(_variance_of_mean, tasks)) + (step / repeats) ** 2) / len(tasks)
    freedom = max(sum(len(task) - 1 for task in tasks), len(tasks))
    estimate, reach = fmean(map(fmean, tasks)), t_quantile(look_level(1), freedom) * error
    low, high = max(estimate - reach, -width), min(estimate + reach, width)
    return Effect(estimate=estimate, low=low, high=high, tasks=len(tasks), repeats=repeats)


def _variance_of_mean(task: Sequence[float]) -> float:
    if len(task) == 1:
        return task[0] ** 2  # with no repeat to tell by, all of it may be luck
    mean = fmean(task)
    return sum((one - mean) ** 2 for one in task) / (len(task) - 1) / len(task)
