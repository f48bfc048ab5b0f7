"""Columns and targets as (series, rows) arrays, on which a dependence between rows is measured."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

from .._data.column import ColumnKind
from .._data.row_arguments import factorize_columns
from .._data.storage.base import ALL, Indexer, split_indices
from .._data.table import Table
from .._data.target import Output

SAMPLE_ROWS = 1024  # estimate a quantile, a correlation or a cardinality well enough
LARGE_SAMPLE_ROWS = 8192  # estimate a regression, or show a sort, a cycle or a lag
MIN_UNITS = 8  # groups, periods, blocks or values: fewer have too few permutations for a test
ROUNDING = 1e-6  # the relative error of a variance in single precision
_WINSORIZED_SHARE = 0.02  # at each end, so that outliers neither hide nor imitate a dependence
_MAX_CLASS_SERIES = 8  # each costs as much as a numeric target, so further classes are merged
_UNITS_PER_SEGMENT = 32  # a trend with shorter segments would absorb the dependence itself


def encode_output(output: Output, by_rank: bool = False) -> np.ndarray:
    """Return an output's values, or indicators of its classes, or both if it is ambiguous."""
    series = []
    is_nominal = output.is_classification and not output.is_ordered
    if not is_nominal or output.is_ambiguous:
        values = output.values[None]
        series.append(compute_normal_scores(values) if by_rank and not output.survival else values)
    if is_nominal:
        merged = output.classes % _MAX_CLASS_SERIES
        classes = np.arange(merged.max() == 1, merged.max() + 1)  # of two, one is redundant
        series.append(merged == classes[:, None])
    return np.vstack(series, dtype=float)


def read_scores(table: Table, columns: np.ndarray, rows: Indexer = ALL) -> np.ndarray:
    """Return the standardized `columns`. The levels of a category get pseudo-random numbers."""
    values = np.array(table.read(rows, columns).T, dtype=float, order="C")
    is_categorical = table.kinds[columns] == ColumnKind.CATEGORY
    values[is_categorical] = np.sin(values[is_categorical] ** 2)
    return compute_scores(values)


def iterate_columns(table: Table, n_rows: int | None = None) -> Iterator[np.ndarray]:
    """Yield the indices of the columns that can be read in full, a tile's worth at a time."""
    return split_indices(table.list_dense_columns(), n_rows or table.n_rows)


def compute_scores(values: np.ndarray) -> np.ndarray:
    """Winsorize and standardize each series. A missing value counts as the lowest."""
    low, high = find_limits(values)
    scaled = (np.clip(values, low, high) - low) / np.where(high > low, high - low, 1)
    return standardize(np.nan_to_num(scaled.astype(np.float32), copy=False, nan=-1))


def find_limits(values: np.ndarray) -> np.ndarray:
    """Return finite (2, series, 1) limits for winsorizing. They keep the rare value of a flag."""
    sample = np.sort(values[:, :: -(-values.shape[1] // SAMPLE_ROWS)], axis=1)  # NaN goes last
    last = np.maximum(np.count_nonzero(sample == sample, axis=1, keepdims=True) - 1, 0)
    offset = (last * _WINSORIZED_SHARE).astype(np.intp)
    limits = np.take_along_axis(sample, np.hstack([offset, last - offset]), axis=1).T
    is_flat = ~(limits[0] < limits[1])
    limits[:, is_flat] = [f.reduce(values[is_flat], axis=1) for f in (np.fmin, np.fmax)]
    largest = np.finfo(limits.dtype).max ** 0.5 / values.shape[1]  # sums of squares stay finite
    return np.nan_to_num(limits).clip(-largest, largest)[:, :, None]


def compute_normal_scores(series: np.ndarray) -> np.ndarray:
    return ndtri((rankdata(series, axis=1) - 0.5) / series.shape[1])


def standardize(series: np.ndarray) -> np.ndarray:
    """Return a mean of 0 and a variance of 1, or zeros. The `series` must be on a scale near 1."""
    series = series - series.mean(axis=1, keepdims=True)
    deviations = np.sqrt(np.einsum("sr,sr->s", series, series) / series.shape[1])[:, None]
    return np.divide(series, deviations, out=np.zeros_like(series), where=deviations > ROUNDING)


def make_indicators(codes: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_array:
    """Return a (rows, codes) matrix with each row's weight in the column of its code."""
    weights = np.ones(len(codes), np.float32) if weights is None else weights
    return sparse.csr_array((weights, codes, np.arange(len(codes) + 1)))


def average_by(series: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the (series, codes) means, for codes 0, 1, ..."""
    shares = (1 / np.bincount(codes)[codes]).astype(series.dtype)
    return np.ascontiguousarray(series @ make_indicators(codes, shares))


def centre_by(series: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    return series if codes is None else series - average_by(series, codes).take(codes, axis=1)


class Trend(NamedTuple):
    """A piecewise linear function of `positions`, with a line for each of the `segments`."""

    segments: np.ndarray
    positions: np.ndarray
    runs: np.ndarray | None = None  # each of which also has its own mean

    @classmethod
    def along(cls, values: np.ndarray, n_units: int) -> Self:
        """Return a trend in the ranks of `values`, as flexible as `n_units` observations allow."""
        ranks = rankdata(values, nan_policy="omit")
        quantiles = np.nan_to_num(ranks / (len(ranks) + 1))
        n_segments = min(1 + n_units // _UNITS_PER_SEGMENT, _UNITS_PER_SEGMENT)
        return cls(factorize_columns((quantiles * n_segments).astype(np.intp)), quantiles)

    def subtract_from(self, series: np.ndarray) -> np.ndarray:
        positions = centre_by(self.positions[None], self.segments).astype(series.dtype)
        series = centre_by(centre_by(series, self.runs), self.segments)
        variances = average_by(positions**2, self.segments) + ROUNDING**2
        slopes = average_by(series * positions, self.segments) / variances
        return series - slopes.take(self.segments, axis=1) * positions
