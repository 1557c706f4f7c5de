"""The search for the same quality at less cost."""

from functools import partial
from random import Random

from harnessgit.search import Result
from harnessgit.search.thrift import thrift
from tests.search.scripted import Scripted, finish, trials


def costing(usd, wrong=0):
    return lambda place: Result(float(place >= wrong), usd=usd)


def search(*candidates, margin=0.1, **sizes):
    return finish(partial(thrift, margin=margin), Scripted(*candidates, **{"val": 100} | sizes))


def test_it_keeps_what_is_cheaper_and_as_good_and_drops_the_rest_early():
    done = search(costing(1, 2), costing(1), costing(0.1, 70), costing(0.6, 2), costing(0.8), costing(None))
    assert done.standings == {1: "dropped", 2: "dropped", 3: "kept", 4: "dropped", 5: "dropped"}
    assert [trials(done, number) for number in range(1, 6)] == [8, 8, 100, 8, 8]


def test_small_losses_do_not_add_up():
    done = search(costing(1), costing(0.8, 4), costing(0.6, 8), costing(0.4, 12))
    assert done.standings == {1: "kept", 2: "dropped", 3: "dropped"}


def test_under_noise_a_real_saving_is_mostly_kept_and_a_cheap_loser_rarely():
    def is_kept(seed, usd, chance):
        rng = Random(seed)

        def noisy(usd, chance):
            return lambda place: Result(
                float(place % 2 or rng.random() < chance), usd=usd * rng.lognormvariate(0, 0.5)
            )

        return search(noisy(1, 0.6), noisy(usd, chance)).search.incumbent

    kept = [sum(is_kept(seed, *child) for seed in range(40)) for child in ((0.6, 0.6), (0.6, 0.2), (1, 0.6))]
    assert kept[0] >= 28 and kept[1] <= 2 and kept[2] <= 8, kept


def test_a_child_that_voids_its_tasks_is_not_kept():
    done = search(costing(1), lambda place: Result(None) if place % 2 else Result(1.0, usd=0.1))
    assert done.standings == {1: "unscored"}


def test_it_stops_when_nothing_is_left_to_save_or_val_is_out_of_reach():
    assert search(costing(1), costing(0.0), costing(0.0)).stopped == "free"
    short = search(costing(1), costing(0.5), costing(0.2), trials=280)
    assert (short.stopped, short.standings) == ("budget", {1: "kept"})
