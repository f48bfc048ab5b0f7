"""Permutation p-values, on scores for which they can be computed by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scripts import make_criteria, make_history

from borutalite._importance.scores import Purpose, RoundSpec, Scores
from borutalite._inference.history import add_rounds
from borutalite._inference.pvalues import (
    compute_significance,
    compute_tail_probabilities,
    estimate_error,
    estimate_scale_change,
)

# Ten rounds of 20 shadows that score 0 to -199. Nothing is positive, so no tail is fitted.
SHADOWS = -np.arange(200.0).reshape(20, 10).T


def repeat_scores(*scores, n_rounds=10):
    return np.tile([*scores, *[-500.0] * (20 - len(scores))], (n_rounds, 1))


def compute(real, shadows, null_strata=None, **settings):
    history = make_history(real, shadows, null_strata)
    return compute_significance(history, make_criteria(**settings))


def test_pvalue_is_the_rank_of_the_mean_among_all_shadows():
    scores = repeat_scores(1, -1, -9.5)
    scores[:2, 2] += [-50, 50]
    pvalues, qvalues, *_ = compute(scores, SHADOWS)
    np.testing.assert_allclose(pvalues[:4], np.array([1, 3, 11, 201]) / 201)  # a tie counts against
    np.testing.assert_allclose(qvalues[:3], pvalues[:3] * 20 / [1, 2, 3])


def test_null_strata_have_their_own_shadows_and_one_correction():
    null_strata, shadows = [1] * 5 + [0] * 15, SHADOWS - 1000 * (np.arange(20) >= 5)
    scores = repeat_scores(1, -9.5, -500, -500, -500, -900)
    scores[:, 6:] = -5000
    pvalues, qvalues, *_ = compute(scores, shadows, null_strata)
    np.testing.assert_allclose(pvalues[[0, 1, 5]], [1 / 51, 11 / 51, 1 / 151])
    np.testing.assert_allclose(qvalues[[5, 0]], pvalues[[5, 0]] * [20, 10])


def test_a_feature_with_two_hypotheses_is_one_discovery(rng):
    history = make_history(np.tile([9.0, 5, 0.3, 0.2], (8, 1)), rng.random((8, 4)))
    separate = compute_significance(history, make_criteria())
    paired = compute_significance(
        replace(history, features=np.array([0, 0, 1, 1])), make_criteria()
    )
    np.testing.assert_allclose(paired.pvalues, np.minimum(1, 2 * separate.pvalues))
    assert paired.qvalues[0] == pytest.approx(4 * separate.pvalues[0])
    assert paired.qvalues[1] > paired.qvalues[0]


def test_small_null_stratum_borrows_the_tail_of_all_shadows(rng):
    shadows = rng.chisquare(1, (8, 20))
    pvalue = compute(repeat_scores(1000, n_rounds=8), shadows, [1] + [0] * 19).pvalues[0]
    assert pvalue == pytest.approx(
        20 * compute_tail_probabilities(np.array([1000]), shadows.ravel())[0]
    )


@pytest.mark.parametrize(("n_survivors", "penalty"), [(1, 20), (4, 10)])
def test_second_stage_is_penalized_and_only_for_estimators(n_survivors, penalty):
    scores = repeat_scores(-99.5)
    scores[5:, 0], scores[5:, n_survivors:] = 1, np.nan
    assert compute(scores, SHADOWS).pvalues[0] == pytest.approx(101 / 201)
    two_stage = compute(scores, SHADOWS, depends_on_active_set=True)
    assert two_stage.pvalues[0] == pytest.approx(penalty / 201)
    scores[5:, 0] = -150
    assert compute(scores, SHADOWS, depends_on_active_set=True).pvalues[0] == pytest.approx(
        101 / 201
    )


def test_second_stage_on_another_scale_gives_the_same_pvalues():
    scores, shadows = repeat_scores(-99.5), np.tile(SHADOWS[:5], (2, 1))
    scores[5:, 0], scores[5:, 4:] = -1.5, np.nan
    plain, scaled = (
        compute(scores * scale, shadows * scale, depends_on_active_set=True).pvalues
        for scale in (1, np.repeat([[1], [8]], 5, axis=0))
    )
    np.testing.assert_allclose(plain, scaled)


def test_only_a_clear_change_of_scale_is_corrected(rng):
    opening, later = rng.chisquare(1, (2, 8, 500))
    assert estimate_scale_change(opening, later) == 1
    assert estimate_scale_change(opening * (opening > 3), later) == 1  # only low scores differ
    assert estimate_scale_change(opening, 1.02 * later) == 1
    assert estimate_scale_change(0 * opening, later) == 1
    assert estimate_scale_change(opening, 1.3 * later) < 1
    assert estimate_scale_change(opening, 2 * later) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(("n_null", "tail_size"), [(100, 20), (30, 10), (9, 3)])
def test_pareto_tail_follows_its_formula(n_null, tail_size):
    null, tail_start = np.arange(1.0, n_null + 1), n_null - tail_size
    log_excess = np.log(null[-tail_size:] / tail_start).sum()
    survival = (1 + np.log(500 / tail_start) / log_excess) ** -tail_size
    expected = np.array([(tail_size + 1) * survival, n_null - 1]) / (n_null + 1)
    np.testing.assert_allclose(compute_tail_probabilities(np.array([500, 2.5]), null), expected)


def test_pareto_tail_is_conservative_and_decreasing(rng):
    scores = np.array([0.5, 6.63, 10.83, 15.14, 200])  # chi-squared p: .48, .01, .001, .0001, 0
    pvalues = np.array(
        [compute_tail_probabilities(scores, rng.chisquare(1, 1000)) for _ in range(200)]
    )
    assert (np.diff(pvalues, axis=1) < 0).all()
    assert (pvalues.mean(axis=0)[:4] >= 0.9 * np.array([0.48, 0.01, 0.001, 0.0001])).all()
    assert pvalues[:, -1].max() < 1e-4


@pytest.mark.parametrize(("score", "n_copies"), [(3.84, 1), (10.83, 1), (3.84, 5)])
def test_standard_error_matches_the_simulated_one(rng, score, n_copies):
    draws = np.repeat(rng.chisquare(1, (300, 24, 100 // n_copies)), n_copies, axis=2)
    pvalues = [compute_tail_probabilities(np.array([score]), null.ravel())[0] for null in draws]
    errors, design_effects = np.transpose(
        [estimate_error(null, np.median(pvalues)) for null in draws]
    )
    assert np.median(errors) == pytest.approx(np.log(pvalues).std(), rel=0.3)
    assert np.median(design_effects) == pytest.approx(n_copies, rel=0.25)


@pytest.mark.parametrize("purpose", [Purpose.HITS, Purpose.NULL])
def test_single_purpose_round_changes_only_its_own_statistic(rng, purpose):
    history, columns = make_history(rng.random((8, 5)) + 0.5, rng.random((8, 5))), np.arange(5)
    round_spec = RoundSpec(columns, columns, None, purpose)
    later = add_rounds(history, round_spec, [Scores(columns + 9, columns)] * 8)
    before, after = (compute_significance(state, make_criteria()) for state in (history, later))
    np.testing.assert_array_equal(later.hits, history.hits + 8 * (purpose is Purpose.HITS))
    assert np.array_equal(before.pvalues, after.pvalues) == (purpose is Purpose.HITS)
