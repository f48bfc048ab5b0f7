"""Operations on the user's containers: arrays, sparse matrices, and frames of any library."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .column import convert_arrow, is_categorical_dtype, to_numpy_array
from .frames import get_column
from .limits import check_size, describe_length_mismatch, get_declared_shape
from .sources import is_lazy
from .storage.matrices import to_dense

_MAX_LABELS_IN_MESSAGE = 5  # enough to recognise the mistake


# Container types


def to_container(X: Any) -> Any:
    """Return `X` as a frame, a sparse matrix or a 2-D array. Those three are not copied."""
    if is_lazy(X):
        raise TypeError(
            f"X is a lazy {type(X).__name__}, which cannot be used here. "
            "Collect or compute it, or some of its rows, first."
        )
    if not (is_frame(X) or sparse.issparse(X)):
        needs_copy = type(X) is not np.ndarray or X.dtype.kind == "U"
        if needs_copy and len(shape := get_declared_shape(X)) == 2 and all(shape):
            check_size(shape[0], shape[1])  # before the copy is allocated
        type_name, X = type(X).__name__, _to_array(X, "X")
        if X.dtype == object and not X.ndim:
            raise ValueError(f"X must be a table with rows and columns (2D), not a {type_name}.")
    if len(X.shape) != 2:
        raise ValueError(
            f"X must be a table with rows and columns (2D), but its shape is {X.shape}. Reshape "
            "your data with X.reshape(-1, 1) if it is a single column."
        )
    return X


def _to_array(values: Any, label: str) -> np.ndarray:
    """Return a NumPy array. Masked cells become NaN, and numbers beside text stay numbers."""
    if np.ma.isMaskedArray(values):
        dtype = float if values.dtype.kind in "biuf" else object
        return np.ma.filled(values.astype(dtype), np.nan)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {label} do not all have the same length.") from error
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def is_sparse_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(
        isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes
    )


def count_stored_values(X: Any) -> int | None:
    """Return the number of stored values of a sparse container, or None for a dense one."""
    if is_sparse_frame(X) and X.size:
        return round(X.sparse.density * X.size)
    return X.nnz if sparse.issparse(X) else None


def to_pandas_frame(X: Any) -> pd.DataFrame:
    """Return any container as a pandas frame, with the closest dtypes."""
    if isinstance(X, pd.DataFrame):
        return X
    if not is_frame(X):
        return pd.DataFrame(to_dense(X))
    columns = {}
    for column in nw.from_native(X, eager_only=True).iter_columns():
        values = to_numpy_array(column)
        columns[column.name] = pd.Categorical(values) if is_categorical_dtype(column) else values
    return pd.DataFrame(columns)


def convert_like(frame: pd.DataFrame, X: Any) -> Any:
    """Return `frame` in the container type of `X`. This inverts `to_pandas_frame`."""
    if isinstance(X, pd.DataFrame):
        return frame
    if is_frame(X):
        columns = {str(name): column.to_numpy() for name, column in frame.items()}
        return nw.from_dict(columns, backend=nw.get_native_namespace(X)).to_native()
    return type(X)(frame.to_numpy()) if sparse.issparse(X) else frame.to_numpy()


def convert_frame(X: Any, library: str) -> Any:
    """Convert a frame to the `library` "pandas" or "polars". Otherwise return `X` unchanged."""
    if not is_frame(X) or library not in ("pandas", "polars") or not X.shape[1]:
        return X
    if isinstance(X, pd.DataFrame):
        return X if library == "pandas" else nw.from_native(X.rename(columns=str)).to_polars()
    frame = nw.from_native(X, eager_only=True)
    return frame.to_pandas() if library == "pandas" else frame.to_polars()


# Column labels


def get_column_labels(X: Any) -> list[Hashable] | None:
    """Return the column labels of a frame, or None for other containers. Raise on duplicates."""
    if not is_frame(X):
        return None
    labels = X.column_names if nw.dependencies.is_pyarrow_table(X) else list(X.columns)
    check_unique_labels(labels)
    return labels


def get_column_names(labels: Sequence[Hashable] | None, n_columns: int) -> list[Hashable]:
    """Return the `labels`, or scikit-learn's x0, x1, ... if there are none."""
    return [f"x{j}" for j in range(n_columns)] if labels is None else list(labels)


def make_label_index(labels: Sequence[Hashable], **index_options: Any) -> pd.Index:
    """Return `pd.Index(labels, **index_options)`, even if a label is not valid Unicode."""
    try:
        return pd.Index(labels, **index_options)
    except UnicodeEncodeError:  # pandas' default string dtype cannot hold lone surrogates
        return pd.Index(labels, dtype=object, **index_options)


def check_unique_labels(labels: list[Hashable]) -> None:
    if len(set(labels)) < len(labels):
        duplicates = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(
            f"X has duplicate column names: {format_labels(duplicates)}. Rename or drop them."
        )


def check_same_columns(labels: Sequence[Hashable], fitted_labels: Sequence[Hashable]) -> None:
    """Raise a `ValueError` that names the columns that are missing, new or out of order."""
    if list(labels) == list(fitted_labels):
        return
    label_set, fitted_label_set = set(labels), set(fitted_labels)
    mismatches = {
        "missing": [label for label in fitted_labels if label not in label_set],
        "not seen in fit": [label for label in labels if label not in fitted_label_set],
    }
    if label_set == fitted_label_set:
        pairs = zip(labels, fitted_labels, strict=True)
        mismatches["in another order"] = [label for label, fitted in pairs if label != fitted]
    details = "; ".join(
        f"{reason}: {format_labels(columns)}" for reason, columns in mismatches.items() if columns
    )
    raise ValueError(f"The feature names should match those passed during fit. Columns {details}.")


def format_labels(labels: Sequence[Hashable], max_labels: int = _MAX_LABELS_IN_MESSAGE) -> str:
    """Return the first `max_labels` labels, and the number of others, for a message."""
    text = ", ".join(repr(label) for label in labels[:max_labels])
    n_omitted = len(labels) - max_labels
    return f"{text} and {n_omitted} more" if n_omitted > 0 else text


# Indexing and concatenation


def take_rows(X: Any, rows: slice | np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if is_frame(X):
        return nw.from_native(X, eager_only=True)[rows].to_native()
    return X.tocsr()[rows] if sparse.issparse(X) else X[rows]


def take_columns(X: Any, columns: np.ndarray | slice) -> Any:
    """Return those `columns` of `X` in the same container type, with the same dtypes and index."""
    if isinstance(X, pd.DataFrame) and isinstance(columns, slice):
        return X.iloc[:, columns]  # a view
    columns = np.arange(X.shape[1])[columns] if isinstance(columns, slice) else columns
    if isinstance(X, pd.DataFrame):
        return X.take(columns, axis=1)
    if is_frame(X):
        subset = nw.from_native(X, eager_only=True)[:, columns.tolist()].to_native()
        # A frame without columns may lose its row count.
        return subset if subset.shape[0] else np.empty((X.shape[0], 0))
    if sparse.issparse(X):
        return (X if X.format in ("csr", "csc") else X.tocsr())[:, columns]
    return X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns]


def restore_columns(X: Any, support_mask: np.ndarray, names: list[Hashable]) -> Any:
    """Invert `take_columns`: return all the `names`, with zeros outside the `support_mask`."""
    if sparse.issparse(X):
        expansion = sparse.eye(len(names), dtype=X.dtype, format="csr")[support_mask]
        return (X.tocsr() @ expansion).asformat(X.format)
    if not is_frame(X):
        restored = np.zeros((len(X), len(names)), X.dtype)
        restored[:, support_mask] = X
        return restored
    indices = np.flatnonzero(support_mask)
    if isinstance(X, pd.DataFrame):
        restored_frame = X.set_axis(indices, axis=1).reindex(
            columns=range(len(names)), fill_value=0
        )
        return restored_frame.set_axis(make_label_index(names), axis=1)
    frame = nw.from_native(X, eager_only=True)
    input_names = dict(zip(indices.tolist(), frame.columns, strict=True))
    return frame.select(
        (nw.col(input_names[j]) if j in input_names else nw.lit(0)).alias(str(name))
        for j, name in enumerate(names)
    ).to_native()


def split_columns(values: Any, label: str, n_rows: int) -> list[Any]:
    """Return the columns of a vector or table with `n_rows` rows, as `read_column` accepts them."""
    if isinstance(values, pd.DataFrame):
        columns = [values.iloc[:, j] for j in range(values.shape[1])]
    elif is_frame(values):
        columns = list(nw.from_native(values, eager_only=True).iter_columns())
    elif isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        columns = [pd.Series(values)]
    elif nw.dependencies.is_into_series(values):
        columns = [nw.from_native(values, series_only=True)]
    else:
        array = _to_array(to_dense(values), label)
        if array.ndim not in (1, 2):
            raise ValueError(f"{label} must hold a value for each row; its shape is {array.shape}.")
        columns = [array] if array.ndim == 1 else list(array.T)
    length = len(columns[0]) if columns else 0
    if not columns or length != n_rows:
        raise ValueError(describe_length_mismatch(label, length, n_rows))
    return columns


def concatenate_columns(tables: list[Any]) -> Any:
    """Stack `tables` horizontally. Frames give a pandas frame with the names x0, x1, ..."""
    if any(sparse.issparse(table) for table in tables):
        return sparse.hstack([sparse.csr_matrix(table) for table in tables], format="csr")
    if not is_frame(tables[0]):
        return np.hstack(tables)
    frames = [to_pandas_frame(table).reset_index(drop=True) for table in tables]
    frame = pd.concat(frames, axis=1, ignore_index=True)
    return frame.set_axis(get_column_names(None, frame.shape[1]), axis=1)


def concatenate_rows(frames: list[Any]) -> Any:
    """Stack `frames` of one library vertically."""
    if isinstance(frames[0], pd.DataFrame):
        return pd.concat(frames, ignore_index=True)
    return nw.concat([nw.from_native(frame, eager_only=True) for frame in frames]).to_native()


def get_original_values(X: Any, rows: np.ndarray, column_index: int) -> list[Any]:
    """Return the unparsed values of one column in those `rows`."""
    column = convert_arrow(get_column(X, column_index))
    return column.array[rows].tolist() if isinstance(column, pd.Series) else list(column[rows])
