"""Boruta's binomial tests: does a feature beat the best shadow more, or less, often than not?"""

from functools import lru_cache

import numpy as np
from scipy.special import bdtr
from scipy.stats import false_discovery_control

from .history import CONFIRMED, REJECTED, TENTATIVE, Criteria, History


def compute_binomial_cdf(count: int | np.ndarray, n_rounds: int | np.ndarray) -> np.ndarray:
    """Return P(Binomial(n_rounds, 1/2) <= count), without the overhead of `scipy.stats.binom`."""
    return bdtr(count, n_rounds, 0.5)


def passes_bonferroni(count: int, n_rounds: int, n_hypotheses: int, criteria: Criteria) -> bool:
    """Return whether `count` hits, or misses, are significantly few after that correction."""
    return bool(
        compute_binomial_cdf(count, n_rounds) <= _get_level(n_rounds, n_hypotheses, criteria)
    )


def find_decisive_round(count: int, first_round: int, n_hypotheses: int, criteria: Criteria) -> int:
    """Return the first round, from `first_round` on, in which `count` hits or misses can pass."""
    n_rounds = first_round
    while n_rounds < criteria.max_iter and not passes_bonferroni(
        count, n_rounds, n_hypotheses, criteria
    ):
        n_rounds += 1
    return n_rounds


def decide_by_hits(history: History, criteria: Criteria) -> np.ndarray:
    """Return the new `hit_decisions`: too few misses confirm, and too few hits reject."""
    decisions, active = history.hit_decisions.copy(), history.active
    hits, is_tentative = history.hits[active], decisions[active] == TENTATIVE
    for counts, decision in [(history.n_rounds - hits, CONFIRMED), (hits, REJECTED)]:
        decisions[active[is_tentative & _find_significant(counts, history, criteria)]] = decision
    return decisions


def _find_significant(counts: np.ndarray, history: History, criteria: Criteria) -> np.ndarray:
    """Return the mask of the active hypotheses' `counts` that are too low for a fair coin."""
    n_rounds, alpha = history.n_rounds, criteria.alpha
    pvalues = _tabulate_cdf(n_rounds)[counts]
    passes = pvalues <= _get_level(n_rounds, history.n_hypotheses, criteria)
    # Benjamini-Hochberg is slow beside a round, and usually certain to pass all of these.
    if criteria.two_step and pvalues[passes].max(initial=0) * len(pvalues) > alpha * passes.sum():
        passes &= false_discovery_control(pvalues) <= alpha
    return passes


@lru_cache(maxsize=512)
def _tabulate_cdf(n_rounds: int) -> np.ndarray:
    """Computing it costs as much as a round on a small table."""
    return compute_binomial_cdf(np.arange(n_rounds + 1), n_rounds)


def _get_level(n_rounds: int, n_hypotheses: int, criteria: Criteria) -> float:
    return criteria.alpha / (n_rounds if criteria.two_step else n_hypotheses)
