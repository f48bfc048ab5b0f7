"""The feature matrix of a fit: a storage, and what is known about its columns and rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

from .column import ColumnKind, read_column, to_positive_codes
from .containers import (
    count_stored_values,
    get_column_labels,
    get_original_values,
    is_sparse_frame,
    to_container,
)
from .frames import read_columns
from .limits import check_size
from .storage.base import ALL, Adjustment, Indexer, Storage
from .storage.dense import ArrayStorage
from .storage.sparse import SparseStorage

_PROBED_INDEX_LABELS = 64  # enough to tell whether an index holds dates
_LOCAL_SHRINK_FACTOR = 8  # a column's lowest eighth keeps neighbours together as three halvings do


@dataclass(frozen=True)
class Table:
    """A float for every cell, with NaN for missing. No method depends on the kind of storage."""

    storage: Storage
    kinds: np.ndarray  # a ColumnKind for each column
    identifiers: np.ndarray  # mask of the columns that read as zero, since they only name rows
    labels: list[Hashable] | None
    dates: np.ndarray | None = None  # of each row, if a pandas index holds them
    index_codes: np.ndarray | None = None  # of the other levels of that index
    original: Any = None  # the caller's container, for an estimator that reads it itself
    original_rows: np.ndarray | None = None  # each row's index in that, if not the same
    entropy: int = 0  # derived from `random_state`

    @property
    def n_rows(self) -> int:
        return self.storage.shape[0]

    @property
    def n_columns(self) -> int:
        return self.storage.shape[1]

    def create_rng(self, purpose: str) -> np.random.Generator:
        """Return the random stream for one `purpose` outside the rounds, such as a row sample."""
        return np.random.default_rng([self.entropy, crc32(purpose.encode())])

    # Reading

    def read(self, rows: Indexer = ALL, columns: Indexer = ALL) -> np.ndarray:
        """Return a dense tile. It may be a view of the caller's data, so never write to it."""
        tile, is_masked = self.storage.read(rows, columns), self.identifiers[columns]
        return np.where(is_masked, tile.dtype.type(0), tile) if is_masked.any() else tile

    def read_column(self, column: int) -> np.ndarray:
        return self.read(ALL, slice(column, column + 1))[:, 0]

    def read_unmasked_column(self, column: int) -> np.ndarray:
        """Return a column in double precision, even if it is an identifier."""
        return self.storage.read(ALL, slice(column, column + 1))[:, 0].astype(float)

    def to_matrix(self) -> Any:
        """Return a copy for an estimator: a CSC matrix if the input was sparse, else an array."""
        return self.storage.to_matrix(self.identifiers)

    def get_original_values(self, rows: np.ndarray, column: int) -> list[Any]:
        """Return those cells of a categorical or time column as the user wrote them."""
        original_rows = rows if self.original_rows is None else self.original_rows[rows]
        texts = self.storage.get_texts(rows, column)
        return get_original_values(self.original, original_rows, column) if texts is None else texts

    def encode_levels(self, column: int) -> np.ndarray:
        """Return each row's code in a categorical column, as `rank_levels_by_frequency` gives."""
        codes = to_positive_codes(self.read_column(column))
        return rank_levels_by_frequency(np.bincount(codes))[codes]

    # Sampling

    def sample_rows(self, max_rows: int) -> np.ndarray:
        """Return up to `max_rows` evenly spaced rows that are cheap to read."""
        return self.storage.sample_rows(max_rows)

    def sample_local_rows(self, max_rows: int, rows: np.ndarray) -> np.ndarray:
        """Return up to `max_rows` of the `rows` that are near each other in feature space.

        It keeps the lowest values of one random column after another, and so reads few cells.
        """
        rows, rng = self.storage.restrict_to_local_rows(rows), self.create_rng("local rows")
        while len(rows) > max_rows:
            n_kept = max(max_rows, len(rows) // _LOCAL_SHRINK_FACTOR)
            values = self.read(rows, rng.integers(self.n_columns, size=1))[:, 0]
            threshold = np.partition(values, n_kept - 1)[n_kept - 1]
            is_kept = values < threshold
            ties = rng.permutation(np.flatnonzero(~(is_kept | (values > threshold))))
            is_kept[ties[: n_kept - np.count_nonzero(is_kept)]] = True
            rows = rows[is_kept]
        return rows

    def list_dense_columns(self) -> np.ndarray:
        """Return the columns that may be read in full: all, or the fullest of a sparse table."""
        return self.storage.list_dense_columns()

    # Summaries

    def count_distinct_values(self, max_rows: int, columns: Indexer = ALL) -> np.ndarray:
        """Count each column's distinct values in up to `max_rows` rows, without NaN."""
        rows, columns = self.sample_rows(max_rows), np.arange(self.n_columns)[columns]
        counts = self.storage.count_distinct_values(rows, columns)
        return np.where(self.identifiers[columns], 1, counts)

    def find_constants(self) -> np.ndarray:
        return np.union1d(self.storage.find_constants(), np.flatnonzero(self.identifiers))

    def count_levels(self, column: int) -> np.ndarray:
        """Count the rows of a categorical `column` that are missing, then those of each level."""
        is_masked = self.identifiers[column]
        return np.array([0, self.n_rows]) if is_masked else self.storage.count_levels(column)

    def hash_rows(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        subsets: np.ndarray | int = 0,
        n_subsets: int = 1,
    ) -> np.ndarray:
        """Return (rows, n_subsets) hashes. `subsets` assigns each of the `columns` to one."""
        is_hashed = ~self.identifiers[columns]
        if not is_hashed.any():
            return np.zeros((len(rows), n_subsets), np.uint64)
        subsets = np.broadcast_to(subsets, len(columns))[is_hashed]
        return self.storage.hash_rows(rows, columns[is_hashed], subsets, n_subsets)

    # Derived tables

    def mask_columns(self, mask: np.ndarray | bool) -> Self:
        """Return a table in which exactly the columns of `mask` read as zero."""
        return replace(self, identifiers=np.broadcast_to(mask, self.n_columns))

    def replace_values(self, values: np.ndarray) -> Self:
        return replace(self, storage=ArrayStorage(values))

    def adjust(self, adjustment: Adjustment) -> Self:
        """Apply `adjustment` to the columns of `list_dense_columns`."""
        return replace(self, storage=self.storage.adjust(adjustment))

    def transform(self, adjustment: Adjustment) -> Self:
        """Like `adjust`, if a cell depends on other rows of its column."""
        return replace(self, storage=self.storage.transform(adjustment))

    def select_columns(self, columns: np.ndarray) -> Self:
        return replace(
            self,
            storage=self.storage.select_columns(columns),
            kinds=self.kinds[columns],
            identifiers=self.identifiers[columns],
            labels=self.labels and [self.labels[j] for j in columns],
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            storage=self.storage.take(rows),
            dates=None if self.dates is None else self.dates[rows],
            index_codes=None if self.index_codes is None else self.index_codes[rows],
            original_rows=rows if self.original_rows is None else self.original_rows[rows],
        )


def wrap_storage(storage: Storage, kinds: np.ndarray | None = None) -> Table:
    """Return a table without labels or identifiers. Its columns are numeric unless `kinds` says."""
    n_columns = storage.shape[1]
    kinds = np.full(n_columns, ColumnKind.NUMBER, np.int8) if kinds is None else kinds
    return Table(storage, kinds, np.zeros(n_columns, dtype=bool), None)


def rank_levels_by_frequency(counts: np.ndarray) -> np.ndarray:
    """Return codes 1, 2, ... in descending order of `counts`. Missing is a level like any other.

    Levels that occur once share the code 0. They cannot generalise, and an identifier has no other.
    """
    codes = np.empty(len(counts), dtype=np.int32)
    codes[np.argsort(-counts, kind="stable")] = np.arange(1, len(counts) + 1)
    return np.where(counts > 1, codes, 0)


def read_table(X: Any) -> Table:
    """Validate an in-memory `X` and read it. Columns that are numeric already are not copied."""
    X = to_container(X)
    check_size(X.shape[0], X.shape[1], count_stored_values(X))
    labels, (dates, index_codes) = get_column_labels(X), read_index(X)
    if is_sparse_frame(X) or sparse.issparse(X):
        table = wrap_storage(_read_sparse(X))
    else:
        table = wrap_storage(*read_columns(X, labels))
    return replace(table, labels=labels, dates=dates, index_codes=index_codes, original=X)


def _read_sparse(X: Any) -> SparseStorage:
    if is_sparse_frame(X):
        X = (X if X.dtypes.nunique() == 1 else X.astype(pd.SparseDtype(float, 0))).sparse.to_coo()
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X holds complex numbers.")
    matrix = sparse.csc_array(X, copy=True)
    matrix.sum_duplicates()
    return SparseStorage(matrix)


def read_index(X: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the dates in a pandas index, and a code for each combination of its other levels."""
    for level in range(X.index.nlevels if isinstance(X, pd.DataFrame) else 0):
        labels = X.index.get_level_values(level)
        head = pd.Series(labels[:_PROBED_INDEX_LABELS])
        if labels.dtype.kind in "MO" and read_column(head, "").kind == ColumnKind.TIME:
            codes = pd.factorize(X.index.droplevel(level))[0] if X.index.nlevels > 1 else None
            return read_column(pd.Series(labels), "").values, codes
    return None, None
