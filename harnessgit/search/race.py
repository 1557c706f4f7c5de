"""Compare each child with the incumbent on a growing share of val, and stop once the answer is clear enough.

How clear depends on the budget: with few trials for each proposal it decides early, and with many it is sure.
"""

import math
from collections import Counter
from statistics import NormalDist, fmean, pstdev

from harnessgit.records import Standing
from harnessgit.search import blocks
from harnessgit.search.protocol import Search, Steps

# What an edit is worth before it is measured, as a share of the score's range. Most edits hurt a little.
PRIOR = NormalDist(-0.02, 0.07)
# The variance of one task's difference before any is seen, and how many tasks that guess counts for.
PRIOR_VARIANCE, PRIOR_TASKS = 0.15, 4
FIRST_STEP = 8


def race(search: Search) -> Steps[str]:
    shown = Counter[str]()
    if search.trials_left >= 3 * len(search.val):
        yield from blocks.measure(search, search.incumbent, search.val)
    while search.candidates_left and search.trials_left >= min(FIRST_STEP, len(search.val)) + 2:
        parent = search.incumbent
        allowance = search.trials_left / search.candidates_left
        if not blocks.failures(search, parent, search.val):
            yield from blocks.measure(search, parent, search.val)
            if (yield from blocks.is_solved(search, parent)):
                return "solved"
        yield from _find_failures(search, parent, allowance, shown)
        focus = blocks.choose_focus(search, parent, shown)
        child = yield from blocks.propose_and_smoke_test(search, parent, focus)
        if child is None:
            continue
        if allowance >= 8 * len(
            focus
        ):  # so that the next brief can say whether the edit did what it meant to
            yield from blocks.measure(search, child, focus)
        standing = yield from _contest(search, child, parent, allowance)
        if standing == "kept" and not (yield from blocks.passes_gates(search, child, parent)):
            standing = "dropped"
        search.decide(child, standing)
    return "budget"


def _find_failures(search: Search, parent: int, allowance: float, shown: Counter[str]) -> Steps[None]:
    """Run the parent on as much of dev as the budget can spare, and on until a brief has news."""
    tried = {task for results in search.results.values() for task in results}
    missing = sorted(blocks.unmeasured(search, parent, search.dev), key=tried.__contains__)
    done = int(min(len(missing), allowance / 4))
    yield from blocks.measure(search, parent, missing[:done])
    while done < min(len(missing), max(FIRST_STEP, allowance), search.trials_left / 4):
        if sum(not shown[task] for task in blocks.failures(search, parent, search.dev)) >= blocks.FOCUS // 2:
            break
        yield from blocks.measure(search, parent, missing[done : done + FIRST_STEP // 2])
        done += FIRST_STEP // 2


def _contest(search: Search, child: int, parent: int, allowance: float) -> Steps[Standing]:
    risk = min(0.3, max(0.02, 0.05 * len(search.val) / allowance))
    # Tasks on which the parent is known cost one trial and not two.
    order = search.rng.sample(search.val, len(search.val))
    order.sort(key=lambda task: task not in search.results[parent])
    differences: list[float] = []
    spent = 0
    for repeat in range(search.repeats):
        done = 0
        while done < len(order):
            step = order[done : done + max(FIRST_STEP, spent // 2)]
            price = len(step) + len(blocks.unmeasured(search, parent, step, repeat))
            if spent and (price > search.trials_left or (repeat and spent + price > 2 * allowance)):
                return _final_word(search, differences, parent, complete=bool(repeat))
            # The parent first, so that the child can replay its model calls.
            yield from blocks.measure(search, parent, step, repeat)
            yield from blocks.measure(search, child, step, repeat)
            done, spent = done + len(step), spent + len(step)
            found = blocks.differences(search, child, parent, order if repeat else order[:done])
            if found is None:
                return "unscored"
            differences = found
            belief = _belief(search, differences, parent)
            if belief.cdf(0) < risk:
                return "kept"
            # Not against zero, or an edit that changes nothing would never be dropped.
            if 1 - belief.cdf(risk / 20) < risk:
                return "dropped"
    return _final_word(search, differences, parent, complete=True)


def _final_word(search: Search, differences: list[float], parent: int, complete: bool) -> Standing:
    """With no more evidence to come, take the better bet. Without noise, all of val is its own judge."""
    if complete and not search.noise:
        return "kept" if sum(differences) > 1e-9 else "dropped"
    return "kept" if _belief(search, differences, parent).cdf(0) < 0.4 else "dropped"


def _belief(search: Search, differences: list[float], parent: int) -> NormalDist:
    """What the edit is worth, given the differences so far."""
    scale = search.highest - search.lowest
    if math.isinf(scale):
        scores = [mean for task in search.val if (mean := search.mean(parent, task)) is not None]
        scale = 2 * pstdev(scores) or max(map(abs, differences)) or 1.0
    shares = [difference / scale for difference in differences]
    mean, count = fmean(shares), len(shares)
    spread = sum((share - mean) ** 2 for share in shares)
    variance = (spread + PRIOR_TASKS * PRIOR_VARIANCE) / (count + PRIOR_TASKS)
    precision = count / variance + 1 / PRIOR.variance
    return NormalDist((mean * count / variance + PRIOR.mean / PRIOR.variance) / precision, precision**-0.5)
