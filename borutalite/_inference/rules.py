"""The decision rules. Each is a value that answers every question the loop has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.stats import false_discovery_control

from .._importance.scores import Purpose
from .binomial import compute_binomial_cdf, decide_by_hits, find_decisive_round
from .history import CONFIRMED, REJECTED, TENTATIVE, Criteria, History, Significance
from .pvalues import compute_significance
from .stopping import Batch, plan_batch

_MIN_CLASSIC_SHADOWS = 5  # as published
# The p-values are inspected after each batch, which gives a null feature several chances.
_SEQUENTIAL_PENALTY = 1.25


@dataclass(frozen=True)
class Rule:
    choose_shadows: Callable[[History], np.ndarray]  # the hypotheses that get a shadow
    plan_batch: Callable[[History, Criteria], Batch | None]
    compute_significance: Callable[[History, Criteria], Significance]
    decide: Callable[[History, Criteria], np.ndarray]  # from `hit_decisions` and `significance`
    find_weak: Callable[[History], np.ndarray]  # the mask for `support_weak_`
    max_iter: int  # unless the user sets it
    # No identifiers, no null strata by column type, and a permutation for each shadow.
    is_classic: bool = False
    eliminates: bool = True


def run_tests(history: History, rule: Rule, criteria: Criteria, purpose: Purpose) -> History:
    """Update the decisions after a batch of rounds of that `purpose`."""
    if purpose is not Purpose.NULL:
        history = replace(history, hit_decisions=decide_by_hits(history, criteria))
    if purpose is not Purpose.HITS:
        history = replace(history, significance=rule.compute_significance(history, criteria))
    decisions, decided_in = rule.decide(history, criteria), history.decided_in.copy()
    has_changed = decisions != history.decisions
    decided_in[has_changed] = history.n_rounds * (decisions[has_changed] != TENTATIVE)
    return replace(history, decisions=decisions, decided_in=decided_in)


# The published rule


def _shadow_active_columns(history: History) -> np.ndarray:
    columns = history.active
    while len(columns) < _MIN_CLASSIC_SHADOWS:
        columns = np.tile(columns, 2)
    return columns


def _plan_classic_batch(history: History, criteria: Criteria) -> Batch | None:
    """It tests after every round. Rounds in which no decision can change form one batch."""
    hits = history.hits[history.undecided_mask & (history.decisions == TENTATIVE)]
    if not len(hits):
        return None
    fewest = min(hits.min(), history.n_rounds - hits.max())
    next_test = find_decisive_round(fewest, history.n_rounds + 1, history.n_hypotheses, criteria)
    return Batch(Purpose.FULL, next_test - history.n_rounds)


def _compute_binomial_significance(history: History, _: Criteria) -> Significance:
    n_active = np.where(history.decisions == REJECTED, history.decided_in, history.n_rounds)
    pvalues = compute_binomial_cdf(n_active - history.hits, n_active)
    return Significance(pvalues, false_discovery_control(pvalues), np.zeros(len(pvalues)))


def _find_above_median_threshold(history: History) -> np.ndarray:
    """Boruta's rough fix: tentative features whose median score beats the median best shadow."""
    is_weak = history.decisions == TENTATIVE
    thresholds = np.median(history.thresholds, axis=0)[history.null_strata[is_weak]]
    is_weak[is_weak] = np.median([row[is_weak] for row in history.real_scores], axis=0) > thresholds
    return is_weak


CLASSIC = Rule(
    choose_shadows=_shadow_active_columns,
    plan_batch=_plan_classic_batch,
    compute_significance=_compute_binomial_significance,
    decide=lambda history, _: history.hit_decisions,
    find_weak=_find_above_median_threshold,
    max_iter=99,  # as BorutaPy runs; some feature nearly always stays tentative to the end
    is_classic=True,
)


# The rules with permutation p-values


def _compute_sequential_significance(history: History, criteria: Criteria) -> Significance:
    significance = compute_significance(history, criteria)
    pvalues, qvalues = np.minimum(1, _SEQUENTIAL_PENALTY * np.array(significance[:2]))
    return significance._replace(pvalues=pvalues, qvalues=qvalues)


def _decide_by_both_tests(history: History, criteria: Criteria) -> np.ndarray:
    by_qvalue = np.where(history.significance.qvalues <= criteria.alpha, CONFIRMED, REJECTED)
    return np.where(history.hit_decisions == by_qvalue, by_qvalue, TENTATIVE)


def _decide_by_qvalue(history: History, criteria: Criteria) -> np.ndarray:
    is_significant = history.significance.qvalues <= criteria.alpha
    return np.where(is_significant, CONFIRMED, np.minimum(history.hit_decisions, TENTATIVE))


def _decide_by_majority(history: History, criteria: Criteria) -> np.ndarray:
    is_significant = history.significance.qvalues <= criteria.alpha
    return np.where(is_significant & (2 * history.hits > history.n_rounds), CONFIRMED, TENTATIVE)


CALIBRATED = Rule(
    choose_shadows=lambda history: np.arange(history.n_hypotheses),
    plan_batch=plan_batch,
    compute_significance=_compute_sequential_significance,
    decide=_decide_by_both_tests,
    find_weak=lambda history: history.decisions == TENTATIVE,
    max_iter=300,
)
FDR = replace(
    CALIBRATED,
    plan_batch=partial(plan_batch, needs_hits=False),
    compute_significance=compute_significance,
    decide=_decide_by_qvalue,
)
# It eliminates nothing, so that every round describes the same model.
AUDIT = replace(
    CALIBRATED,
    compute_significance=compute_significance,
    decide=_decide_by_majority,
    eliminates=False,
)

RULES = {"calibrated": CALIBRATED, "fdr": FDR, "classic": CLASSIC}
