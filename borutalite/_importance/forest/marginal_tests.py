"""Score tests of each feature alone against the target, from its cumulative histogram.

Each cut is a two-sample test, which finds steps. The sum over cuts tests a monotone trend, the
lower cuts less the upper ones a quadratic contrast, and the bins between the cuts give an omnibus
chi-squared test. The trend is also tested against the target's dispersion.
"""

from typing import Any

import numpy as np

from ..._jit import helper, kernel
from .bayes_factors import (
    CUTS_WEIGHT,
    DISPERSION_WEIGHT,
    OMNIBUS_WEIGHT,
    QUADRATIC_WEIGHT,
    TREND_WEIGHT,
    compute_squared_z,
    reduce_chi_squared,
    to_bayes_factor,
)
from .blocks import BLOCK_WIDTH
from .histograms import CUTS_PER_BLOCK, N_CUTS
from .target_bins import TargetBins

# A block's statistics lie in one array: those of the cuts, and then one of these for each feature.
_TREND, _QUADRATIC, _OMNIBUS, _N_TESTS = (CUTS_PER_BLOCK + k * BLOCK_WIDTH for k in range(4))
_WEIGHTS = np.array(
    [CUTS_WEIGHT / N_CUTS] * N_CUTS + [TREND_WEIGHT, QUADRATIC_WEIGHT, OMNIBUS_WEIGHT]
)
_JOINT_WEIGHT = 0.3  # with many classes, of the joint test for effects that are spread over all

_F = np.float32
_WORKSPACE = np.dtype(
    [
        ("variance", _F, _N_TESTS),  # these two are of each test's function of the feature
        ("skew", _F, _N_TESTS),
        ("n_bins", _F, BLOCK_WIDTH),  # that lie between cuts and hold any rows
        ("raw_moments", float, (3, BLOCK_WIDTH)),
        ("deviation", _F, _N_TESTS),  # these two are for one contrast
        ("statistic", _F, _N_TESTS),
        ("joint_statistic", _F, _N_TESTS),  # and these two for all contrasts
        ("bayes_factor", float, _N_TESTS),
    ]
)
FEATURE_SUMMARY = np.dtype(
    [
        ("explained", float),  # the share of the target's variance
        ("correlation", float),
        ("balance", float),  # the largest share of rows on the smaller side of any cut
        ("is_binary", bool),  # all cuts divide the rows alike
    ],
    align=True,
)


@kernel
def score_histograms(
    histograms: np.ndarray, target: TargetBins, bayes_factors: np.ndarray, summaries: np.ndarray
) -> None:
    """Add each feature's Bayes factor. Fill in the FEATURE_SUMMARY `summaries`, if any."""
    work = np.empty(1, _WORKSPACE)[0]
    for block in range(len(histograms)):
        histogram, offset = histograms[block], block * BLOCK_WIDTH
        _compute_feature_moments(histogram[-1], target.bounds[-1], work)
        _test_location(histogram, target, work, summaries[offset:])
        totals = bayes_factors[offset:]
        for test in range(len(_WEIGHTS)):
            for j in range(BLOCK_WIDTH):
                totals[j] += _WEIGHTS[test] * work.bayes_factor[np.uintp(test * BLOCK_WIDTH + j)]
        _test_dispersion(histogram[-2], target, work, totals)


@helper
def _test_location(
    histogram: np.ndarray, target: TargetBins, work: Any, summaries: np.ndarray
) -> None:
    """Write the Bayes factor of every test of one block into `work`."""
    moments, n_rows, n_left = target.moments, target.bounds[-1], histogram[-1]
    deviation, statistic = work.deviation, work.statistic
    joint_statistic, bayes_factor = work.joint_statistic, work.bayes_factor
    n_contrasts = len(moments)
    contrast_weight = 1.0 if n_contrasts == 1 else (1 - _JOINT_WEIGHT) / n_contrasts
    for i in range(_N_TESTS):
        bayes_factor[i] = joint_statistic[i] = 0
    for q in range(n_contrasts):
        mean, inverse_n = moments[q]["mean"], _F(1 / n_rows)
        scale = _F(moments[q].variance * n_rows * n_rows / max(n_rows - 1, 1))
        target_skew = _F(moments[q].third / (moments[q].variance + 1e-12))
        for i in range(CUTS_PER_BLOCK):
            deviation[i] = histogram[q, i] - mean * n_left[i]
        for i in range(CUTS_PER_BLOCK, _N_TESTS):
            deviation[i] = statistic[i] = 0
        for offset in range(0, CUTS_PER_BLOCK, BLOCK_WIDTH):
            sign = _F(1 if offset < CUTS_PER_BLOCK // 2 else -1)
            for j in range(BLOCK_WIDTH):
                deviation[_TREND + j] += deviation[np.uintp(offset + j)]
                deviation[_QUADRATIC + j] += sign * deviation[np.uintp(offset + j)]
        for i in range(_OMNIBUS):
            variance, skew = work.variance[i] * scale, work.skew[i] * target_skew
            statistic[i] = compute_squared_z(deviation[i], variance, skew)
        for offset in range(BLOCK_WIDTH, CUTS_PER_BLOCK, BLOCK_WIDTH):
            for j in range(BLOCK_WIDTH):
                upper, lower = np.uintp(offset + j), np.uintp(offset - BLOCK_WIDTH + j)
                variance = _F(n_left[upper] - n_left[lower]) * inverse_n * scale
                in_bin = deviation[upper] - deviation[lower]
                statistic[_OMNIBUS + j] += compute_squared_z(in_bin, variance, target_skew)
        for j in range(BLOCK_WIDTH if len(summaries) else 0):
            summary = summaries[j]
            z = -deviation[_TREND + j] / (work.variance[_TREND + j] * scale + 1e-9) ** 0.5
            excess = max(z * z, statistic[_OMNIBUS + j] - work.n_bins[j])
            summary.explained += excess * (1 if n_contrasts == 1 else 1 - mean) / (n_rows - 1)
            summary.correlation = z / (n_rows - 1) ** 0.5 if n_contrasts == 1 else 0
            summary.is_binary = n_left[j] == n_left[CUTS_PER_BLOCK - BLOCK_WIDTH + j]
            for i in range(j, CUTS_PER_BLOCK, BLOCK_WIDTH):
                summary.balance = max(summary.balance, min(n_left[i], n_rows - n_left[i]) / n_rows)
        for j in range(BLOCK_WIDTH):
            statistic[_OMNIBUS + j] = reduce_chi_squared(statistic[_OMNIBUS + j], work.n_bins[j])
        for i in range(_N_TESTS):
            bayes_factor[i] += contrast_weight * to_bayes_factor(statistic[i])
            joint_statistic[i] += statistic[i] * _F(1 - mean)
    if n_contrasts > 1:
        for i in range(_OMNIBUS):
            reduced = reduce_chi_squared(joint_statistic[i], _F(n_contrasts - 1))
            bayes_factor[i] += _JOINT_WEIGHT * to_bayes_factor(reduced)


@helper
def _test_dispersion(
    sums: np.ndarray, target: TargetBins, work: Any, bayes_factors: np.ndarray
) -> None:
    """Add the Bayes factor of each feature's trend against the target's absolute deviation."""
    n_rows, dispersions, bounds = target.bounds[-1], target.dispersions, target.bounds
    second = third = 0.0
    for k in range(len(dispersions)):
        squares = (bounds[k + 1] - bounds[k]) * dispersions[k] * dispersions[k]
        second, third = second + squares, third + squares * dispersions[k]
    for j in range(BLOCK_WIDTH if second > 0 else 0):
        deviation = 0.0
        for offset in range(0, CUTS_PER_BLOCK, BLOCK_WIDTH):
            deviation += sums[np.uintp(offset + j)]
        variance = work.variance[_TREND + j] * second * n_rows / (n_rows - 1)
        skew = work.skew[_TREND + j] * third / second
        statistic = compute_squared_z(_F(deviation), _F(variance), _F(skew))
        bayes_factors[j] += DISPERSION_WEIGHT * to_bayes_factor(statistic)


@helper
def _compute_feature_moments(n_left: np.ndarray, n_rows: int, work: Any) -> None:
    """Write the variance and skew, over rows, of each test's function of the feature.

    For a cut that is the indicator of its left side. The left sides nest, so a sum over cuts takes
    one value in each bin.
    """
    inverse_n, raw = 1 / n_rows, work.raw_moments
    for i in range(CUTS_PER_BLOCK):
        share = n_left[i] * inverse_n
        work.variance[i], work.skew[i] = share * (1 - share), 1 - 2 * share
    for test in range(_TREND, _OMNIBUS, BLOCK_WIDTH):
        for j in range(BLOCK_WIDTH):
            raw[0, j] = raw[1, j] = raw[2, j] = 0
            work.n_bins[j] = 0
        for cut in range(N_CUTS):
            value = float(N_CUTS - cut if test == _TREND else -min(cut, N_CUTS - cut))
            upper, lower = np.uintp(cut * BLOCK_WIDTH), np.uintp(max(cut - 1, 0) * BLOCK_WIDTH)
            for j in range(np.uintp(len(work.n_bins))):
                term = (n_left[upper + j] - n_left[lower + j] * (cut > 0)) * inverse_n * value
                raw[0, j] += term
                raw[1, j] += term * value
                raw[2, j] += term * value * value
                work.n_bins[j] += _F(n_left[upper + j] > n_left[lower + j])
        for j in range(np.uintp(len(work.n_bins))):
            mean, second, third = raw[0, j], raw[1, j], raw[2, j]
            variance = max(second - mean * mean, 0.0)
            central_third = third - (3 * second - 2 * mean * mean) * mean
            work.variance[np.uintp(test) + j] = variance
            work.skew[np.uintp(test) + j] = central_third / (variance + 1e-9)
