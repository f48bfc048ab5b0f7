"""A table that stays in its partitions, and is read again for each request.

Most requests concern a few thousand rows, which the first reading caches.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..column import to_positive_codes
from ..limits import check_loaded_size
from ..sources import Source
from ..storage.base import ALL, Adjustment, Indexer, Storage, hash_rows_in_tiles, split_indices
from ..storage.dense import ArrayStorage, average_in_tiles
from .reading import Fingerprint, run_on_partition

HEAD_ROWS = 1024  # at least this many first rows are cached, for the tests of row order
_MIN_CACHED_ROWS = 128  # if weights or a rare class leave fewer, other rows are read
_READ_AHEAD_CELLS = 2**24  # a caller that reads one whole column usually reads the next too

# Takes a partition's index and the columns that are read, and returns a transformation of their
# values. The transformation runs where the partition is.
type Stage = Callable[[int, np.ndarray], Callable[[Storage], Storage]]


class TextColumn(NamedTuple):
    """A column, such as text, whose encoding depends on the values of all partitions."""

    # For each partition: the encoding of each distinct value in order of appearance, then NaN.
    lookups: dict[int, np.ndarray]
    level_counts: np.ndarray  # of a categorical column: the missing rows, then each level's
    texts: dict[float, str]  # the original text of the encodings in the cached rows


class CachedRows(NamedTuple):
    rows: np.ndarray  # ascending: the first rows, and those of the two masks
    values: np.ndarray
    is_strided: np.ndarray  # evenly spaced over the table
    is_local: np.ndarray  # near each other in feature space

    def take(self, rows: np.ndarray) -> CachedRows:
        indices, is_found = _search_rows(self.rows, rows)
        return CachedRows(indices[is_found], *(array[is_found] for array in self[1:]))


@dataclass(frozen=True)
class PartitionedStorage(Storage):
    source: Source
    columns: np.ndarray  # its columns' indices in the source
    bounds: np.ndarray  # partition k holds the rows from bounds[k] to bounds[k + 1]
    text_columns: dict[int, TextColumn]
    fingerprints: dict[int, Fingerprint]
    has_missing: np.ndarray
    is_constant: np.ndarray
    cache: CachedRows
    stages: tuple[Stage, ...] = ()
    is_cache_stale: bool = False  # a stage gives other values than the cached ones
    _read_ahead: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.bounds[-1]), len(self.columns)

    @property
    def dtype(self) -> np.dtype:
        return self.cache.values.dtype

    def read(self, rows: Indexer, columns: Indexer) -> np.ndarray:
        (n_rows, n_columns), cache = self.shape, self.cache
        columns = np.arange(n_columns)[columns]
        is_every_row = isinstance(rows, slice) and len(range(n_rows)[rows]) == n_rows
        if is_every_row and len(columns) and n_rows > len(cache.rows):
            return self._read_whole_columns(columns)
        rows = np.arange(*rows.indices(n_rows)) if isinstance(rows, slice) else rows
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)), self.dtype)
        indices, is_cached = _search_rows(rows, cache.rows)
        if is_cached.all() and not self.is_cache_stale:
            return cache.values[indices[:, None], columns]
        rows, row_order = np.unique(rows, return_inverse=True)
        columns, column_order = np.unique(columns, return_inverse=True)
        return self._map_rows(_read_rows, rows, columns)[row_order[:, None], column_order]

    def take(self, rows: np.ndarray) -> Self:
        """The `rows` must be ascending."""
        stage: Stage = partial(_make_row_filter, self.split_rows(rows))
        bounds = np.searchsorted(rows, self.bounds)
        return replace(
            self, bounds=bounds, cache=self.cache.take(rows), stages=(*self.stages, stage)
        )

    def select_columns(self, columns: np.ndarray) -> Storage:
        return ArrayStorage(self.read(ALL, columns))

    def adjust(self, adjustment: Adjustment) -> Self:
        cache = self.cache._replace(
            values=adjustment.apply(self.cache.values, self.cache.rows, ALL)
        )
        stage = partial(_make_adjuster, adjustment, self.bounds)
        return replace(self, cache=cache, stages=(*self.stages, stage))

    def transform(self, adjustment: Adjustment) -> Self:
        stage = partial(_make_adjuster, adjustment, self.bounds)
        return replace(self, stages=(*self.stages, stage), is_cache_stale=True)

    @property
    def transforms_whole_columns(self) -> bool:
        return False

    def average(self, weights: sparse.csr_array) -> Storage:
        self.check_loadable(weights.shape[0] * self.shape[1], "very many groups", "fewer columns")
        return average_in_tiles(self, weights)

    def check_loadable(self, n_cells: int, finding: str, remedy: str) -> None:
        check_loaded_size(n_cells, finding, remedy)

    def sample_rows(self, max_rows: int) -> np.ndarray:
        rows = self.cache.rows[self.cache.is_strided]
        if len(rows) < _MIN_CACHED_ROWS:
            return super().sample_rows(max_rows)
        return rows[:: -(-len(rows) // max_rows)]

    def restrict_to_local_rows(self, rows: np.ndarray) -> np.ndarray:
        local_rows = self.cache.rows[self.cache.is_local]
        local_rows = local_rows[np.isin(local_rows, rows, kind="table")]
        return local_rows if len(local_rows) >= _MIN_CACHED_ROWS else rows

    def find_constants(self) -> np.ndarray:
        return np.flatnonzero(self.is_constant)

    def count_levels(self, column: int) -> np.ndarray:
        return self.text_columns[column].level_counts

    def hash_rows(
        self, rows: np.ndarray, columns: np.ndarray, subsets: np.ndarray | int, n_subsets: int
    ) -> np.ndarray:
        job = partial(_hash_partition, columns, subsets, n_subsets)
        return self._map_rows(job, None if len(rows) == self.shape[0] else rows, columns)

    def get_texts(self, rows: np.ndarray, column: int) -> list[Any]:
        values = self.read(rows, np.array([column]))[:, 0].tolist()
        if column in self.text_columns:
            return [self.text_columns[column].texts.get(value) for value in values]
        return list(pd.to_datetime(values, unit="us"))

    def recode_levels(self, new_codes: dict[int, np.ndarray]) -> Self:
        """Recode categorical columns. `new_codes` has one for missing, then one for each level."""
        text_columns = dict(self.text_columns)
        values = np.array(self.cache.values, copy=bool(new_codes))
        for j, codes in new_codes.items():
            lookups = {
                k: codes[to_positive_codes(lookup)].astype(lookup.dtype)
                for k, lookup in text_columns[j].lookups.items()
            }
            text_columns[j] = text_columns[j]._replace(lookups=lookups)
            values[:, j] = codes[to_positive_codes(values[:, j])]
        return replace(self, text_columns=text_columns, cache=self.cache._replace(values=values))

    def split_rows(self, rows: np.ndarray) -> list[np.ndarray]:
        """Split ascending `rows` by partition, and number them within it."""
        chunks = np.split(rows, np.searchsorted(rows, self.bounds[1:-1]))
        return [(chunk - int(self.bounds[k])).astype(np.int32) for k, chunk in enumerate(chunks)]

    def list_partitions(self) -> list[int]:
        """Return the indices of the partitions that have any rows."""
        return np.flatnonzero(np.diff(self.bounds)).tolist()

    def persist(self, jobs: dict[int, Callable[[Storage], Any]]) -> list[Any]:
        """Run each job on all columns of its partition, and leave the results there."""
        self._read_ahead.clear()
        columns = np.arange(self.shape[1])
        return self.source.persist(self._wrap_jobs(jobs, columns), self.columns.tolist())

    def _map_rows(
        self, job: Callable[..., np.ndarray], rows: np.ndarray | None, columns: np.ndarray
    ) -> np.ndarray:
        """Stack `job(partition, rows)` of all partitions. `rows` is ascending, or None for all."""
        if rows is None:
            jobs = dict.fromkeys(self.list_partitions(), partial(job, rows=ALL))
        else:
            chunks = enumerate(self.split_rows(rows))
            jobs = {k: partial(job, rows=chunk) for k, chunk in chunks if len(chunk)}
        source_columns = self.columns[columns].tolist()
        return np.concatenate(self.source.read(self._wrap_jobs(jobs, columns), source_columns))

    def _wrap_jobs(self, jobs: dict[int, Any], columns: np.ndarray) -> dict[int, Any]:
        """Make jobs on a storage into jobs on a raw partition with those distinct `columns`."""
        texts = {i: self.text_columns[j] for i, j in enumerate(columns) if j in self.text_columns}
        return {
            k: partial(
                run_on_partition,
                {i: text.lookups[k] for i, text in texts.items()},
                self.fingerprints[k]._replace(checksums=self.fingerprints[k].checksums[columns]),
                [*(stage(k, columns) for stage in self.stages), job],
            )
            for k, job in jobs.items()
        }

    def _read_whole_columns(self, columns: np.ndarray) -> np.ndarray:
        if not all(j in self._read_ahead for j in columns.tolist()):
            n_extra = max(0, _READ_AHEAD_CELLS // self.shape[0] - len(columns))
            batch = np.union1d(
                columns, np.roll(np.arange(self.shape[1]), -columns.max() - 1)[:n_extra]
            )
            self._read_ahead.clear()
            values = self._map_rows(_read_rows, None, batch).T
            self._read_ahead.update(zip(batch.tolist(), values, strict=True))
        return np.array([self._read_ahead[j] for j in columns.tolist()]).T


def _search_rows(rows: np.ndarray, sorted_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each of the `rows` in `sorted_rows`, and whether it is there."""
    indices = np.searchsorted(sorted_rows, rows)
    return indices, np.append(sorted_rows, -1)[indices] == rows


def _make_row_filter(rows_by_partition: list[np.ndarray], k: int, _: np.ndarray) -> Any:
    return partial(_take_rows, rows_by_partition[k])


def _make_adjuster(adjustment: Adjustment, bounds: np.ndarray, k: int, columns: np.ndarray) -> Any:
    return partial(_adjust_partition, adjustment.take(slice(bounds[k], bounds[k + 1])), columns)


# The functions below run where the partition is.


def _read_rows(partition: Storage, rows: Indexer) -> np.ndarray:
    return partition.read(rows, ALL)


def _take_rows(rows: np.ndarray, partition: Storage) -> Storage:
    return partition.take(rows)


def _adjust_partition(adjustment: Adjustment, columns: np.ndarray, partition: Storage) -> Storage:
    values = np.empty(partition.shape, partition.dtype, order="F")
    for indices in split_indices(np.arange(len(columns)), len(values)):
        values[:, indices] = adjustment.apply(partition.read(ALL, indices), ALL, columns[indices])
    return ArrayStorage(values)


def _hash_partition(
    keys: np.ndarray, subsets: np.ndarray | int, n_subsets: int, partition: Storage, rows: Indexer
) -> np.ndarray:
    indices, columns = np.arange(partition.shape[0])[rows], np.arange(len(keys))
    return hash_rows_in_tiles(partition, indices, columns, keys, subsets, n_subsets)
