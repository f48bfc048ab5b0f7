"""Counting hits, and the binomial tests on them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, false_discovery_control
from scripts import make_criteria, make_history, make_history_with_hits

from borutalite._inference.binomial import decide_by_hits, find_decisive_round


def test_hit_must_exceed_the_best_shadow_of_its_null_stratum():
    real, shadows = [[3, 2, 3, 9], [np.nan, 4, 6, 5]], [[1, 2, 8, 0], [3, 1, 5, 4]]
    history = make_history(real, shadows, [0, 0, 1, 1])
    assert history.hits.tolist() == [1, 1, 1, 1]  # a tie is a miss
    np.testing.assert_array_equal(history.thresholds, [[2, 8], [3, 5]])


def test_perc_lowers_the_threshold():
    history = make_history([[2.9, 3, 3.1, 0, 9]], [[0, 1, 2, 3, 4]], perc=75)
    assert history.hits.tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("hits", "n_rounds", "two_step", "expected"),
    [
        ([7, 0], 7, True, [0, 0]),  # 1/128 is just over 0.05/7
        ([8, 7, 1, 0], 8, True, [1, 0, 0, -1]),
        ([8] + [4] * 11, 8, True, [1] + [0] * 11),  # 12/256 is under 0.05
        ([8] + [4] * 12, 8, True, [0] * 13),  # and 13/256 is over
        ([6, 0, 3], 6, False, [1, -1, 0]),  # 1/64 is under 0.05/3
        ([6, 0, 3, 3], 6, False, [0] * 4),
    ],
)
def test_decisions_at_the_boundary(hits, n_rounds, two_step, expected):
    history = make_history_with_hits(hits, n_rounds)
    assert decide_by_hits(history, make_criteria(two_step=two_step)).tolist() == expected


@given(st.integers(0, 1000), st.integers(5, 40), st.sampled_from([0.01, 0.05, 0.2]))
def test_two_step_correction_matches_scipy(seed, n_rounds, alpha):
    rng = np.random.default_rng(seed)
    hits = rng.binomial(n_rounds, rng.beta(2, 2, 200))

    def is_significant(counts):
        pvalues = binom.cdf(counts, n_rounds, 0.5)
        return 1 * ((false_discovery_control(pvalues) <= alpha) & (pvalues <= alpha / n_rounds))

    decisions = decide_by_hits(make_history_with_hits(hits, n_rounds), make_criteria(alpha=alpha))
    np.testing.assert_array_equal(decisions, is_significant(n_rounds - hits) - is_significant(hits))


def test_hit_decisions_are_final_and_eliminated_columns_leave_the_correction():
    history = make_history_with_hits([0, 8] + [4] * 20, 8, hit_decisions=[1, 0] + [-1] * 20)
    assert decide_by_hits(history, make_criteria()).tolist() == [1, 1] + [-1] * 20


def test_first_decisive_round():
    assert [find_decisive_round(k, 1, 10, make_criteria()) for k in (0, 1, 2)] == [8, 12, 16]
    assert find_decisive_round(0, 1, 1000, make_criteria(two_step=False)) == 15
    assert find_decisive_round(0, 1, 10, make_criteria(max_iter=5)) == 5
