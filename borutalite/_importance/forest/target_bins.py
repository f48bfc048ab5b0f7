"""A target as rows sorted into bins, so that every statistic needs only counts of rows.

A bin is a class, or a range of a numeric target. A *contrast* is a number for each row that
features are tested against. A numeric or binary target has one, which is the bin's value. With more
classes, each class is a contrast against the rest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MOMENTS = np.dtype([("mean", float), ("variance", float), ("third", float)])  # central, over rows


class TargetBins(NamedTuple):
    rows: np.ndarray  # int32, sorted by target; a row may occur more than once, or not at all
    ranks: np.ndarray  # int32 dense ranks of the target along `rows`; zero for unordered classes
    bounds: np.ndarray  # bin k holds rows[bounds[k]:bounds[k + 1]]
    contrasts: np.ndarray  # the contrast of each bin
    values: np.ndarray  # the bin's value in its contrast; it is zero in the others
    dispersions: np.ndarray  # its centred absolute deviation; zero if that is not tested
    moments: np.ndarray  # MOMENTS of each contrast

    @property
    def is_ordered(self) -> bool:
        return len(self.moments) == 1


@dataclass(frozen=True)
class WeightedBins:
    """Target bins from which each round draws its rows.

    Weights act by Bernoulli thinning. Weighted sums would make a null feature look relevant as soon
    as the weights depend on it.
    """

    bins: TargetBins
    keep_probabilities: np.ndarray | None = None  # for each of `bins.rows`

    def draw(self, seed: int) -> TargetBins:
        if self.keep_probabilities is None:
            return self.bins
        uniforms = np.random.default_rng(seed).random(len(self.keep_probabilities))
        return take_entries(self.bins, np.flatnonzero(uniforms < self.keep_probabilities))


def make_target_bins(
    rows: np.ndarray,
    ranks: np.ndarray,
    bounds: np.ndarray,
    contrasts: np.ndarray,
    values: np.ndarray,
    tests_dispersion: bool = False,
) -> TargetBins:
    """Compute the moments and dispersions that complete a `TargetBins`."""
    shares = np.diff(bounds) / max(bounds[-1], 1)
    mean, second, third = (np.bincount(contrasts, shares * values**power) for power in (1, 2, 3))
    moments = np.empty(len(mean), MOMENTS)
    moments["mean"], moments["variance"] = mean, second - mean**2
    moments["third"] = third - 3 * mean * second + 2 * mean**3
    dispersions = np.abs(values - mean[0]) * (tests_dispersion and len(values) > 2)
    dispersions -= shares @ dispersions
    rows, ranks = rows.astype(np.int32, copy=False), ranks.astype(np.int32, copy=False)
    return TargetBins(rows, ranks, bounds, contrasts, values, dispersions, moments)


def take_entries(target: TargetBins, indices: np.ndarray) -> TargetBins:
    """Return the bins with only the entries of `target.rows` at those ascending `indices`."""
    bounds = np.searchsorted(indices, target.bounds)
    return _replace_rows(target, target.rows[indices], target.ranks[indices], bounds)


def drop_rows(target: TargetBins, sizes: np.ndarray | None = None) -> TargetBins:
    """Return the bins without their rows, which suffices to score histograms of those `sizes`."""
    bounds = target.bounds if sizes is None else np.append(0, np.cumsum(sizes))
    empty = np.zeros(0, np.int32)
    return _replace_rows(target, empty, empty, bounds)


def list_paired_rows(target: TargetBins, permutation: np.ndarray | None) -> list[np.ndarray]:
    """Return, for each bin, the ascending table rows that `permutation` pairs with its rows."""
    by_bin = np.split(target.rows, target.bounds[1:-1])
    return [np.sort(rows if permutation is None else permutation.take(rows)) for rows in by_bin]


def _replace_rows(
    target: TargetBins, rows: np.ndarray, ranks: np.ndarray, bounds: np.ndarray
) -> TargetBins:
    tests_dispersion = bool(target.dispersions.any())
    return make_target_bins(rows, ranks, bounds, target.contrasts, target.values, tests_dispersion)
