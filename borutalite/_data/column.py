"""Convert one column of any dtype to floats, with NaN for missing values."""

from enum import IntEnum
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .dates import to_microseconds
from .text import parse_text

MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this
MAX_FLOAT32_LEVELS = 2**24  # float32 represents every level code below this


class ColumnKind(IntEnum):
    """The meaning of a column's floats."""

    NUMBER = 0
    TIME = 1  # microseconds since 1970
    CATEGORY = 2  # level codes, in the sort order of the levels


class Column(NamedTuple):
    values: np.ndarray
    kind: ColumnKind


def read_column(column: Any, label: str, parse: bool = True) -> Column:
    """Return a NumPy array, or a pandas or narwhals series, as floats.

    `label` names the column in messages; an empty one suppresses warnings about ambiguous text.
    With `parse`, text may be parsed as numbers, dates or durations, and the levels of a
    categorical dtype as dates.
    """
    column = convert_arrow(column)
    if isinstance(column, nw.Series):
        if column.dtype.is_nested() or column[:1].to_numpy().ndim > 1:
            raise TypeError(f"{label} holds nested values ({column.dtype}); flatten or drop it.")
        if column.dtype.is_integer() and column.null_count() and len(column.drop_nulls()):
            column = _remove_large_offset(column)  # before the nulls force a conversion to floats
        if is_categorical_dtype(column):
            return _read_objects(to_numpy_array(column), label, parse, is_categorical=True)
        return read_column(to_numpy_array(column), label, parse)
    dtype = column.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return read_column(column.dt.to_timestamp(), label)
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers.")
    if dtype.kind in "Mm":
        kind = ColumnKind.TIME if dtype.kind == "M" else ColumnKind.NUMBER
        return Column(to_microseconds(column), kind)
    if dtype.kind in "biuf":
        if dtype.kind in "iu" and not pd.isna(column).all():
            column = _remove_large_offset(column)
        if isinstance(column, np.ndarray):
            return Column(column.astype(float), ColumnKind.NUMBER)
        return Column(column.to_numpy(dtype=float, na_value=np.nan), ColumnKind.NUMBER)
    return _read_objects(column, label, parse, is_categorical_dtype(column))


def read_counted_values(
    values: np.ndarray, counts: np.ndarray, label: str, is_categorical: bool
) -> Column:
    """Return the objects in `values` as floats, as if each occurred `counts` times in a column."""
    return _read_objects(values, label, True, is_categorical, counts)


def convert_arrow(column: Any) -> Any:
    """Return an Arrow-backed series in a native pandas dtype, and any other column unchanged.

    Arrow has many types, and few of its kernels or of NumPy's conversions cover them all.
    """
    arrow = nw.dependencies.get_pyarrow()
    if isinstance(column, nw.Series) and column.implementation.is_pyarrow():
        array = column.to_native()
    elif isinstance(column.dtype, pd.ArrowDtype):
        array = arrow.array(column)
    else:
        return column
    if arrow.types.is_time64(array.type):  # datetime.time cannot hold nanoseconds
        array = array.cast(arrow.time64("us"), safe=False)
    elif arrow.types.is_string_view(array.type):
        array = array.cast(arrow.large_string())
    elif arrow.types.is_dictionary(array.type) and hasattr(array.type.value_type, "storage_type"):
        # Extension types, such as pandas' intervals, are only restored outside a dictionary.
        chunks = [
            chunk.dictionary.take(chunk.indices) for chunk in arrow.chunked_array(array).chunks
        ]
        return arrow.chunked_array(chunks, array.type.value_type).to_pandas().astype("category")
    return array.to_pandas(date_as_object=False, integer_object_nulls=True)


def is_categorical_dtype(column: Any) -> bool:
    """Return whether the dtype of `column` is a categorical, an enum or an Arrow dictionary."""
    if isinstance(column, nw.Series):
        return column.dtype in (nw.Categorical, nw.Enum)
    if isinstance(column.dtype, pd.ArrowDtype):
        return nw.dependencies.get_pyarrow().types.is_dictionary(column.dtype.pyarrow_dtype)
    return isinstance(column.dtype, pd.CategoricalDtype)


def to_positive_codes(levels: np.ndarray) -> np.ndarray:
    """Return the floats of a categorical column as integers from 1, with 0 for missing."""
    return np.nan_to_num(levels, nan=-1).astype(np.intp) + 1


def to_numpy_array(column: Any) -> np.ndarray:
    """Return the unparsed values of any column that `read_column` accepts."""
    column = convert_arrow(column)
    return column if isinstance(column, np.ndarray) else column.to_numpy()


def to_text(value: Any) -> str:
    """Return `value` as valid Unicode. The surrogates of undecodable bytes become escapes."""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return str(value).encode(errors="backslashreplace").decode()


def _remove_large_offset(integers: Any) -> Any:
    """Subtract the minimum if floats could not distinguish consecutive values otherwise."""
    minimum, maximum = int(integers.min()), int(integers.max())
    is_inexact = max(minimum, -maximum) > MAX_EXACT_INTEGER
    return integers - integers.min() if is_inexact else integers


def _read_objects(
    column: Any, label: str, parse: bool, is_categorical: bool, weights: np.ndarray | None = None
) -> Column:
    """Convert each distinct value once. Each item represents `weights` rows, or one."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"{label} holds values such as lists or dicts. Each argument must be a string, a "
            "number or a date: flatten or drop the column."
        ) from error
    distinct = np.asarray(distinct, dtype=object)
    counts = np.bincount(codes + 1, weights)[1:] if parse else None
    convert = _convert_levels if is_categorical else _convert_distinct_values
    values, kind = convert(distinct, label, counts)
    return Column(np.append(values, np.nan)[codes], kind)


# The functions below convert distinct values. They parse text only if `counts` is not None.


def _convert_levels(levels: np.ndarray, label: str, counts: np.ndarray | None) -> Column:
    """Convert the levels of a categorical dtype. They stay categorical unless they are dates."""
    if pd.api.types.infer_dtype(levels) in ("integer", "floating"):
        ranks = np.argsort(np.argsort(levels))  # numeric order: 2 before 10
        return Column(ranks.astype(float), ColumnKind.CATEGORY)
    converted = _convert_distinct_values(levels, "", counts)
    if converted.kind == ColumnKind.TIME and counts is not None:
        return converted
    return _convert_texts(levels, label, None)


def _convert_distinct_values(distinct: np.ndarray, label: str, counts: np.ndarray | None) -> Column:
    inferred_type = pd.api.types.infer_dtype(distinct)
    if inferred_type in ("boolean", "floating", "mixed-integer-float", "decimal", "empty"):
        return Column(distinct.astype(float), ColumnKind.NUMBER)
    if inferred_type == "integer":
        return Column(_remove_large_offset(distinct).astype(float), ColumnKind.NUMBER)
    if inferred_type in ("date", "datetime", "datetime64"):
        timestamps = [pd.Timestamp(value).to_datetime64() for value in distinct]  # in UTC
        return read_column(np.array(timestamps, dtype="M8[us]"), label)
    if inferred_type == "period":
        start_times = np.array([period.start_time for period in distinct])
        return _convert_distinct_values(start_times, label, counts)
    if inferred_type in ("timedelta", "timedelta64", "time"):
        durations = distinct.astype(str) if inferred_type == "time" else distinct
        return read_column(pd.Series(pd.to_timedelta(durations)), label)
    return _convert_texts(distinct, label, counts)


def _convert_texts(distinct: np.ndarray, label: str, counts: np.ndarray | None) -> Column:
    """Parse the values as text, or else encode them as levels. Blank text is missing."""
    texts = np.array([to_text(value).strip() for value in distinct], dtype=object)
    has_text, values = texts != "", np.full(len(distinct), np.nan)
    parsed = None if counts is None else parse_text(texts[has_text], counts[has_text], label)
    if parsed is None:
        values[has_text] = pd.factorize(texts[has_text], sort=True)[0]
        return Column(values, ColumnKind.CATEGORY)
    values[has_text] = parsed.values
    return Column(values, ColumnKind.TIME if parsed.are_dates else ColumnKind.NUMBER)
