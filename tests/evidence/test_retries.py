"""The arithmetic of the retry baseline."""

from math import comb

import msgspec
import pytest

from harnessgit.evidence.retries import retry_baseline, tries_for
from tests.evidence.worlds import pair, task, trial


def baseline(answers, ratio):
    """Of one task, whose right answer is R. An X is a crash, and a dash is void."""
    one = task(0)
    trials = [trial(one, None if said == "-" else float(said == "R"), n) for n, said in enumerate(answers)]
    trials = [msgspec.structs.replace(t, state="failed") if answers[t.repeat] == "X" else t for t in trials]
    return retry_baseline([pair(one, 0, 1)], trials, ratio, lambda trial: answers[trial.repeat])


def test_tries_are_rounded_in_the_favour_of_the_base():
    assert [tries_for(ratio) for ratio in (0.5, 1.1, 1.2, 2.05, 3, 40)] == [1, 1, 2, 2, 3, 8]


def test_pass_at_k_is_the_unbiased_estimate():
    found = baseline("RRRabcde", 4)
    assert (found.tries, found.base, found.finalist) == (4, 3 / 8, 1)
    assert found.pass_at_k == pytest.approx(1 - comb(5, 4) / comb(8, 4))


@pytest.mark.parametrize(
    ("answers", "voted", "best"),
    [("RRa", 1, 1), ("Raa", 0, 1), ("Rab", 1 / 3, 1), ("RXX", 1, 1), ("XXX", 0, 0)],
)
def test_the_vote_goes_by_answers_and_never_by_scores(answers, voted, best):
    found = baseline(answers, 3)
    assert (found.majority_vote, found.pass_at_k) == (pytest.approx(voted), best)


def test_a_task_with_too_few_scored_tries_is_left_out():
    assert baseline("RR-", 3) is None
