"""Tables in memory with a value in every cell."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .base import ALL, Adjustment, Indexer, Storage, split_indices

_GATHER_COST = 5  # gathering one cell takes as long as copying this many with their row


class DenseStorage(Storage):
    """The operations that all dense storages share."""

    def select_columns(self, columns: np.ndarray) -> Storage:
        return ArrayStorage(self.read(ALL, columns))

    def adjust(self, adjustment: Adjustment) -> Storage:
        return AdjustedStorage(self, adjustment)

    def transform(self, adjustment: Adjustment) -> Storage:
        values = np.empty(self.shape, self.dtype, order="F")
        for columns in split_indices(np.arange(self.shape[1]), self.shape[0]):
            values[:, columns] = adjustment.apply(self.read(ALL, columns), ALL, columns)
        return ArrayStorage(values)

    def average(self, weights: sparse.csr_array) -> Storage:
        return average_in_tiles(self, weights)


@dataclass(frozen=True)
class ArrayStorage(DenseStorage):
    """One NumPy array of any numeric dtype."""

    array: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return choose_float_dtype(self.array.dtype)

    def read(self, rows: Indexer, columns: Indexer) -> np.ndarray:
        array = self.array
        if isinstance(rows, slice) or isinstance(columns, slice):
            tile = array[rows, columns]
        elif array.flags.c_contiguous and _GATHER_COST * len(columns) > array.shape[1]:
            tile = array[rows].take(columns, axis=1)
        else:
            tile = array[rows[:, None], columns]
        return tile.astype(self.dtype, copy=False)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, array=self.array[rows])


@dataclass(frozen=True)
class ColumnStorage(DenseStorage):
    """The columns of a frame in their own dtypes, which are converted a tile at a time."""

    columns: list[Any]  # NumPy or pandas arrays, or narwhals series
    fits_float32: np.ndarray  # mask of the columns that single precision holds exactly
    rows: np.ndarray | None = None  # the rows in use, if not all

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0] if self.rows is None else self.rows), len(self.columns)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.fits_float32.all() else np.float64)

    def read(self, rows: Indexer, columns: Indexer) -> np.ndarray:
        rows = rows if self.rows is None else self.rows[rows]
        n_rows = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        indices = np.arange(len(self.columns))[columns]
        dtype = np.float32 if self.fits_float32[indices].all() else np.float64
        tile = np.empty((n_rows, len(indices)), dtype, "F")
        for k, j in enumerate(indices):
            tile[:, k] = _to_floats(self.columns[j][rows])
        return tile

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def convert_to_numpy(self) -> Self:
        """Return a storage that is faster to index, at the cost of a possible copy."""
        arrays = [one.to_numpy() if isinstance(one, nw.Series) else one for one in self.columns]
        return replace(self, columns=arrays)


@dataclass(frozen=True)
class AdjustedStorage(DenseStorage):
    """Another storage with an adjustment, which is applied to each tile as it is read."""

    unadjusted: Storage
    adjustment: Adjustment

    @property
    def shape(self) -> tuple[int, int]:
        return self.unadjusted.shape

    @property
    def dtype(self) -> np.dtype:
        return self.unadjusted.dtype

    def read(self, rows: Indexer, columns: Indexer) -> np.ndarray:
        return self.adjustment.apply(self.unadjusted.read(rows, columns), rows, columns)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.unadjusted.take(rows), self.adjustment.take(rows))


def average_in_tiles(storage: Storage, weights: sparse.csr_array) -> Storage:
    """Implement `Storage.average` by reading a few whole columns at a time."""
    means = np.empty((weights.shape[0], storage.shape[1]), storage.dtype, order="F")
    for columns in split_indices(np.arange(storage.shape[1]), storage.shape[0]):
        tile = storage.read(ALL, columns)
        if (is_known := np.isfinite(tile)).all():
            means[:, columns] = weights @ tile
        else:
            with np.errstate(invalid="ignore"):  # no known value gives NaN
                means[:, columns] = weights @ np.where(is_known, tile, 0) / (weights @ is_known)
    return ArrayStorage(means)


def choose_float_dtype(dtype: np.dtype) -> np.dtype:
    """Return float32 if it holds every value of `dtype`, and otherwise float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def _to_floats(values: Any) -> np.ndarray:
    if isinstance(values, nw.Series):
        return values.to_numpy()  # nulls become NaN or None
    return values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)
