"""Effect curves: the mean target in bins of a column. A `Result` stores them, but not the table."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.column import ColumnKind
from .._data.dataset import Dataset
from .._data.table import Table
from .._data.target import Output

MAX_CURVES = 12  # one page of panels
_MAX_ROWS = 2048  # a few hundred for each bin
_MAX_CANDIDATE_ROWS = 2**20  # the strided sample from which those are drawn
_MAX_BINS, _MIN_ROWS_PER_BIN = 8, 10
_MAX_CLASSES = 8  # only the most frequent classes are candidates for the y axis

# A curve is pickled, so it is plain data with fixed keys:
#   column         the index of the column
#   axis           the label of the y axis
#   x              a representative value of each bin, as a number or a string
#   means, errors  (lines, bins) means of the target, and their standard errors. A column with an
#                  interaction partner has two lines: the partner up to its mean, and above it.
Curve = dict[str, Any]


def compute_effect_curves(
    dataset: Dataset, columns: np.ndarray, partners: np.ndarray
) -> list[Curve]:
    """Return a curve for each of the `columns`. `partners` has an index or -1 for every column."""
    table = dataset.table
    rows = table.sample_rows(_MAX_CANDIDATE_ROWS)
    if len(rows) > _MAX_ROWS:  # at random, since a stride could alias a seasonal pattern
        rows = np.sort(table.create_rng("effect curves").choice(rows, _MAX_ROWS, replace=False))
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
    targets, axis_labels = _encode_targets(dataset.outputs[0], rows)
    curves = []
    for column, values in zip(columns.tolist(), table.read(rows, columns).T, strict=True):
        bins, median_indices = _assign_bins(values, table.kinds[column] == ColumnKind.CATEGORY)
        lines = _split_by_partner(table, rows, partners[column])
        shape = (lines.max() + 1, len(median_indices) + 1)  # the last bin holds the omitted levels
        target_index, means, errors = _compute_cell_means(
            targets, weights, lines * shape[1] + bins, shape[0] * shape[1]
        )
        x: list[Any] = values[median_indices].tolist()
        if table.kinds[column] != ColumnKind.NUMBER:
            original_values = table.get_original_values(rows[median_indices], column)
            x = ["missing" if pd.isna(value) else str(value) for value in original_values]
        curves.append(
            {
                "column": column,
                "axis": axis_labels[target_index],
                "x": x,
                "means": means.reshape(shape)[:, :-1],
                "errors": errors.reshape(shape)[:, :-1],
            }
        )
    return curves


def _encode_targets(output: Output, rows: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
    """Return the vectors that a curve may average, and their labels. Classes become indicators."""
    values = output.values[rows]
    if output.survival:
        return [values], ["mean martingale residual"]
    if output.is_ordered:
        return [values], ["mean level, from 0"]
    if not output.is_classification:
        return [values], ["mean of the target"]
    classes, first_indices, counts = np.unique(values, return_index=True, return_counts=True)
    plotted = [1] if len(classes) == 2 else np.argsort(-counts, kind="stable")[:_MAX_CLASSES]
    labels = output.labels
    names = [
        f"{classes[k]:g}" if labels is None else labels[rows[first_indices[k]]] for k in plotted
    ]
    indicators = [1.0 * (values == classes[k]) for k in plotted]
    return indicators, [f"share of class {name}" for name in names]


def _split_by_partner(table: Table, rows: np.ndarray, partner: int) -> np.ndarray:
    """Return 1 for the `rows` in which the `partner` column exceeds its mean, and otherwise 0."""
    if partner < 0:
        return np.zeros(len(rows), np.intp)
    values = np.nan_to_num(table.read(rows, np.array([partner]))[:, 0])
    return (values > values.mean()).astype(np.intp)


def _compute_cell_means(
    targets: list[np.ndarray], weights: np.ndarray, cells: np.ndarray, n_cells: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the index of the target whose cell means vary most, those means, and their errors.

    `cells` assigns each row to a cell. An empty cell gives NaN.
    """
    weight_sums = np.bincount(cells, weights, n_cells)
    squared_weight_sums = np.bincount(cells, weights**2, n_cells)
    with np.errstate(all="ignore"):
        means = [np.bincount(cells, weights * target, n_cells) / weight_sums for target in targets]
        index = int(np.take(means, cells, 1).var(axis=1).argmax()) if len(means) > 1 else 0
        residuals = targets[index] - means[index][cells]
        variances = np.bincount(cells, weights * residuals**2, n_cells) / weight_sums
        return index, means[index], np.sqrt(variances * squared_weight_sums) / weight_sums


def _assign_bins(values: np.ndarray, is_categorical: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the bin of each value, and the index of each bin's median value.

    Bins are distinct values, or quantile ranges of a numeric column with many. NaN has its own bin.
    The rarest levels share one further bin, which has no median.
    """
    order = np.argsort(values)  # NaN sorts last
    n_observed = np.count_nonzero(~np.isnan(values))
    observed = values[order[:n_observed]]
    starts = np.flatnonzero(np.append(True, observed[1:] != observed[:-1]))
    if not is_categorical and len(starts) > _MAX_BINS:
        n_bins = np.clip(n_observed // _MIN_ROWS_PER_BIN, 2, _MAX_BINS)
        quantile_starts = np.arange(n_bins) * n_observed // n_bins
        # Each edge moves up to the next distinct value, so that ties stay in one bin.
        edge_indices = np.searchsorted(starts, quantile_starts).clip(max=len(starts) - 1)
        starts = starts[np.unique(edge_indices)]
    sizes = np.diff(np.union1d(starts, [n_observed, len(values)]))
    plotted = np.sort(np.argsort(-sizes, kind="stable")[: _MAX_BINS + 1])
    codes, bins = np.full(len(sizes), len(plotted)), np.empty(len(values), np.intp)
    codes[plotted] = np.arange(len(plotted))
    bins[order] = np.repeat(codes, sizes)
    return bins, order[(np.cumsum(sizes) - (sizes + 1) // 2)[plotted]]
