"""Test a categorical column against the target, however many levels it has.

The statistic is a U-statistic form of one-way analysis of variance: it sums the similarity of the
targets over pairs of rows that share a level. It encodes nothing, so nothing can leak, and the
order of the levels plays no part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._jit import kernel
from .bayes_factors import TREND_WEIGHT, compute_squared_z, to_bayes_factor
from .target_bins import TargetBins


class LevelCounts(NamedTuple):
    """A sparse contingency table of target bins by levels. A level may repeat within a bin."""

    levels: np.ndarray  # int32
    counts: np.ndarray  # int32; empty if every entry counts once
    bounds: np.ndarray  # target bin k has the entries from bounds[k] to bounds[k + 1]


def list_levels(levels: np.ndarray, permutation: np.ndarray, target: TargetBins) -> LevelCounts:
    """Return one entry for each row. Target row i is paired with `levels[permutation[i]]`."""
    entries = _gather_levels(levels, permutation, target.rows)
    return LevelCounts(entries, np.zeros(0, np.int32), target.bounds)


def count_levels(levels: np.ndarray, target: TargetBins) -> LevelCounts:
    """Return one entry for each level of each target bin, without a permutation."""
    entries, shape = levels[target.rows], _get_shape(target.bounds)
    return _merge_entries(sparse.csr_array((np.ones_like(entries), entries, target.bounds), shape))


def add_level_counts(tables: Sequence[LevelCounts]) -> LevelCounts:
    """Return the sum of the results of `count_levels` on disjoint rows."""
    shape = _get_shape(tables[0].bounds)
    matrices = [sparse.csr_array((t.counts, t.levels, t.bounds), shape).tocoo() for t in tables]
    counts, *indices = np.hstack([[matrix.data, matrix.row, matrix.col] for matrix in matrices])
    return _merge_entries(sparse.csr_array((counts, indices), shape))


def _get_shape(bounds: np.ndarray) -> tuple[int, int]:
    return len(bounds) - 1, np.iinfo(np.int32).max


def _merge_entries(matrix: sparse.csr_array) -> LevelCounts:
    matrix.sum_duplicates()
    levels, counts = matrix.indices.astype(np.int32), matrix.data.astype(np.int32)
    return LevelCounts(levels, counts, matrix.indptr.astype(np.intp))


@kernel
def _gather_levels(levels: np.ndarray, permutation: np.ndarray, rows: np.ndarray) -> np.ndarray:
    entries = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        entries[i] = levels[permutation[rows[i]]]
    return entries


@kernel
def score_levels(table: LevelCounts, target: TargetBins) -> tuple[float, float]:
    """Return the column's Bayes factor, and the share of the target's variance that it explains."""
    (levels, counts, bounds), (_, _, bin_bounds, contrasts, values, _, moments) = table, target
    n_rows, n_levels, is_ordered = bin_bounds[-1], 1, len(moments) == 1
    for level in levels:
        n_levels = max(n_levels, level + 1)
    sizes = np.zeros(n_levels, np.float64)
    for i in range(len(levels)):
        sizes[levels[i]] += counts[i] if len(counts) else 1

    # Over ordered pairs of rows in one level, sum their similarity divided by the level's size.
    similarity = squared_skewness = 0.0
    running_sums = np.zeros(n_levels, np.float64)
    for k in range(len(values)):
        mean, variance = moments[contrasts[k]]["mean"], moments[contrasts[k]].variance + 1e-12
        score = (values[k] - mean) / variance**0.5 if is_ordered else (mean + 1e-12) ** -0.5
        for i in range(bounds[k], bounds[k + 1]):
            total = score * (counts[i] if len(counts) else 1)
            similarity += total * (2 * running_sums[levels[i]] + total - score) / sizes[levels[i]]
            running_sums[levels[i]] += total
        if is_ordered:
            squared_skewness = moments[0].third ** 2 / variance**3
        else:  # only rows of one class are similar
            squared_skewness += 1 / mean if bin_bounds[k + 1] > bin_bounds[k] + 1 else 0
            for i in range(bounds[k], bounds[k + 1]):
                running_sums[levels[i]] = 0.0

    # Its mean, variance and skew under the null hypothesis.
    pair_weight = degrees_of_freedom = small_level_weight = 0.0
    for size in sizes:
        if size > 0:
            pair_weight += size - 1
            degrees_of_freedom += (size - 1) / size
            small_level_weight += (size - 1) / size**2
    rank = max(len(moments) - 1, 1)
    expected = pair_weight * (-1 if is_ordered else n_rows - len(moments)) / max(n_rows - 1, 1)
    null_variance = 2 * rank * degrees_of_freedom + 1e-12
    skew = 3 + 4 * squared_skewness * small_level_weight / null_variance
    excess = max(similarity - expected, 0.0)
    statistic = compute_squared_z(excess, null_variance, skew)
    return TREND_WEIGHT * to_bayes_factor(statistic), excess / rank / max(n_rows, 1)
