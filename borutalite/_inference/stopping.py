"""The stopping rule: stop when the interval of each hit rate and of each q-value excludes its
threshold, or the budget is spent.

A real score hardly changes between rounds, so more rounds only reduce Monte Carlo error. The
interval of a hit rate is that of its binomial test. That of a q-value is one standard error wide on
each side.
"""

from typing import NamedTuple

import numpy as np

from .._importance.scores import Purpose
from .binomial import find_decisive_round
from .history import REJECTED, TENTATIVE, Criteria, History

# The budget: so many rounds, and more for each *contender*, which is a hypothesis that they could
# confirm or unconfirm. Otherwise rounds only turn tentative features into rejected ones.
_BASE_ROUNDS, _ROUNDS_PER_CONTENDER = 12, 16
# Its limit: so many rounds, and as many more as take so long.
_LIMIT_ROUNDS, _LIMIT_SECONDS = 44, 0.4
_USUAL_ALPHA = 0.05  # a smaller one needs more null scores, in proportion
_SUFFICIENT_LOG_ERROR = 0.2  # a q-value that is this precise is resolved, however close to alpha
_MAX_DESIGN_EFFECT = 2  # above it, as many decorrelated draws again gain more than they discard
_MIN_BATCH = 4  # rounds between two tests, each of which costs about as much as a round


class Batch(NamedTuple):
    """The rounds to run before the next test."""

    purpose: Purpose
    n_rounds: int


def plan_batch(history: History, criteria: Criteria, needs_hits: bool = True) -> Batch | None:
    """Return the next rounds, or None to stop. With `needs_hits`, only a hit rate above one half
    can confirm."""
    n_rounds, n_draws = history.n_rounds, len(history.null_scores)
    if not n_rounds:
        first_test = find_decisive_round(0, criteria.min_iter, history.n_hypotheses, criteria)
        return Batch(Purpose.FULL, first_test)

    qvalues, log_errors = history.significance.qvalues, history.significance.log_errors
    lower, upper = qvalues * np.exp(-log_errors), qvalues * np.exp(log_errors)
    # Within one standard error of a hit rate of one half, or above.
    may_hit = (2 * history.hits > n_rounds - n_rounds**0.5) & (history.hit_decisions != REJECTED)
    may_pass = (lower <= criteria.alpha) & (may_hit | (not needs_hits))

    open_qvalues = may_pass & (upper > criteria.alpha) & (log_errors > _SUFFICIENT_LOG_ERROR)
    draw_budget = _get_budget(open_qvalues, criteria) * max(1, _USUAL_ALPHA / criteria.alpha)
    if open_qvalues.any() and n_draws < min(draw_budget, criteria.max_iter):
        return _plan_null_draws(history, criteria)

    open_hit_rates = history.undecided_mask & (history.hit_decisions == TENTATIVE)
    if open_hit_rates.any() and n_rounds < _get_budget(
        open_hit_rates & may_pass & needs_hits, criteria
    ):
        # Any other percentile than the maximum needs the scores of all shadows.
        is_max_only = Purpose.HITS in criteria.purposes and criteria.perc == 100
        purpose = Purpose.HITS if is_max_only else _get_general_purpose(criteria)
        return Batch(purpose, _get_batch_size(n_rounds))
    return None


def _plan_null_draws(history: History, criteria: Criteria) -> Batch:
    """Rounds that also add hits are preferred, unless their shadows are correlated."""
    n_draws = len(history.null_scores)
    if len(history.decorrelated_scores) == n_draws:
        return Batch(Purpose.NULL, 2 * _get_batch_size(n_draws))
    if (
        Purpose.NULL in criteria.purposes
        and history.significance.design_effect > _MAX_DESIGN_EFFECT
    ):
        return Batch(Purpose.NULL, 2 * n_draws)  # they replace the draws so far
    return Batch(_get_general_purpose(criteria), _get_batch_size(n_draws))


def _get_general_purpose(criteria: Criteria) -> Purpose:
    return Purpose.HITS_AND_NULL if Purpose.HITS_AND_NULL in criteria.purposes else Purpose.FULL


def _get_budget(contender_mask: np.ndarray, criteria: Criteria) -> float:
    limit = _LIMIT_ROUNDS + _LIMIT_SECONDS / criteria.seconds_per_round
    return min(limit, _BASE_ROUNDS + _ROUNDS_PER_CONTENDER * int(contender_mask.sum()))


def _get_batch_size(n_done: int) -> int:
    """Batches grow geometrically, because one late round seldom changes a decision."""
    return _MIN_BATCH * max(1, n_done // (4 * _MIN_BATCH))
