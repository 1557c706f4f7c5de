"""Simulated costs whose true saving is known. A world gives both sides' dollars for each task."""

import numpy as np

from harnessgit import config
from harnessgit.events import Trial
from harnessgit.evidence import Pair, judge
from harnessgit.evidence.saving import measure_saving
from tests.evidence.worlds import SAFE, task

CENT = 0.01


def _spread(rng, tasks, sigma):
    """Lognormal, with a mean of one."""
    return rng.lognormal(-(sigma**2) / 2, sigma, tasks)


def steady(rng, tasks, saving):
    """Tasks differ in size, and each run by about a tenth."""
    size = CENT * _spread(rng, tasks, 0.3)
    return size * _spread(rng, tasks, 0.1), (1 - saving) * size * _spread(rng, tasks, 0.1)


def skewed(rng, tasks, saving):
    """The candidate's cost has a long tail that the base's lacks, so most samples flatter it."""
    size = CENT * _spread(rng, tasks, 0.5)
    return size * _spread(rng, tasks, 0.2), (1 - saving) * size * _spread(rng, tasks, 1.0)


def runaways(times):
    """A fifth cheaper on most tasks, and so many times as dear on just enough to lose that again."""

    def world(rng, tasks, saving):
        size = CENT * _spread(rng, tasks, 0.3)
        is_runaway = rng.random(tasks) < 0.2 / (times - 0.8)
        return size, (1 - saving) * size * np.where(is_runaway, times, 0.8)

    return world


def priced(base_usd, candidate_usd, base_scores=None, candidate_scores=None):
    """Unless scores are given, every trial passes. None stands for a void trial, or an unknown price."""
    ones = [1.0] * len(base_usd)
    sides = zip(base_usd, base_scores or ones, candidate_usd, candidate_scores or ones, strict=True)
    return [
        Pair(one, (_trial(one, before, usd),), (_trial(one, after, ours),))
        for n, (usd, before, ours, after) in enumerate(sides)
        for one in [task(n)]
    ]


def _trial(of, score, usd):
    state = "void" if score is None else "graded"
    fields = {"score": score, "full_usd": usd, "models": {"m": "m"}}
    return Trial(tree="t", setting="s", task=of.key, split=of.split, state=state, **fields)


def draw(world, rng, tasks, saving, loss=0.0, churn=0.0):
    """The share `loss` of tasks breaks, and of the share `churn` half break and half are fixed."""
    luck = rng.random(tasks)
    fixed, broken = luck < churn / 2, luck > 1 - churn / 2 - loss
    costs = (side.tolist() for side in world(rng, tasks, saving))
    return priced(*costs, (1.0 - fixed).tolist(), (1.0 - broken).tolist())


def verdict_on(sealed, margin, val=(), **gates):
    return judge(
        sealed=sealed,
        val=val,
        must_pass=(),
        grader=config.Grader(),
        gates=config.Gates(**gates),
        safety=SAFE,
        look=1,
        sealed_clusters=len(sealed or val),
        search=config.Search(goal="cost", margin=margin),
    )


def improved(world, rng, runs, tasks, margin, **truth):
    def is_improved(sealed):
        # Without a lower bound above zero it cannot be, and judging it would only take time.
        return measure_saving(sealed, 1).low > 0 and verdict_on(sealed, margin).verdict == "improved"

    return sum(is_improved(draw(world, rng, tasks, **truth)) for _ in range(runs)) / runs
