"""Convert a frame or a 2-D array to a storage, without copying columns that are numeric already."""

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .column import MAX_EXACT_INTEGER, MAX_FLOAT32_LEVELS, Column, ColumnKind, read_column
from .storage.base import Storage
from .storage.dense import ArrayStorage, ColumnStorage

_MIN_COLUMN_STORAGE_ROWS = 8192  # with fewer rows, column-wise access costs more than a copy
_PROBE_ROWS = 8  # an offset that is too large for floats appears in any row that is not null

_NUMPY_DTYPE_BY_NARWHALS_NAME = {"Boolean": np.dtype(bool)} | {
    name: np.dtype(name.lower())
    for name in ["Float32", "Float64"]
    + [f"{prefix}{bits}" for prefix in ("Int", "UInt") for bits in (8, 16, 32, 64)]
}


def read_columns(
    X: Any, labels: list[Hashable] | None, known: Mapping[int, Column] | None = None
) -> tuple[Storage, np.ndarray]:
    """Return a storage for the frame or 2-D array `X`, and the `ColumnKind` of each column.

    `known` maps column indices to values that are converted already.
    """
    X, known = _wrap_frame(X), known or {}
    n_rows, n_columns = X.shape
    dtypes = _get_numpy_dtypes(X)
    is_numeric = _find_exact_numeric_columns(X, dtypes)
    is_numeric[list(known)] = False
    kinds = np.full(n_columns, ColumnKind.NUMBER, dtype=np.int8)
    if is_numeric.all() and isinstance(X, np.ndarray):
        return ArrayStorage(X), kinds

    converted = {}
    for j in np.flatnonzero(~is_numeric).tolist():
        label = f"Column {labels[j] if labels else j!r}"
        values, kinds[j] = known.get(j) or read_column(_index_columns(X, j), label)
        if kinds[j] == ColumnKind.CATEGORY and n_rows < MAX_FLOAT32_LEVELS:
            values = values.astype(np.float32)
        converted[j] = values
    if n_rows >= _MIN_COLUMN_STORAGE_ROWS:
        return _build_column_storage(X, dtypes, converted), kinds
    return _build_array_storage(X, dtypes, converted), kinds


def find_numeric_columns(X: Any) -> np.ndarray:
    """Return the mask of the columns that are numeric, and exact when cast to floats."""
    X = _wrap_frame(X)
    return _find_exact_numeric_columns(X, _get_numpy_dtypes(X))


def get_column(X: Any, column_index: int) -> Any:
    """Return one column of a frame or 2-D array, in a form that `read_column` accepts."""
    return _index_columns(_wrap_frame(X), column_index)


def _build_column_storage(
    X: Any, dtypes: list[np.dtype | None], converted: dict[int, np.ndarray]
) -> ColumnStorage:
    columns, fits_float32 = [], []
    for j, dtype in enumerate(dtypes):
        columns.append(converted[j] if j in converted else _unwrap_series(_index_columns(X, j)))
        stored_dtype = converted[j].dtype if j in converted else np.dtype(dtype)
        fits_float32.append(np.can_cast(stored_dtype, np.float32))
    return ColumnStorage(columns, np.array(fits_float32))


def _build_array_storage(
    X: Any, dtypes: list[np.dtype | None], converted: dict[int, np.ndarray]
) -> ArrayStorage:
    has_one_dtype = not converted and len(set(dtypes)) == 1
    if has_one_dtype and isinstance(X, pd.DataFrame) and isinstance(X.dtypes.iloc[0], np.dtype):
        return ArrayStorage(X.to_numpy())
    array = np.empty(X.shape, order="F")
    if numeric_columns := [j for j in range(X.shape[1]) if j not in converted]:
        array[:, numeric_columns] = _to_float_array(_index_columns(X, numeric_columns))
    for j, values in converted.items():
        array[:, j] = values
    return ArrayStorage(array)


def _find_exact_numeric_columns(X: Any, dtypes: list[np.dtype | None]) -> np.ndarray:
    is_numeric = np.array([dtype is not None and dtype.kind in "biuf" for dtype in dtypes])
    int64_columns = [
        j
        for j, dtype in enumerate(dtypes)
        if dtype is not None and dtype.kind in "iu" and dtype.itemsize == 8
    ]
    if int64_columns:
        head = X[:_PROBE_ROWS] if isinstance(X, np.ndarray) else X.head(_PROBE_ROWS)
        head_values = _to_float_array(_index_columns(head, int64_columns))
        is_numeric[int64_columns] = ~(np.abs(head_values) >= MAX_EXACT_INTEGER).any(axis=0)
        # A column that starts with nulls is checked in full.
        for j in np.array(int64_columns)[np.isnan(head_values).all(axis=0)].tolist():
            values = _to_float_array(_index_columns(X, [j]))
            is_numeric[j] = not (np.abs(values) >= MAX_EXACT_INTEGER).any()
    return is_numeric


def _wrap_frame(X: Any) -> Any:
    """Return NumPy and pandas containers unchanged, and other frames wrapped in narwhals."""
    return X if isinstance(X, np.ndarray | pd.DataFrame) else nw.from_native(X, eager_only=True)


def _get_numpy_dtypes(X: Any) -> list[np.dtype | None]:
    """Return the NumPy equivalent of each column's dtype, nullable or not, or None."""
    if isinstance(X, np.ndarray):
        return [X.dtype] * X.shape[1]
    if isinstance(X, pd.DataFrame):
        dtypes = X.dtypes.tolist()
        numpy_dtypes = {
            dtype: dtype if isinstance(dtype, np.dtype) else getattr(dtype, "numpy_dtype", None)
            for dtype in set(dtypes)
        }
    else:
        dtypes = list(X.schema.values())
        numpy_dtypes = {
            dtype: _NUMPY_DTYPE_BY_NARWHALS_NAME.get(type(dtype).__name__) for dtype in set(dtypes)
        }
    return [numpy_dtypes[dtype] for dtype in dtypes]


def _index_columns(X: Any, columns: int | list[int]) -> Any:
    return X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]


def _to_float_array(X: Any) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(X if isinstance(X, np.ndarray) else X.to_numpy(), dtype=float)


def _unwrap_series(column: Any) -> Any:
    """Return the array behind a pandas series, without a copy, and any other column unchanged."""
    if isinstance(column, pd.Series):
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    return column
