"""One measure of dependence for groups, time and space: each is a hierarchy of partitions.

If the cells of a partition have m rows, and the intraclass correlation is a in the target and b in
a column, then their sample correlation has 1 + (m - 1)·a·b times the variance that a permutation of
rows gives. That factor is the *design effect*. It is 1 as soon as either has independent rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtri

from .._data.row_arguments import factorize_columns
from .scores import MIN_UNITS, ROUNDING, centre_by

MAX_DESIGN_EFFECT = 1.15  # up to this, a permutation of rows is accurate enough
DETECTION_ALPHA = 0.01  # the probability that independent rows show a dependence
MAX_COLLISIONS = 0.1  # relative to chance, of rows that share both of two crossed codes
STRONG_CORRELATION, WEAK_CORRELATION = 0.5, 0.25  # evidence for a key that has no other


@dataclass(frozen=True)
class Hierarchy:
    """Nested partitions of the rows in `order` into consecutive cells, from fine to coarse."""

    order: np.ndarray
    levels: list[np.ndarray]  # the bounds of each partition's cells
    parents: np.ndarray | None = None  # codes along `order`, whose own effects are subtracted

    @classmethod
    def from_groups(cls, codes: np.ndarray) -> Self:
        return cls(np.argsort(codes, kind="stable"), [np.append(0, np.cumsum(np.bincount(codes)))])

    @classmethod
    def from_time(cls, time: np.ndarray) -> Self:
        """Blocks of 1, 2, 4, ... periods, given dense ranks."""
        periods = cls.from_groups(time)
        bounds, n_periods = periods.levels[0], time.max() + 1
        counts = n_periods >> np.arange(n_periods == len(time), int(n_periods).bit_length() - 1)
        return cls(periods.order, [bounds[np.arange(k + 1) * n_periods // k] for k in counts])

    @classmethod
    def from_sequences(cls, time: np.ndarray, groups: np.ndarray) -> Self:
        """Blocks of 2, 4, ... rows within each group."""
        order = np.lexsort((time, groups))
        parents = groups[order]
        positions = np.arange(len(order)) - np.searchsorted(parents, parents)
        lengths = 2 ** np.arange(1, int(positions.max()).bit_length())
        levels = [np.append(np.flatnonzero(positions % k == 0), len(order)) for k in lengths]
        return cls(order, levels, parents)

    @classmethod
    def from_coordinates(cls, coordinates: np.ndarray) -> Self:
        """The nodes of a k-d tree."""
        order = KDTree(coordinates, leafsize=1).indices
        counts = 2 ** np.arange(len(order).bit_length() - 2, 0, -1)
        return cls(order, [np.arange(k + 1) * len(order) // k for k in counts])

    @cached_property
    def cell_sizes(self) -> np.ndarray:
        """For each level, the mean over rows of the size of their cell."""
        return np.array([np.sum(np.diff(bounds) ** 2.0) / bounds[-1] for bounds in self.levels])

    def correlate(self, scores: np.ndarray, alpha: float = 1) -> np.ndarray:
        """Return the (levels, series) intraclass correlations, by one-way analysis of variance.

        One is zero if it is negative, or not significant at `alpha` after a Bonferroni correction.
        """
        series = centre_by(scores.take(self.order, axis=1), self.parents)
        series -= series.mean(axis=1, keepdims=True)
        n_rows, n_parents = len(self.order), 1 if self.parents is None else self.parents[-1] + 1
        sums = np.cumulative_sum(series, axis=1, dtype=float, include_initial=True)
        total = np.einsum("sr,sr->s", series, series, dtype=float)
        correlations = np.zeros((len(self.levels), len(series)))
        for level, bounds in enumerate(self.levels):
            sizes = np.diff(bounds)
            between_df, within_df = len(sizes) - n_parents, n_rows - len(sizes)
            if between_df and within_df:
                between = np.diff(sums.take(bounds, axis=1)) ** 2 @ (1 / sizes)
                within = np.maximum(total - between, 0) + ROUNDING**2 * n_rows
                ratios = between / between_df / (within / within_df)
                critical = fdtri(between_df, within_df, 1 - min(1, alpha / len(self.levels)))
                excess = (ratios - 1) * (ratios > max(1, critical * (alpha < 1)))
                correlations[level] = excess / (excess + n_rows / len(sizes))
        return correlations * (total > ROUNDING * n_rows)

    def compute_inflation(self, target: np.ndarray, alpha: float = 1) -> np.ndarray:
        """Return (m - 1)·a for each level, in the series of `target` where that is largest."""
        alpha = alpha / len(target) if alpha < 1 else 1
        return (self.cell_sizes - 1) * self.correlate(target, alpha).max(axis=1)

    def affects(self, target: np.ndarray) -> bool:
        """Return whether any column could have a design effect with this `target`."""
        inflation = self.compute_inflation(target, DETECTION_ALPHA)
        return bool(1 + inflation.max(initial=0) > MAX_DESIGN_EFFECT)


def compute_mean_size(codes: np.ndarray) -> float:
    """Return the mean over rows of the number of rows with their code."""
    return float(np.sum(np.bincount(codes) ** 2.0) / len(codes))


def is_shared(codes: np.ndarray) -> bool:
    """Return whether a row has, on average, at least one other with its code."""
    return compute_mean_size(codes) >= 2


def are_crossed(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether far fewer pairs of rows share both codes than if those were independent."""
    expected = (compute_mean_size(first + 1) - 1) * (compute_mean_size(second + 1) - 1) / 2
    observed = (compute_mean_size(factorize_columns(first, second)) - 1) * len(first) / 2
    return expected >= MIN_UNITS and observed < MAX_COLLISIONS * min(expected, 2 * len(first))
