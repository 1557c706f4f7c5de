"""The retry baseline: what the base achieves if it may spend as much on a task as a dearer finalist."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

from harnessgit.events import Trial
from harnessgit.evidence.pairs import Pair, mean, scores
from harnessgit.records import RetryBaseline

MOST_TRIES = 8
SLACK = 0.1  # of the base's cost: less than this buys no further try


def tries_for(cost_ratio: float) -> int:
    """Rounded up, in the base's favour. 1: the finalist costs about the same, or less."""
    return max(1, min(MOST_TRIES, math.ceil(cost_ratio - SLACK - 1e-9)))


def tries_by_task(base_trials: Iterable[Trial]) -> defaultdict[str, dict[int, Trial]]:
    """One scored trial for each repeat, be it a control or not."""
    found = defaultdict[str, dict[int, Trial]](dict)
    for trial in sorted(base_trials, key=lambda trial: (trial.repeat, trial.control)):
        if trial.score is not None:
            found[trial.task].setdefault(trial.repeat, trial)
    return found


def retry_baseline(
    pairs: Sequence[Pair], base_trials: Iterable[Trial], cost_ratio: float, answer: Callable[[Trial], str]
) -> RetryBaseline | None:
    """On the tasks that the base has tried often enough. Trials with an equal `answer` vote together."""
    tries, known = tries_for(cost_ratio), tries_by_task(base_trials)
    pairs = [pair for pair in pairs if pair.scored and len(known[pair.task.key]) >= tries]
    if not pairs:
        return None
    once, voted, best = [], [], []
    for pair in pairs:
        trials = list(known[pair.task.key].values())[:MOST_TRIES]
        ballots = [(None if one.state == "failed" else answer(one), one.score or 0.0) for one in trials]
        # The mean over every choice of so many trials is unbiased, where 1 - (1 - p)^k is not.
        choices = list(combinations(ballots, tries))
        once.append(mean(scores(trials)))
        voted.append(mean([_majority(choice) for choice in choices]))
        best.append(mean([max(score for _, score in choice) for choice in choices]))
    return RetryBaseline(
        split=pairs[0].task.split,
        tasks=len(pairs),
        cost_ratio=cost_ratio,
        tries=tries,
        base=mean(once),
        majority_vote=mean(voted),
        pass_at_k=mean(best),
        finalist=mean([mean(scores(pair.candidate)) for pair in pairs]),
    )


def _majority(ballots: Sequence[tuple[str | None, float]]) -> float:
    """The expected score when a tie is broken by lot. A crash has no answer, and so no vote."""
    cast = [ballot for ballot in ballots if ballot[0] is not None] or ballots
    votes = Counter(answer for answer, _ in cast)
    return mean([score for answer, score in cast if votes[answer] == max(votes.values())])
