"""Columns that are functions of the time or of the target's past.

Their association with the target is not spurious, and prewhitening would erase it.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.row_arguments import factorize_columns
from ..adjustment.prewhitening import Prewhitening
from ..design_effect import STRONG_CORRELATION, Hierarchy
from ..scores import LARGE_SAMPLE_ROWS, ROUNDING, compute_scores, iterate_columns, read_scores
from .sorting import is_counter

_CALENDAR_CYCLES = {"M": 12, "D": 7, "h": 24}  # by NumPy's unit
_MIN_LAG_Z = 5.5  # standard errors, since thousands of lags are tried
_MIN_LAG_CORRELATION = 0.4  # a moving average of the target has about so much with its last value


def find_calendar_features(dataset: Dataset, seasons: list[np.ndarray]) -> np.ndarray:
    """Return the mask of the columns that count time, or are a function of a phase of a cycle."""
    table, dates = dataset.table, _read_dates(dataset)
    rows = np.sort(table.create_rng("calendar").permutation(table.n_rows)[:LARGE_SAMPLE_ROWS])
    time = np.asarray(dataset.time if dates is None else dates, dtype=float)[rows]
    cycles = [factorize_columns(phases[rows]) for phases in [*seasons, *_generate_cycles(dates)]]
    mask = np.zeros(table.n_columns, dtype=bool)
    for columns in iterate_columns(table, len(rows)):
        scores = read_scores(table, columns, rows)
        for phases in cycles:
            mask[columns] |= Hierarchy.from_groups(phases).correlate(scores)[0] > 1 - ROUNDING
        correlations = scores @ compute_scores(time[None])[0] / len(rows)
        for j in columns[
            (correlations**2 > STRONG_CORRELATION) & (table.kinds[columns] != ColumnKind.CATEGORY)
        ]:
            values = table.read(rows, np.array([j]))[:, 0]
            mask[j] |= is_counter(values, time) or _labels_spans(values, time)
    return mask


def _labels_spans(values: np.ndarray, time: np.ndarray) -> bool:
    """Return whether `values` number consecutive spans of the `time`, as a year or a sort key
    does."""
    steps = np.diff(values[np.lexsort((values, time))])
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    is_coarse = 2 <= np.count_nonzero(steps) <= len(np.unique(time)) * 3 / 4
    return bool(is_monotone and is_coarse and np.array_equal(values, np.rint(values)))


def _read_dates(dataset: Dataset) -> np.ndarray | None:
    table = dataset.table
    columns = [j for j in dataset.key_columns.get("time", []) if table.kinds[j] == ColumnKind.TIME]
    dates = table.read_unmasked_column(columns[0]) if columns else table.dates
    return None if dates is None else np.nan_to_num(dates)


def _generate_cycles(dates: np.ndarray | None) -> Iterator[np.ndarray]:
    """Within one cycle any monthly figure is a function of the month, so a cycle must recur."""
    for unit, length in _CALENDAR_CYCLES.items() if dates is not None else ():
        counts = np.asarray(dates, np.int64).astype("M8[us]").astype(f"M8[{unit}]").astype(np.int64)
        if 2 * np.ptp(counts) >= 3 * length:
            yield counts % length


def find_lagged_targets(dataset: Dataset, prewhitening: Prewhitening) -> np.ndarray:
    """Return the mask of the columns whose innovations repeat earlier ones of the target."""
    table = dataset.table
    rows = np.sort(prewhitening.conditioning_sets[0].order[:LARGE_SAMPLE_ROWS])
    prewhitening = prewhitening.take(rows)
    order = prewhitening.conditioning_sets[0].order
    size = fft.next_fast_len(2 * len(rows), real=True)

    def transform(series: np.ndarray) -> np.ndarray:
        series = compute_scores(np.nan_to_num(series[:, order])) / len(rows) ** 0.5
        return fft.rfft(series, size)

    output = prewhitening.transform_output(dataset.outputs[0].take(rows))
    target = transform(output.series[:1]).conj()
    threshold = max(_MIN_LAG_CORRELATION, np.tanh(_MIN_LAG_Z / len(rows) ** 0.5))
    mask = np.zeros(table.n_columns, dtype=bool)
    for columns in iterate_columns(table, size):
        if len(columns := columns[prewhitening.column_mask[columns]]):
            innovations = prewhitening.apply(table.read(rows, columns), rows, columns).T
            correlations = fft.irfft(transform(innovations) * target, size)
            # An ordinary effect peaks at lag 0.
            lags = np.abs(correlations).argmax(axis=1)
            mask[columns] = (correlations.max(axis=1) > threshold) & (lags > 0) & (lags < len(rows))
    return mask
