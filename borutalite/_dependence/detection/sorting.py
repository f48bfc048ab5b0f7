"""Find what a table is sorted by. That explains a dependence along the order of its rows."""

import numpy as np
from scipy.ndimage import median_filter

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.row_arguments import factorize_columns
from ..._data.target import Output
from ..design_effect import WEAK_CORRELATION, is_shared
from ..probe import Probe
from ..scores import LARGE_SAMPLE_ROWS, MIN_UNITS, ROUNDING, Trend, centre_by, compute_scores

_MAX_RUNS = 40  # of the categories that a table is sorted by; subjects make more


def find_sort(probe: Probe, date_columns: list[int], groups: np.ndarray | None) -> Trend | None:
    """Return the effects that a lexicographic sort explains: those of its leading categories, and a
    smooth one of its last key. Keys may be columns, the target or any row argument. With `groups`,
    only the order within each counts.

    A date or a counter is no leading key, since what follows it is a trend.
    """
    dataset, table = probe.dataset, probe.dataset.table
    rows, keys = table.sample_rows(LARGE_SAMPLE_ROWS), _list_arguments(dataset)
    for j, values in zip(probe.columns, table.read(columns=probe.columns).T, strict=True):
        is_label = table.kinds[j] == ColumnKind.CATEGORY
        is_leading_date = j in date_columns and _count_sorted_runs(values[rows], 0 * rows) < np.inf
        if is_label or not (is_leading_date or is_counter(values[rows], rows)):
            keys.append((values, is_label))
    runs = _find_class_runs(dataset.outputs[0]) if groups is None else groups
    rows = rows[np.argsort(runs[rows], kind="stable")]

    def find_key(runs: np.ndarray) -> np.ndarray | None:
        counts = [_count_sorted_runs(one[rows], runs[rows], is_label) for one, is_label in keys]
        return None if min(counts) == np.inf else keys[np.argmin(counts)][0]

    n_initial = runs.max() if groups is not None else 0
    while (key := find_key(runs)) is not None:
        refined = factorize_columns(runs, key)
        is_categorical = len(np.unique(key[rows])) <= max(_MAX_RUNS, len(rows) / _MAX_RUNS)
        if not (is_shared(refined) and (is_categorical or find_key(refined) is not None)):
            deviations = centre_by(compute_scores(key[None] * 1.0), runs)[0]
            return Trend.along(deviations, len(runs))._replace(runs=runs)
        runs = refined
    return Trend(runs, np.zeros(len(runs))) if runs.max() > n_initial else None


def is_counter(values: np.ndarray, time: np.ndarray) -> bool:
    """Return whether `values` are a linear function of `time` to within one step, as a year is."""
    values, time = values.astype(float), time - np.mean(time)
    steps = np.diff(np.unique(values)) if np.isfinite(values).all() else np.zeros(0)
    if len(steps) < 2:
        return False
    values = (values - values.min()) / steps.sum()
    errors = values - values.mean() - time * (values @ time) / (time @ time)
    return bool(np.abs(errors).max() < max(steps.min() / steps.sum(), ROUNDING))


def _list_arguments(dataset: Dataset) -> list[tuple[np.ndarray, bool]]:
    """Return the fields of the target and the row arguments, and whether each holds labels."""
    pairs = [(dataset.groups, True), (dataset.strata, True), (dataset.weights, False)]
    for output in dataset.outputs:
        pairs += [(one, output.is_classification) for one in output.survival or [output.values]]
    if (covariates := dataset.covariates) is not None:
        pairs += zip(covariates.read().T, covariates.kinds == ColumnKind.CATEGORY, strict=True)
    return [(values, is_label) for values, is_label in pairs if values is not None]


def _find_class_runs(output: Output) -> np.ndarray:
    """Return the long runs of one class, as a sort by cluster leaves them, stray labels aside."""
    n_rows = len(output.values)
    if output.is_classification:
        window = min(n_rows // _MAX_RUNS, _MAX_RUNS) // 2 | 1
        classes = median_filter(output.classes, window, mode="nearest")
        runs = np.append(0, np.cumsum(np.diff(classes) != 0))
        are_long = runs[-1] < min(_MAX_RUNS, n_rows / MIN_UNITS)
        if are_long and np.mean(classes != output.classes) < WEAK_CORRELATION:
            return runs
    return np.zeros(n_rows, np.intp)


def _count_sorted_runs(values: np.ndarray, runs: np.ndarray, is_label: bool = False) -> float:
    """Return the number of runs that sorting by `values` within `runs` gives, if they are so
    sorted, and otherwise infinity."""
    values, is_inside = np.nan_to_num(values * 1.0, nan=np.inf), np.diff(runs) == 0
    n_rises = np.sum(is_inside & (values[1:] > values[:-1]))
    n_falls = np.sum(is_inside & (values[1:] < values[:-1]))
    n_runs = n_rises + n_falls + np.sum(~is_inside) + 1
    is_sorted = not (n_rises and n_falls)
    if is_label and 2 * n_runs <= len(runs):  # in any order, but each in one run
        is_sorted = factorize_columns(runs, values).max() + 1 == n_runs
    return float(n_runs) if is_sorted and n_rises + n_falls else np.inf
