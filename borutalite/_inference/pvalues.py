"""Permutation p-values, and their Benjamini-Hochberg q-values.

Every round sees the same rows, so a feature that fits the target by chance keeps its hits. Shadows
are permuted afresh, and their scores estimate the null distribution that such a feature comes from.
"""

import numpy as np
from scipy.stats import false_discovery_control

from .history import Criteria, History, Significance

# The Pareto tail.
_MAX_TAIL_SIZE = 20  # scores; they give its index to within a quarter, and are still in the tail
_MIN_TAIL_SIZE = 3
_POSITIVE_SCORES_PER_TAIL_SCORE = 3  # the tail is at most the top third of the positive scores

# The scale of a round's shadow scores is the mean of its top twentieth, or of its top ten.
_SHADOWS_PER_TOP_SCORE, _MIN_TOP_SCORES = 20, 10
_MIN_SCALE_CHANGE = 3  # standard errors; correcting for noise would only add noise
_MIN_SELECTION_PENALTY = 10  # so that the second stage adds at most a tenth to the error rate


def compute_significance(history: History, criteria: Criteria) -> Significance:
    """Compare each mean score with the shadows of its null stratum, and correct over all strata."""
    real = np.array([history.real_scores[k] for k in history.full_rounds])
    null = np.array(history.null_scores)
    # Until a column is eliminated, real and shadow columns are exchangeable.
    n_initial = int(np.count_nonzero(~np.isnan(real.sum(axis=1))))
    real = real if criteria.depends_on_active_set else real[:n_initial]

    pvalues = _compute_pvalues(real, null, n_initial)
    strata = [history.null_strata == stratum for stratum in range(history.n_null_strata)]
    for members in strata if len(strata) > 1 else []:
        # A small stratum has few shadows. At worst, all high shadows of any stratum are its own.
        upper_bounds = pvalues[members] / members.mean()
        stratum_pvalues = _compute_pvalues(real[:, members], null[:, members], n_initial)
        pvalues[members] = np.minimum(stratum_pvalues, upper_bounds)
    pvalues, qvalues = _correct_by_feature(pvalues, history.features)

    n_significant = max(1, len(np.unique(history.features[qvalues <= criteria.alpha])))
    critical_pvalue = criteria.alpha * n_significant / len(pvalues)
    log_errors = np.empty(len(pvalues))
    design_effects = []
    for members in strata:
        log_errors[members], design_effect = estimate_error(null[:, members], critical_pvalue)
        design_effects.append(design_effect)
    return Significance(pvalues, qvalues, log_errors, max(design_effects))


def _correct_by_feature(pvalues: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-values and q-values of hypotheses, several of which may be about one feature.

    The false discovery rate is one of features. So a feature's p-value is the least of its
    hypotheses' after a Bonferroni correction, and Benjamini-Hochberg is applied to those.
    """
    counts = np.bincount(features)
    pvalues, least = np.minimum(1, pvalues * counts[features]), np.ones(len(counts))
    np.minimum.at(least, features, pvalues)
    return pvalues, np.minimum(
        1, false_discovery_control(least)[features] * (pvalues / least[features])
    )


def _compute_pvalues(real: np.ndarray, null: np.ndarray, n_initial: int) -> np.ndarray:
    """Return the p-value of each mean of the (rounds, columns) scores `real`.

    Rounds after the initial ones are a second stage, on the columns that survived. There a booster
    finds interactions more easily, but survivors are selected, so its p-value pays for that.
    """
    initial_means = real[:n_initial].mean(axis=0)
    if len(real) == n_initial:
        return compute_tail_probabilities(initial_means, null.ravel())
    scale = estimate_scale_change(null[:n_initial], null[n_initial:])
    null = np.concatenate([null[:n_initial], null[n_initial:] * scale]).ravel()
    later_means = real[n_initial:].mean(axis=0) * scale
    survivors = np.flatnonzero(~np.isnan(later_means))
    both_stages = compute_tail_probabilities(np.append(initial_means, later_means[survivors]), null)
    pvalues, later_pvalues = np.split(both_stages, [len(initial_means)])
    penalty = max(_MIN_SELECTION_PENALTY, len(pvalues) / max(len(survivors), 1))
    pvalues[survivors] = np.minimum(pvalues[survivors], penalty * later_pvalues)
    return pvalues


def estimate_scale_change(initial: np.ndarray, later: np.ndarray) -> float:
    """Return the factor that puts `later` shadow scores on the scale of the `initial` ones, or 1 if
    they do not clearly differ. An estimator's importances grow when fewer columns share them."""
    n_top = max(_MIN_TOP_SCORES, initial.shape[1] // _SHADOWS_PER_TOP_SCORE)
    scales = [np.sort(np.abs(scores))[:, -n_top:].mean(axis=1) for scores in (initial, later)]
    if not all(scale.mean() for scale in scales):
        return 1.0
    ratio = scales[0].mean() / scales[1].mean()
    log_variance = sum(scale.var() / scale.mean() ** 2 / len(scale) for scale in scales)
    return ratio if np.log(ratio) ** 2 > _MIN_SCALE_CHANGE**2 * log_variance else 1.0


def compute_tail_probabilities(scores: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return the share of the `null` scores at or above each score, with a fitted upper tail.

    The tail is Pareto, by Hill's estimator with its index integrated out. True tails are nearer
    exponential, so it is conservative, yet passes an obvious feature long before its rank could.
    """
    null, order = np.sort(null).astype(float, copy=False), np.argsort(scores)
    n_null, pvalues = len(null), np.empty(len(scores))
    n_below = np.searchsorted(null, scores[order])  # which is faster for sorted scores
    pvalues[order] = (1 + n_null - n_below) / (1 + n_null)
    if tail_size := _choose_tail_size(null):
        tail_start = null[-tail_size - 1]
        if (log_excess := np.log(null[-tail_size:] / tail_start).sum()) > 0:
            is_in_tail = scores > tail_start
            survival = (1 + np.log(scores[is_in_tail] / tail_start) / log_excess) ** -tail_size
            pvalues[is_in_tail] = (tail_size + 1) / (n_null + 1) * survival
    return pvalues


def _choose_tail_size(null: np.ndarray) -> int:
    """Return the number of scores to fit the tail to, or 0 if too few are positive."""
    size = min(_MAX_TAIL_SIZE, int(np.count_nonzero(null > 0)) // _POSITIVE_SCORES_PER_TAIL_SCORE)
    return size if size >= _MIN_TAIL_SIZE else 0


def estimate_error(null: np.ndarray, pvalue: float) -> tuple[float, float]:
    """Return the Monte Carlo standard error of the log of `pvalue`, and its design effect.

    `null` is (draws, shadows). The number of shadows above a score is about Poisson, inflated by a
    design effect where the shadows of one draw are correlated. In the fitted tail, the error of the
    index grows with the extrapolation.
    """
    expected_count, tail_size = pvalue * null.size, _choose_tail_size(null)
    if not tail_size:
        return expected_count**-0.5, 1
    count = max(expected_count, tail_size)
    counts = np.count_nonzero(
        null >= np.partition(null, -int(count), axis=None)[-int(count)], axis=1
    )
    design_effect = max(1, counts.var() / counts.mean())
    log_variance = design_effect * (1 + np.log(count / expected_count) ** 2) / count
    return float(np.sqrt(log_variance)), design_effect
