"""How often whole campaigns end `improved` when no edit does any good: `race`, the look, and the verdict.

python -m tests.benchmarks.null_campaigns [--runs 1000]. It exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from functools import cached_property

import numpy as np

from harnessgit.campaign.ending import WORTH_A_LOOK
from harnessgit.evidence import chance_to_pass, measure_gain
from harnessgit.search import race
from tests.benchmarks.harnesses import Spent
from tests.benchmarks.in_memory import Campaign
from tests.evidence.worlds import pair, task, verdict_on

SIZES = (16, 64, 256)
DEV, VAL, TRIALS, PROPOSALS, TRIES = 8, 32, 150, 4, 5
UNIT = (0, 1)

# A world takes each task's own number from 0 to 1, and gives an edit's score on each, or without `rng` the
# base's. Scores are fixed for a harness and a task, so a lucky finalist stays lucky however often it is run.


def pass_or_fail(ease, rng=None, gain=0.0):
    """The base passes half, and an edit differs from it on 30% of tasks."""
    base = ease > 0.5
    return base ^ (rng.random(len(ease)) < np.where(base, 0.3 - gain, 0.3 + gain)) if rng else base


def skewed(ease, rng=None):
    """An edit is mostly near the top, and now and then far below."""
    mean = 0.7 + 0.15 * ease
    return rng.beta(2 * mean, 2 * (1 - mean)) if rng else mean


def rare_crashes(ease, rng=None):
    """Two points more on most tasks, and just enough crashes to lose them again."""
    base = 0.7 + 0.15 * ease
    return np.where(rng.random(len(ease)) < 0.02 / (base + 0.02), 0, base + 0.02) if rng else base


def grouped(ease, rng=None):
    """Groups of four pass or fail together."""
    return np.repeat(pass_or_fail(ease[::4], rng), 4)


def ten_points(ease, rng=None):
    """The control: every edit is truly 10 points better than the base."""
    return pass_or_fail(ease, rng, 0.1)


TRUTHS = {pass_or_fail: 0, skewed: 0, rare_crashes: 0, grouped: 0, ten_points: 0.1}


class Try:
    """One campaign's search, on tasks that it shares with the other tries. It is its own simulation."""

    def __init__(self, world, tasks, ease, seed):
        self.world, self.tasks, self.ease, self.seed = world, tasks, ease, seed
        self.trials_left, self.proposals_left = TRIALS, PROPOSALS
        self.dev, self.val = tuple(range(DEV)), tuple(range(DEV, DEV + VAL))
        self.scores, self._rng = [world(ease).astype(float).tolist()], np.random.default_rng(seed)
        campaign = Campaign(self)
        self.finalist, self._search = campaign.run(race), campaign.search

    def run(self, number, place):
        if self.trials_left < 1:
            raise Spent
        self.trials_left -= 1
        return self.scores[number][place]

    def propose(self, *_):
        self.proposals_left -= 1
        self.scores.append(self.world(self.ease, self._rng).astype(float).tolist())
        return len(self.scores) - 1

    merge = propose

    def pairs(self, places):
        return [pair(self.tasks[n], self.scores[0][n], self.scores[self.finalist][n]) for n in places]

    @cached_property
    def val_pairs(self):
        results = self._search.results
        return self.pairs(
            place for place in self.val if place in results[0] and place in results[self.finalist]
        )

    def improves(self, sealed, look):
        # A finalist that is behind has no lower bound above zero, so judging it would only take time.
        if sum(self.scores[self.finalist][n] - self.scores[0][n] for n in sealed) <= 0:
            return False
        return verdict_on(self.pairs(sealed), val=self.val_pairs, look=look).verdict == "improved"

    def earns(self, sealed, look):
        """The rule of `--sealed auto`."""
        clusters = len({self.tasks[n].cluster for n in sealed})
        if verdict_on(None, val=self.val_pairs, look=look, clusters=clusters).verdict == "rejected":
            return False
        return chance_to_pass(self.val_pairs, UNIT, clusters, look, len(self.scores) - 1, 0) >= WORTH_A_LOOK


def first_win(tries, sealed, always):
    """Which try ends `improved`, counting from 1. Each look that is spent raises the bar for the next."""
    look = 1
    for number, one in enumerate(tries, 1):
        if one.finalist and (always or one.earns(sealed, look)):
            if one.improves(sealed, look):
                return number
            look += 1
    return None


def outcomes(world, runs):
    """By size, for each run: whether it improves once and in five tries, with auto and open; and covers."""
    tasks = [task(n, cluster=n // 4 if world is grouped else n) for n in range(DEV + VAL + max(SIZES))]
    found = {size: [] for size in SIZES}
    for run in range(runs):
        ease = np.random.default_rng([run, 0]).random(len(tasks))
        count = 1 if TRUTHS[world] else TRIES
        tries = [Try(world, tasks, ease, (run, number)) for number in range(1, count + 1)]
        first = next((one for one in tries if one.finalist), None)
        for size in SIZES:
            sealed, wins = range(DEV + VAL, DEV + VAL + size), [None, None]
            # What fails at the first look fails at every later one.
            if any(one.finalist and one.improves(sealed, 1) for one in tries):
                wins = [first_win(tries, sealed, always) for always in (False, True)]
            gain = first and measure_gain(first.pairs(sealed), UNIT, 1)
            covers = gain.low <= TRUTHS[world] <= gain.high if gain else np.nan
            shares = [share for win in wins for share in (win == 1, bool(win) if count > 1 else np.nan)]
            found[size].append([bool(tries[0].finalist), *shares, covers])
    return {size: np.ma.masked_invalid(rows).mean(axis=0).filled(np.nan) for size, rows in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs, met = parser.parse_args().runs, True
    print("| World | Sealed tasks | A finalist | `auto` | In 5 tries | `open` | In 5 tries | Covers |")
    print("|---" * 8 + "|")
    for world, truth in TRUTHS.items():
        for size, shares in outcomes(world, runs).items():
            met &= shares[-1] >= 0.94
            met &= (size < 256 or shares[3] / shares[0] >= 0.75) if truth else max(shares[1:-1]) <= 0.05
            cells = " | ".join("-" if np.isnan(share) else f"{share:.1%}" for share in shares)
            print(f"| {world.__name__.replace('_', ' ')} | {size} | {cells} |", flush=True)
    print(f"\nTargets {'met' if met else 'MISSED'} over {runs} runs, in {time.process_time():.0f} s of CPU.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
