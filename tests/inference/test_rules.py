"""Whole fits on scripted scores."""

from dataclasses import replace

import numpy as np
import pytest
from scripts import make_criteria, make_history, make_history_with_hits, run_scripted_fit

from borutalite._importance.scores import Purpose
from borutalite._inference.loop import RunOptions
from borutalite._inference.pvalues import compute_significance
from borutalite._inference.rules import AUDIT, CALIBRATED, CLASSIC, FDR, run_tests

SHADOWS = np.random.default_rng(0).chisquare(1, (300, 10))
ONE_SIGNAL, TWO_SIGNALS = [1000] + [0] * 9, [1000] * 2 + [0] * 8
ONE_HIT_IN_SECOND_COLUMN = [TWO_SIGNALS] + [ONE_SIGNAL] * 20  # it is rejected in round 12


def test_clear_table_is_decided_at_the_first_test():
    history, reason, _ = run_scripted_fit([TWO_SIGNALS], SHADOWS)
    assert (reason, history.n_rounds) == ("all_decided", 8)
    assert history.decisions.tolist() == [1] * 2 + [-1] * 8
    assert history.decided_in.tolist() == [8] * 10


def test_chance_association_passes_only_the_classic_rule():
    real = [[np.quantile(SHADOWS.max(axis=1), 0.85)] + [0] * 9]
    assert run_scripted_fit(real, SHADOWS, CLASSIC)[0].decisions[0] == 1
    history, reason, _ = run_scripted_fit(real, SHADOWS, alpha=0.02)
    assert (history.decisions[0], history.decided_in[0], reason) == (0, 0, "settled")
    assert CALIBRATED.find_weak(history).tolist() == [True] + [False] * 9


@pytest.mark.parametrize(
    ("rule", "qvalue", "expected"),
    [
        (CALIBRATED, 0.05, [1, 0, 0]),
        (CALIBRATED, 0.0501, [0, 0, -1]),
        (FDR, 0.05, [1, 1, 1]),
        (FDR, 0.0501, [0, 0, -1]),
        (AUDIT, 0.05, [1, 1, 0]),
        (AUDIT, 0.0501, [0, 0, 0]),
    ],
)
def test_each_rule_combines_hits_and_qvalues(rule, qvalue, expected):
    history = make_history_with_hits([8, 5, 0], 8, qvalue, hit_decisions=[1, 0, -1])
    assert rule.decide(history, make_criteria()).tolist() == expected


def test_calibrated_pvalues_pay_for_sequential_inspection():
    history = run_scripted_fit([ONE_SIGNAL], SHADOWS)[0]
    unadjusted = np.array(compute_significance(history, make_criteria())[:2])
    np.testing.assert_allclose(history.significance[:2], np.minimum(1, 1.25 * unadjusted))


def test_confirmation_is_withdrawn_if_later_shadows_score_higher():
    real, shadows = np.array([ONE_SIGNAL] * 12), np.vstack([SHADOWS[:8], 2000 + SHADOWS[:4]])
    arguments = CALIBRATED, make_criteria(), Purpose.FULL
    history = run_tests(make_history(real[:8], shadows[:8]), *arguments)
    assert (history.decisions[0], history.decided_in[0]) == (1, 8)
    later = replace(history, real_scores=tuple(real), shadow_scores=tuple(shadows))
    history = run_tests(replace(later, full_rounds=tuple(range(12))), *arguments)
    assert (history.hit_decisions[0], history.decisions[0], history.decided_in[0]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("rule", "active", "shadowed"),
    [(CALIBRATED, [0, 1], range(10)), (CLASSIC, [0, 1], [0, 1] * 4), (AUDIT, range(10), range(10))],
)
def test_active_and_shadowed_columns_after_elimination(rule, active, shadowed):
    last = run_scripted_fit(ONE_HIT_IN_SECOND_COLUMN, SHADOWS, rule, max_iter=12)[2][-1]
    assert (last.active.tolist(), last.shadowed.tolist()) == (list(active), list(shadowed))


def test_classic_pvalue_is_that_of_the_hits_while_active():
    history = run_scripted_fit([TWO_SIGNALS, ONE_SIGNAL], SHADOWS, CLASSIC, max_iter=10)[0]
    np.testing.assert_allclose(history.significance.pvalues[:3], [2**-10, 638 / 1024, 1])
    assert history.significance.qvalues[0] == pytest.approx(10 / 1024)


def test_classic_rule_tests_as_soon_as_a_decision_can_change():
    histories = (make_history_with_hits(hits, 10) for hits in ([5, 9], [1, 5], [10]))
    assert [CLASSIC.plan_batch(history, make_criteria()).n_rounds for history in histories] == [
        2,
        2,
        1,
    ]


def test_classic_weak_columns_exceed_the_median_threshold():
    history = make_history_with_hits([6, 4, 10], 10, decisions=[0, 0, 1])
    assert CLASSIC.find_weak(history).tolist() == [True, False, False]


def test_feature_that_one_hypothesis_confirms_waits_for_no_other():
    fields = {"decisions": [1, 0, 0, -1], "hit_decisions": [1, 0, 0, -1], "features": [0, 0, 1, 1]}
    history = make_history_with_hits([8, 4, 4, 0], 8, **fields)
    assert history.undecided_mask.tolist() == [False, False, True, False]
    assert history.feature_decisions.tolist() == [1, 0]


def test_limits_end_the_fit():
    history, reason, _ = run_scripted_fit(ONE_HIT_IN_SECOND_COLUMN, SHADOWS, max_iter=10)
    assert (reason, history.n_rounds) == ("max_iter", 10)
    options = RunOptions(0, 1, n_iter_no_change=9)
    history, reason, _ = run_scripted_fit([TWO_SIGNALS, ONE_SIGNAL], SHADOWS, CLASSIC, options)
    assert (reason, history.n_rounds) == ("early_stopping", 17)
