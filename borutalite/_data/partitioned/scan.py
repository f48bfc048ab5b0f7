"""The first pass over a lazy table: infer its column types and encodings, and cache some rows."""

from functools import partial
from itertools import count
from math import gcd
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..column import (
    MAX_FLOAT32_LEVELS,
    ColumnKind,
    convert_arrow,
    is_categorical_dtype,
    read_column,
    read_counted_values,
    to_numpy_array,
    to_positive_codes,
)
from ..containers import concatenate_rows, get_column_names, take_columns, take_rows
from ..frames import find_numeric_columns, get_column
from ..sources import Source
from ..storage.base import ALL, TILE_CELLS, Storage
from ..table import Table, read_index, wrap_storage
from .reading import (
    UNSTABLE_ROWS_MESSAGE,
    Fingerprint,
    compute_fingerprint,
    convert_partition,
    factorize_column,
)
from .storage import HEAD_ROWS, CachedRows, PartitionedStorage, TextColumn


class _SampleBudget(NamedTuple):
    """The size of one sample of cached rows."""

    n_cells: int
    max_rows: int

    def count_uncapped_rows(self, n_columns: int) -> int:
        return max(self.n_cells // n_columns, HEAD_ROWS)

    def count_rows(self, n_columns: int) -> int:
        return min(self.count_uncapped_rows(n_columns), self.max_rows)


# As many rows as dependence detection examines in memory, and as the bin edges need.
_HEAD_BUDGET = _SampleBudget(n_cells=2**20, max_rows=4096)
_STRIDED_BUDGET = _SampleBudget(n_cells=2**22, max_rows=2**15)
_LOCAL_BUDGET = _SampleBudget(n_cells=2**21, max_rows=2**14)
_SEASONAL_FACTORS = 2 * 3 * 5 * 7 * 13  # a stride coprime to this aliases no common seasonal period


class _SamplingPlan(NamedTuple):
    """Determines the rows that each partition contributes to the cache."""

    n_head_rows: int
    stride: int
    local_fraction: float


class _ValueCounts(NamedTuple):
    values: Any  # distinct, in order of first appearance
    counts: np.ndarray
    n_missing: int


class _PartitionSummary(NamedTuple):
    """The result of scanning one partition.

    In `cache`, `minima` and `maxima`, a text column holds indices into its `value_counts`, with -1
    for missing.
    """

    cache: CachedRows
    fingerprint: Fingerprint
    kinds: np.ndarray
    minima: np.ndarray
    maxima: np.ndarray
    has_missing: np.ndarray
    value_counts: dict[int, _ValueCounts]  # for each text column
    categorical_columns: set[int]  # those with a categorical dtype
    dates: np.ndarray | None  # of a pandas index
    extracted_frame: Any


def is_small_table(n_rows: int, n_columns: int) -> bool:
    """Return whether all rows fit in the cache's budget, so that the table can be loaded."""
    budgets = _HEAD_BUDGET, _STRIDED_BUDGET, _LOCAL_BUDGET
    return n_rows <= sum(budget.count_uncapped_rows(n_columns) for budget in budgets)


def scan_source(
    source: Source, feature_indices: list[int], extracted_indices: list[int]
) -> tuple[Table, Any]:
    """Return the features as a partitioned table, and the extracted columns as an in-memory frame.

    The frame is None if there are no `extracted_indices`.
    """
    n_columns = len(feature_indices)
    bounds = np.append(0, np.cumsum(source.partition_sizes))
    labels = source.labels and [source.labels[j] for j in feature_indices]
    message_labels = [f"Column {name!r}" for name in get_column_names(labels, n_columns)]
    by_partition = _scan_partitions(
        source, bounds, feature_indices, extracted_indices, message_labels
    )
    summaries = list(by_partition.values())

    kinds = np.max([summary.kinds for summary in summaries], axis=0)
    minima = np.fmin.reduce([summary.minima for summary in summaries])
    maxima = np.fmax.reduce([summary.maxima for summary in summaries])
    has_missing = np.any([summary.has_missing for summary in summaries], axis=0)
    cache_fields = zip(*(summary.cache for summary in summaries), strict=True)
    cache = CachedRows(*map(np.concatenate, cache_fields))

    text_columns = {}
    if text_indices := list(summaries[0].value_counts):
        cache = cache._replace(values=cache.values.astype(float))
    for j in text_indices:
        text_columns[j], kinds[j], cache.values[:, j] = _merge_text_column(
            by_partition, j, message_labels[j]
        )
        encodings = np.concatenate([lookup[:-1] for lookup in text_columns[j].lookups.values()])
        has_missing[j] = np.isnan(encodings).any() or minima[j] < 0
        minima[j] = np.fmin.reduce(encodings, initial=np.nan)
        maxima[j] = np.fmax.reduce(encodings, initial=np.nan)

    storage = PartitionedStorage(
        source=source,
        columns=np.array(feature_indices),
        bounds=bounds,
        text_columns=text_columns,
        fingerprints={k: summary.fingerprint for k, summary in by_partition.items()},
        has_missing=has_missing,
        is_constant=np.isnan(minima) | ((minima == maxima) & ~has_missing),
        cache=cache,
    )
    partition_dates = [summary.dates for summary in summaries if summary.dates is not None]
    dates = np.concatenate(partition_dates) if len(partition_dates) == len(summaries) else None
    table = Table(storage, kinds, np.zeros(n_columns, dtype=bool), labels, dates)
    if not extracted_indices:
        return table, None
    return table, concatenate_rows([summary.extracted_frame for summary in summaries])


def _plan_sampling(n_rows: int, n_columns: int) -> _SamplingPlan:
    min_stride = max(1, n_rows // _STRIDED_BUDGET.count_rows(n_columns))
    return _SamplingPlan(
        n_head_rows=_HEAD_BUDGET.count_rows(n_columns),
        stride=next(stride for stride in count(min_stride) if gcd(stride, _SEASONAL_FACTORS) == 1),
        local_fraction=_LOCAL_BUDGET.count_rows(n_columns) / n_rows,
    )


def _scan_partitions(
    source: Source,
    bounds: np.ndarray,
    feature_indices: list[int],
    extracted_indices: list[int],
    message_labels: list[str],
) -> dict[int, _PartitionSummary]:
    """Return the summary of each non-empty partition. All have the same text columns."""
    projection = list(dict.fromkeys([*feature_indices, *extracted_indices]))
    job = partial(
        _scan_partition,
        message_labels,
        [projection.index(j) for j in extracted_indices],
        _plan_sampling(source.n_rows, len(feature_indices)),
    )

    def run_scan(
        indices: list[int], text_indices: list[int] | None
    ) -> dict[int, _PartitionSummary]:
        jobs = {k: partial(job, text_indices, bounds[k]) for k in indices}
        return dict(zip(indices, source.read(jobs, projection), strict=True))

    sizes = source.partition_sizes
    summaries = run_scan(np.flatnonzero(sizes).tolist(), None)
    # A column can be text in one partition, and numeric or all null in another.
    text_indices = sorted({j for summary in summaries.values() for j in summary.value_counts})
    if outdated := [
        k for k, summary in summaries.items() if list(summary.value_counts) != text_indices
    ]:
        summaries |= run_scan(outdated, text_indices)
    if any(summary.fingerprint.n_rows != sizes[k] for k, summary in summaries.items()):
        raise ValueError(UNSTABLE_ROWS_MESSAGE)
    return summaries


def _merge_text_column(
    summaries: dict[int, _PartitionSummary], column: int, label: str
) -> tuple[TextColumn, ColumnKind, np.ndarray]:
    """Encode the values of all partitions jointly. Return the encoding, kind and cached values."""
    value_counts = [summary.value_counts[column] for summary in summaries.values()]
    raw_values = np.concatenate([np.asarray(item.values, dtype=object) for item in value_counts])
    counts = np.concatenate([item.counts for item in value_counts])
    is_categorical = any(column in summary.categorical_columns for summary in summaries.values())
    encodings, kind = read_counted_values(raw_values, counts, label, is_categorical)
    level_counts: np.ndarray = np.zeros(0)
    if kind == ColumnKind.CATEGORY:
        level_counts = np.bincount(to_positive_codes(encodings), counts, 1)
        level_counts[0] += sum(item.n_missing for item in value_counts)
        encodings = encodings.astype(
            np.float32 if len(level_counts) < MAX_FLOAT32_LEVELS else float
        )

    offsets = np.cumsum([len(item.values) for item in value_counts])[:-1]
    lookups = {
        k: np.append(chunk, chunk.dtype.type("nan"))
        for k, chunk in zip(summaries, np.split(encodings, offsets), strict=True)
    }
    cached_values = np.concatenate(
        [
            lookups[k][summary.cache.values[:, column].astype(np.intp)]
            for k, summary in summaries.items()
        ]
    )
    needs_text = pd.Series(encodings).isin(cached_values).to_numpy() & (kind != ColumnKind.NUMBER)
    texts = dict(zip(encodings[needs_text].tolist(), map(str, raw_values[needs_text]), strict=True))
    return TextColumn(lookups, level_counts.astype(np.intp), texts), kind, cached_values


# The functions below run where the partition is.


def _scan_partition(
    message_labels: list[str],
    extracted_indices: list[int],
    plan: _SamplingPlan,
    text_indices: list[int] | None,
    first_row: int,
    partition: Any,
) -> _PartitionSummary:
    """Summarise a `partition`, whose leading columns are the features in `message_labels`.

    The text columns are inferred if `text_indices` is None.
    """
    extracted_frame = None
    if extracted_indices:
        extracted_frame = take_columns(partition, np.array(extracted_indices))
        # A copy, because an Arrow column can be a view that keeps its whole file in memory.
        extracted_frame = take_rows(extracted_frame, np.arange(len(partition)))
        if isinstance(partition, pd.DataFrame):  # its index could take more memory than the values
            extracted_frame = extracted_frame.reset_index(drop=True)
        partition = take_columns(partition, slice(len(message_labels)))
    if text_indices is None:
        text_indices = _find_text_columns(partition, message_labels)

    text_codes, value_counts = {}, {}
    for j in text_indices:
        codes, distinct = factorize_column(partition, j)
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)
        text_codes[j] = codes.astype(float)
        value_counts[j] = _ValueCounts(distinct, counts[1:], n_missing=counts[0])
    storage, kinds = convert_partition(partition, text_codes)
    minima, maxima, has_missing = _compute_ranges(storage)
    return _PartitionSummary(
        cache=_sample_cached_rows(storage, plan, first_row),
        fingerprint=compute_fingerprint(storage, {}),
        kinds=kinds,
        minima=minima,
        maxima=maxima,
        has_missing=has_missing,
        value_counts=value_counts,
        categorical_columns={
            j for j in text_indices if is_categorical_dtype(get_column(partition, j))
        },
        dates=read_index(partition)[0],
        extracted_frame=extracted_frame,
    )


def _find_text_columns(partition: Any, message_labels: list[str]) -> list[int]:
    """Return the columns whose encoding depends on all partitions: not exact numbers or times."""
    text_indices = []
    for j in np.flatnonzero(~find_numeric_columns(partition)).tolist():
        column = convert_arrow(get_column(partition, j)[:HEAD_ROWS])
        read_column(column, message_labels[j], parse=False)  # raises on nested values
        dtype = column.dtype if isinstance(column, pd.Series) else to_numpy_array(column).dtype
        if is_categorical_dtype(column) or dtype.kind not in "Mm":
            text_indices.append(j)
    return text_indices


def _sample_cached_rows(storage: Storage, plan: _SamplingPlan, first_row: int) -> CachedRows:
    """Return the rows to cache from a partition that starts at `first_row` of the table."""
    n_rows = storage.shape[0]
    head_rows = np.arange(min(n_rows, plan.n_head_rows - first_row))
    strided_rows = np.arange(-first_row % plan.stride, n_rows, plan.stride)
    n_local_rows = int(np.ceil(plan.local_fraction * n_rows))
    local_rows = wrap_storage(storage).sample_local_rows(n_local_rows, np.arange(n_rows))
    rows = np.unique(np.concatenate([head_rows, strided_rows, local_rows]))
    return CachedRows(
        rows=first_row + rows,
        values=storage.read(rows, ALL),
        is_strided=np.isin(rows, strided_rows),
        is_local=np.isin(rows, local_rows),
    )


def _compute_ranges(storage: Storage) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's minimum and maximum without NaN, and whether it has any NaN."""
    n_rows, n_columns = storage.shape
    minima, maxima = np.full((2, n_columns), np.nan)
    has_missing = np.zeros(n_columns, dtype=bool)
    tile_height = max(1, TILE_CELLS // n_columns)
    for start in range(0, n_rows, tile_height):
        tile = storage.read(slice(start, start + tile_height), ALL)
        tile_minima, tile_maxima = tile.min(axis=0), tile.max(axis=0)
        if (has_nan := np.isnan(tile_minima)).any():
            tile_minima[has_nan] = np.fmin.reduce(tile[:, has_nan])
            tile_maxima[has_nan] = np.fmax.reduce(tile[:, has_nan])
        minima, maxima = np.fmin(minima, tile_minima), np.fmax(maxima, tile_maxima)
        has_missing |= has_nan
    return minima, maxima, has_missing
