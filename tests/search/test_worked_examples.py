"""Each method's formulas, on numbers that were worked out apart from this code."""

from pytest import approx

from harnessgit.search.methods import (
    adas,
    aflow,
    aide2,
    alphaevolve,
    ape,
    autoharness,
    boad,
    dgm,
    evolvenet,
    gea,
    gepa,
    hgm,
    meta_harness,
    opro,
    rrsi,
    self_harness,
    sica,
)
from harnessgit.search.methods.agent_optimizer import agent_optimizer
from tests.search.scripted import Scripted, finish, passing


def near(*values):
    return approx(list(values), abs=5e-5)


def test_ape_tries_the_untried_prompt_first():
    found = ape.bounds({1: (0.7, 100), 2: (0.6, 10), 3: (0, 0)})
    assert list(found.values()) == near(0.9168, 1.2856, 68.5602)


def test_opro_shows_the_best_from_worst_to_best():
    scores = dict(enumerate((0.62, 0.2, 0.714, 0.55)))
    assert opro.shown(scores, 3) == [(3, 55), (0, 62), (2, 71)]
    assert [score for _, score in opro.shown(scores, 20, floor=0.6)] == [62, 71]


def test_agent_optimizer_accepts_an_equal_score():
    campaign = finish(agent_optimizer, Scripted(*map(passing, (0, 5, 4, 5, 6)), val=10))
    assert list(campaign.standings.values()) == ["kept", "dropped", "kept", "kept"]


def test_adas_gives_fitness_as_a_bootstrap_interval():
    assert list(adas.fitness([1] * 6 + [0] * 14)) == near(0.10, 0.30, 0.50)


def test_gepa_drops_a_candidate_that_others_stand_in_for():
    won = gepa.tasks_won({1: (1, 1, 0, 0), 2: (0, 1, 1, 1), 3: (0, 1, 1, 0)})
    assert {one: count / sum(won.values()) for one, count in won.items()} == {1: 0.4, 2: 0.6}


def test_gepa_drops_more_than_pairwise_dominance_would():
    assert set(gepa.tasks_won({1: (1, 1, 1, 0, 0, 0), 2: (0, 0, 0, 1, 1, 1), 3: (0, 0, 1, 1, 0, 0)})) == {
        1,
        2,
    }


def test_aflow_mixes_a_softmax_with_even_chances():
    assert aflow.chances([0.80, 0.75, 0.60]) == near(0.6050, 0.2858, 0.1092)


def test_alphaevolve_bins_by_range_and_sends_a_tenth():
    assert list(alphaevolve.bins(dict(enumerate((100, 300, 339, 500)))).values()) == [0, 5, 5, 9]
    assert (alphaevolve.migrants(25), alphaevolve.migrants(3)) == (2, 1)


def test_sica_halves_utility_on_a_timeout():
    assert [sica.utility(0.6, 2 / 10, 150 / 300, late) for late in (False, True)] == near(0.625, 0.3125)


def test_dgm_weighs_score_against_children():
    assert dgm.chances([(0.2, 0), (0.5, 1), (0.6, 3)]) == near(0.0988, 0.5206, 0.3806)


def test_hgm_expands_pools_a_clade_and_picks_by_a_low_quantile():
    assert (hgm.should_expand(20, 6), hgm.should_expand(20, 7)) == (True, False)
    passes, fails = hgm.clades({0: (2, 3), 1: (6, 2), 2: (1, 3)}, {1: 0, 2: 1})[0]
    assert (1 + passes, 1 + fails) == (10, 9)
    assert [hgm.quantile(40, 20), hgm.quantile(3, 0)] == near(0.5164, 0.3162)


def test_gea_ranks_by_score_and_novelty():
    novelty = gea.novelty([(1, 1, 1, 0), (1, 1, 0, 0), (0, 0, 1, 1)])
    assert novelty == near(0.3876, 0.5918, 0.7959)
    assert gea.ranks([0.75, 0.5, 0.5], novelty) == near(0.4669, 0.3846, 0.4461)


def test_meta_harness_keeps_a_front_of_score_and_tokens():
    assert meta_harness.front({1: (0.5, 100), 2: (0.6, 400), 3: (0.55, 500)}) == [1, 2]


def test_self_harness_lets_neither_split_drop():
    assert [self_harness.accepts(*changes) for changes in ((2, 0), (5, -1), (0, 0))] == [True, False, False]


def test_autoharness_doubts_a_node_more_each_time_that_it_is_refined():
    value = autoharness.heuristic(legal=1, reward=0.6, policy=True)
    a, b = autoharness.belief(value, refined=2)
    assert [value, a, b, a / (a + b)] == near(0.8, 1.8, 3.2, 0.36)
    assert [autoharness.heuristic(0.9, 0.6, policy) for policy in (True, False)] == [0, 0.9]


def test_rrsi_shrinks_its_edit_budget_and_measures_its_noise():
    assert [rrsi.edit_budget(now, 20) for now in range(20)] == [4] * 8 + [3] * 5 + [2] * 7
    assert [rrsi.noise_band([0.50, 0.52, 0.48])] == near(0.0566)


def test_rrsi_has_a_floor_and_a_cost_rule():
    children = (0.63, 0.5), (0.63, 1.5), (0.595, -0.1), (0.57, -0.5)
    assert [rrsi.admissible(*child, 0.6, 0.6, 0.02) for child in children] == [True, False, True, False]
    assert [rrsi.admissible(0.6, 0.02, 0.6, 0.6, 0.02, new) for new in (0, 1)] == [False, True]


def test_aide2_tells_curves_apart_that_end_alike():
    assert list(aide2.summarise([0.5, 0.7, 0.7, 0.7])) == near(0.7, 1, 0.65)
    assert list(aide2.summarise([0.5, 0.5, 0.6, 0.7])) == near(0.7, 3, 0.575)


def test_boad_favours_an_arm_with_few_runs():
    arms = boad.Arm("", runs=60, helpful=36), boad.Arm("", runs=12, helpful=4)
    assert [*(arm.bound(10) for arm in arms), boad.chance_of_new(4)] == near(0.8770, 0.9528, 0.2)


def test_evolvenet_accepts_what_fixes_more_than_it_breaks():
    old, new = (1, 1, 0, 0, 1), (1, 0, 1, 1, 1)
    assert evolvenet.flips([after - before for before, after in zip(old, new, strict=True)]) == (2, 1)
    simulation = Scripted(old.__getitem__, new.__getitem__, dev=5, val=5)
    assert finish(lambda search: evolvenet.evolvenet(search, clients=1), simulation).standings == {1: "kept"}
