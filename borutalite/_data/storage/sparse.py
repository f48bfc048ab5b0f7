"""A sparse table. Every operation on all of it costs its stored values, not its cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from .base import ALL, Adjustment, Indexer, Storage, split_indices
from .dense import choose_float_dtype
from .hashing import hash_rows

# The budget of cells that may be expanded: a few times the table's own memory, and at least 128 MB.
_CELLS_PER_STORED_VALUE = 8
_MIN_DENSE_CELLS = 2**24


@dataclass(frozen=True)
class SparseStorage(Storage):
    matrix: sparse.csc_array  # without duplicate entries

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return choose_float_dtype(self.matrix.dtype)

    def read(self, rows: Indexer, columns: Indexer) -> np.ndarray:
        return self.matrix[:, columns][rows].toarray().astype(self.dtype, copy=False)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.matrix[rows])

    def select_columns(self, columns: np.ndarray) -> Self:
        return type(self)(self.matrix[:, columns])

    def list_dense_columns(self) -> np.ndarray:
        """Return the columns with the most stored values, as many as the budget allows."""
        budget = max(_MIN_DENSE_CELLS, _CELLS_PER_STORED_VALUE * self.matrix.nnz)
        by_fill = np.argsort(-np.diff(self.matrix.indptr), kind="stable")
        return np.sort(by_fill[: max(1, budget // self.shape[0])])

    def adjust(self, adjustment: Adjustment) -> Self:
        """An adjusted column has a value in every row, and all of those are stored."""
        adjusted = np.intersect1d(np.flatnonzero(adjustment.column_mask), self.list_dense_columns())
        unchanged = np.setdiff1d(np.arange(self.shape[1]), adjusted)
        tiles = (
            sparse.csc_array(adjustment.apply(self.read(ALL, chunk), ALL, chunk))
            for chunk in split_indices(adjusted, self.shape[0])
        )
        matrix = sparse.hstack([*tiles, self.matrix[:, unchanged]], format="csc")
        return type(self)(matrix[:, np.argsort(np.append(adjusted, unchanged))])

    def average(self, weights: sparse.csr_array) -> Self:
        matrix, is_missing = self.matrix.astype(float), ~np.isfinite(self.matrix.data)
        matrix.data[is_missing] = 0
        missing = sparse.csc_array((1.0 * is_missing, matrix.indices, matrix.indptr), matrix.shape)
        # Dividing by the weight of the known values is multiplying by 1 plus these.
        factors = weights @ missing
        factors.data /= np.where(np.isclose(factors.data, 1), np.nan, 1 - factors.data)
        sums = weights @ matrix
        return type(self)(sparse.csc_array(sums + sums * factors, dtype=self.dtype))

    def to_matrix(self, zeroed_mask: np.ndarray) -> sparse.csc_array:
        matrix = self.matrix.astype(self.dtype)
        matrix.data[np.repeat(zeroed_mask, np.diff(matrix.indptr))] = 0
        return matrix

    def count_distinct_values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        stored = self.matrix[:, columns][rows].tocoo()
        entries = pd.DataFrame({"column": stored.col, "value": stored.data})[stored.data != 0]
        has_zeros = np.bincount(entries["column"], minlength=len(columns)) < len(rows)
        distinct = entries.dropna().drop_duplicates()["column"]
        return np.maximum(np.bincount(distinct, minlength=len(columns)) + has_zeros, 1)

    def find_constants(self) -> np.ndarray:
        low, high = self.matrix.min(axis=0).toarray(), self.matrix.max(axis=0).toarray()
        return np.flatnonzero(low == high)

    def hash_rows(
        self, rows: np.ndarray, columns: np.ndarray, subsets: np.ndarray | int, n_subsets: int
    ) -> np.ndarray:
        return hash_rows(self.matrix[:, columns], columns, subsets, n_subsets)[rows]
