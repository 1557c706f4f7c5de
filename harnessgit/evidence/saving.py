"""What a candidate saves on a task, for the goal of the same quality for less.

Costs have no ceiling, and without one no sample bounds their mean: a rare runaway can always hide outside it.
So the bound is given one, the reach, and the verdict says what that was.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from harnessgit.events import Trial
from harnessgit.evidence.bounds import Bounds, look_level, lower_bound, upper_bound
from harnessgit.evidence.pairs import (
    ENOUGH,
    Pair,
    at_worst,
    both_ran,
    by_cluster,
    differences,
    extremes,
    mean,
)
from harnessgit.evidence.planning import chance_above, clusters_to_settle
from harnessgit.records import Gain, Task

REACH = 3  # in mean tasks of the base: the least that an unseen task is feared to cost extra


class Savings(NamedTuple):
    """The base's dollars less the candidate's."""

    by_task: dict[str, tuple[Task, float]]  # by key
    worst: float  # the most that a task is taken to cost extra
    best: float  # and to save

    @property
    def by_cluster(self) -> list[float]:
        return by_cluster(self.by_task.values())


def savings(pairs: Sequence[Pair], earlier: Sequence[Trial] = ()) -> Savings | None:
    """None: the base's cost was not seen on enough tasks.

    A candidate's trial that is void or has no price counts as the worst, so hiding dear tasks saves nothing.
    Its `earlier` trials enter no mean, but a runaway among them shows how dear a task can be.
    """
    known = [(pair, mean(costs)) for pair in pairs if (costs := _costs(pair.base))]
    if not any(base for _, base in known) or len(known) < ENOUGH * len(pairs):
        return None
    least = REACH * mean([base for _, base in known])
    worst = max([least, *_costs(earlier), *(cost for pair, _ in known for cost in _costs(pair.candidate))])
    by_task = {}
    for pair, base in known:
        saved = [_less(base, cost) for cost in _costs(pair.candidate)]
        saved += [-worst] * (max(len(pair.candidate), 1) - len(saved))
        by_task[pair.task.key] = pair.task, mean(saved)
    return Savings(by_task, worst, max(least, *(base for _, base in known)))


def measure_saving(pairs: Sequence[Pair], look: int, earlier: Sequence[Trial] = ()) -> Gain | None:
    """In dollars a task, at full price."""
    if not (found := savings(pairs, earlier)):
        return None
    level, saved = look_level(look), found.by_cluster
    # The worst can stand in for a hidden cost below, but above it could pass for proof of harm.
    is_whole = all(len(_costs(pair.candidate)) == max(len(pair.candidate), 1) for pair in pairs)
    high = upper_bound(saved, (0, found.best), level) or 0.0
    return Gain(
        estimate=mean(saved),
        low=lower_bound(saved, (0, found.worst), level),
        high=high if is_whole else max(high, 0.0),
        tasks=len(found.by_task),
        look=look,
        level=level,
    )


def smallest_saving(clusters: int, look: int) -> float:
    """As a share of the base's cost, in the best case: every task costs and saves the same."""
    unseen = 1 - math.pow(look_level(look), 1 / clusters)
    return REACH * unseen / (1 - unseen)


def is_thrifty(val: Sequence[Pair], bounds: Bounds, margin: float) -> bool:
    """Whether, on the face of it, the candidate is cheaper and within the margin."""
    scored = [pair for pair in val if pair.scored]
    found = savings(scored)
    return bool(found and mean(found.by_cluster) > 0 and mean(_changes(scored, bounds)) > -margin)


def chance_to_save(
    val: Sequence[Pair], bounds: Bounds, margin: float, clusters: int, look: int, tried: int, seed: int
) -> float:
    """The chance that so many sealed clusters would show both the saving and that quality held."""
    val = both_ran(val)
    if not (found := savings(val)):
        return 0.0
    held = chance_above(_changes(val, bounds), -margin, bounds, clusters, look, tried, seed)
    return held * chance_above(found.by_cluster, 0, (0, found.worst), clusters, look, tried, seed)


def clusters_to_save(pairs: Sequence[Pair], bounds: Bounds, margin: float, look: int) -> int | None:
    """How many clusters like these would likely show both. None: no number within reach."""
    found = savings(pairs)
    saved = clusters_to_settle(found.by_cluster, (0, found.worst), look) if found else None
    held = clusters_to_settle(_changes(pairs, bounds), bounds, look, -margin)
    return max(saved, held) if saved and held else None


def _changes(pairs: Sequence[Pair], bounds: Bounds) -> list[float]:
    return at_worst(differences(pairs, *extremes(pairs, bounds)))


def _costs(trials: Sequence[Trial]) -> list[float]:
    return [trial.cost for trial in trials if trial.score is not None and trial.cost is not None]


def _less(base: float, candidate: float) -> float:
    return 0.0 if math.isclose(base, candidate, rel_tol=1e-9) else base - candidate
