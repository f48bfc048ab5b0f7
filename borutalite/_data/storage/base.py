"""The protocol that every storage implements.

A subclass provides the abstract methods. The others are written in terms of
those, and a storage overrides one only where it can answer without reading all cells.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from ..column import to_positive_codes
from .hashing import hash_rows

type Indexer = slice | np.ndarray

ALL = slice(None)
TILE_CELLS = 2**20  # cells that are read at once: a few megabytes


class Adjustment(Protocol):
    """A transformation of some columns. For `adjust`, a cell depends only on its row and column."""

    @property
    def column_mask(self) -> np.ndarray:
        """The columns that it changes."""

    def apply(self, tile: np.ndarray, rows: Indexer, columns: Indexer) -> np.ndarray:
        """Return the adjusted copy of `tile`, which holds those `rows` and `columns`."""

    def take(self, rows: Indexer) -> Self:
        """Return the adjustment of a table that has only those `rows`."""


class Storage(ABC):
    """A read-only matrix of floats, with NaN for missing values."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def dtype(self) -> np.dtype:
        """float32 if that holds every value exactly, and otherwise float64."""

    @abstractmethod
    def read(self, rows: Indexer, columns: Indexer) -> np.ndarray:
        """Return a dense tile. It may be a view of the caller's data, so never write to it."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Storage:
        """Return a storage with only those `rows`."""

    @abstractmethod
    def select_columns(self, columns: np.ndarray) -> Storage:
        """Return an in-memory storage with only those `columns`."""

    @abstractmethod
    def adjust(self, adjustment: Adjustment) -> Storage:
        """Return a storage with the `adjustment` applied to the columns of `list_dense_columns`."""

    def transform(self, adjustment: Adjustment) -> Storage:
        """Like `adjust`, for an `adjustment` in which a cell depends on other rows of its column.

        It is applied to as many rows at once as the storage can hold.
        """
        return self.adjust(adjustment)

    @property
    def transforms_whole_columns(self) -> bool:
        """Whether `transform` covers all columns, and all their rows at once."""
        return len(self.list_dense_columns()) == self.shape[1]

    @abstractmethod
    def average(self, weights: sparse.csr_array) -> Storage:
        """Return in memory a mean of the known values for each row of the `weights`."""

    def check_loadable(self, n_cells: int, finding: str, remedy: str) -> None:  # noqa: B027
        """Raise if a storage that is not in memory should not load `n_cells` cells."""

    def list_dense_columns(self) -> np.ndarray:
        """Return the columns that can be read in full for about the cost of the table itself."""
        return np.arange(self.shape[1])

    def to_matrix(self, zeroed_mask: np.ndarray) -> Any:
        """Return a copy for an estimator, dense or CSC, with zeros in the masked columns."""
        matrix = np.array(self.read(ALL, ALL), order="F")
        matrix[:, zeroed_mask] = 0
        return matrix

    def sample_rows(self, max_rows: int) -> np.ndarray:
        """Return up to `max_rows` evenly spaced rows that are cheap to read."""
        return np.arange(0, self.shape[0], -(-self.shape[0] // max_rows))

    def restrict_to_local_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return those of the `rows` among which a search for near neighbours is cheap."""
        return rows

    def count_distinct_values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Count each column's distinct values in those `rows`, without NaN, and at least 1."""
        counts = []
        for chunk in split_indices(columns, len(rows)):
            ordered = np.array(self.read(rows, chunk).T, order="C")
            ordered.sort(axis=1)
            counts.append(1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1))
        return np.concatenate(counts)

    def find_constants(self) -> np.ndarray:
        """Return the columns that have one value in all rows. Most others differ in a few rows."""
        (n_rows, n_columns), first_row = self.shape, self.read(slice(1), ALL)
        columns, start = np.arange(n_columns), 1
        while len(columns) and start < n_rows:
            height = min(4 * start, max(1, TILE_CELLS // len(columns)))
            tile, expected = self.read(slice(start, start + height), columns), first_row[:, columns]
            is_equal = (tile == expected) | (np.isnan(tile) & np.isnan(expected))
            columns, start = columns[is_equal.all(axis=0)], start + height
        return columns

    def count_levels(self, column: int) -> np.ndarray:
        """Count the rows of a categorical `column` that are missing, then those of each level."""
        return np.bincount(to_positive_codes(self.read(ALL, slice(column, column + 1))[:, 0]))

    def hash_rows(
        self, rows: np.ndarray, columns: np.ndarray, subsets: np.ndarray | int, n_subsets: int
    ) -> np.ndarray:
        """Return (rows, n_subsets) hashes. `subsets` assigns each of the `columns` to one."""
        return hash_rows_in_tiles(self, rows, columns, columns, subsets, n_subsets)

    def get_texts(self, rows: np.ndarray, column: int) -> list[Any] | None:
        """Return those cells as the user wrote them, if the storage keeps that itself."""
        return None


def split_indices(indices: np.ndarray, cells_per_index: int) -> Iterator[np.ndarray]:
    """Split row or column `indices` into one or more chunks of about `TILE_CELLS` cells."""
    n_chunks = min(len(indices), 1 + len(indices) * cells_per_index // TILE_CELLS)
    return iter(np.array_split(indices, max(n_chunks, 1)))


def hash_rows_in_tiles(
    storage: Storage,
    rows: np.ndarray,
    columns: np.ndarray,
    column_keys: np.ndarray,
    subsets: np.ndarray | int,
    n_subsets: int,
) -> np.ndarray:
    """Hash the `rows`. The `column_keys` identify the `columns`, and enter the hash."""
    chunks = split_indices(rows, 16 * len(columns))  # hashing needs several float64 temporaries
    tiles = (storage.read(chunk, columns) for chunk in chunks)
    return np.vstack([hash_rows(tile, column_keys, subsets, n_subsets) for tile in tiles])
