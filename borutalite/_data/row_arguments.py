"""Validate the per-row arguments of `fit`. Each holds either values or column names."""

import re
from collections.abc import Hashable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .column import ColumnKind, read_column, to_numpy_array
from .containers import format_labels, get_column_names, split_columns
from .storage.dense import ArrayStorage
from .table import Table, wrap_storage

LATITUDE = re.compile(r"(?i)latitude|(^|[^a-z])lat($|[^a-z])|(?-i:[a-z]Lat$)")
LONGITUDE = re.compile(r"(?i)longitude|(^|[^a-z])(lon|lng|long)($|[^a-z])|(?-i:[a-z]L(on|ng|ong)$)")
EASTING = re.compile(r"(?i)easting|^((utm|coord\w*|pos\w*)[._ ]?)?x([._ ]?(coord\w*|pos\w*|utm))?$")
NORTHING = re.compile(EASTING.pattern.replace("easting", "northing").replace("x", "y"))
_TEXT_SAMPLE_ROWS = 1024  # enough to recognise the format of a column
_MAX_NAMED_COLUMNS = 256  # more than any composite key or set of covariates has
_MIN_ROWS_PER_COVARIATE = 4  # with fewer, the covariates would fit any target


class RowArguments(NamedTuple):
    sample_weight: Any = None
    groups: Any = None
    strata: Any = None
    time: Any = None
    coordinates: Any = None
    covariates: Any = None


class _ArgumentColumn(NamedTuple):
    name: str
    values: np.ndarray
    texts: Any  # unparsed values of a categorical column, and otherwise None


def find_named_columns(argument: Any, name: str, table: Table) -> list[int]:
    """Return the indices of the columns that `argument` names, or [] if it holds values."""
    if isinstance(argument, str | Integral):
        argument = [argument]
    elif not isinstance(argument, list | tuple | pd.Index) or len(argument) == table.n_rows:
        return []
    is_too_long = len(argument) > min(table.n_columns, _MAX_NAMED_COLUMNS)
    if is_too_long or not all(isinstance(item, Hashable) for item in argument):
        return []  # values of the wrong length, which `split_columns` reports
    # An integer label takes precedence over the column index of the same value.
    names = get_column_names(table.labels, table.n_columns)
    index_by_name: dict[Hashable, int] = {j: j for j in range(table.n_columns)}
    index_by_name |= {label: j for j, label in enumerate(names)}
    if unknown_names := [item for item in argument if item not in index_by_name]:
        raise ValueError(
            f"{name} must hold a value for each of the {table.n_rows} rows, or name columns of X, "
            f"which has none called {format_labels(unknown_names)}."
        )
    return [index_by_name[item] for item in argument]


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return weights whose positive values have a mean of 1, or None if all are equal."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    columns = split_columns(sample_weight, "sample_weight", n_rows)
    weights, kind = read_column(columns[0], "sample_weight")
    is_valid = np.isfinite(weights) & (weights >= 0)
    if len(columns) > 1 or kind != ColumnKind.NUMBER or not is_valid.all():
        raise ValueError("sample_weight must hold one finite, non-negative number for each row.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; some weights must be positive.")
    if weights.min() == weights.max():
        return None
    weights = weights / weights.max()  # so that the mean cannot overflow
    return weights / weights[weights > 0].mean()


def read_group_codes(argument: Any, name: str, table: Table) -> np.ndarray | None:
    """Return a code for each row's label. Of several columns, each combination is one label."""
    if argument is None:
        return None
    columns = [table.read_unmasked_column(j) for j in find_named_columns(argument, name, table)]
    column_codes = []
    for column in columns or split_columns(argument, name, table.n_rows):
        codes = pd.factorize(to_numpy_array(column))[0]
        if codes.min() < 0:
            raise ValueError(f"{name} has a missing value in row {codes.argmin()}.")
        column_codes.append(codes)
    return factorize_columns(*column_codes)


def read_time(time: Any, table: Table) -> np.ndarray | None:
    """Return each row's dense rank in time. Several columns go from coarse to fine."""
    if time is None:
        return None
    columns = _read_argument_columns(time, "time", table)
    if not all(column.texts is None or _is_zero_padded(column.texts) for column in columns):
        raise ValueError("time must hold dates or numbers, but holds unordered labels.")
    _check_finite(columns, "time")
    ranks = rank_columns(*(column.values for column in columns))
    if not ranks.any():
        raise ValueError("time is the same for every row, so it defines no order.")
    return ranks


def read_coordinates(coordinates: Any, table: Table) -> np.ndarray | None:
    """Return planar points, or unit vectors if the columns are named latitude and longitude."""
    if coordinates is None:
        return None
    columns = _read_argument_columns(coordinates, "coordinates", table)
    if any(column.texts is not None for column in columns):
        raise ValueError("coordinates must hold numbers, but holds unordered labels.")
    _check_finite(columns, "coordinates")
    if len(columns) != 2:
        raise ValueError(f"coordinates must have two columns; got {len(columns)}.")
    for latitude, longitude in (columns, columns[::-1]):
        if LATITUDE.search(latitude.name) and LONGITUDE.search(longitude.name):
            if np.abs(latitude.values).max() > 90:
                raise ValueError(
                    f"coordinates: {latitude.name!r} is named as a latitude, but exceeds 90."
                )
            return to_unit_vectors(latitude.values, longitude.values)
    return np.column_stack([column.values for column in columns])


def read_covariates(covariates: Any, table: Table) -> Table | None:
    """Return the covariates as an in-memory table."""
    if covariates is None:
        return None
    if indices := find_named_columns(covariates, "covariates", table):
        values = np.column_stack([table.read_unmasked_column(j) for j in indices])
        kinds = table.kinds[indices]
    else:
        columns = [
            read_column(column, f"Column {getattr(column, 'name', j)!r} of covariates")
            for j, column in enumerate(split_columns(covariates, "covariates", table.n_rows))
        ]
        values = np.column_stack([column.values for column in columns])
        kinds = np.array([column.kind for column in columns])
    if _MIN_ROWS_PER_COVARIATE * len(kinds) > table.n_rows:
        raise ValueError(f"{table.n_rows} rows are too few to adjust for {len(kinds)} covariates.")
    return wrap_storage(ArrayStorage(values), kinds)


def to_unit_vectors(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Return (rows, 3) points whose distances are monotonic in the great-circle distances."""
    latitude, longitude = np.radians(latitude), np.radians(longitude)
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )


def factorize_columns(*columns: np.ndarray) -> np.ndarray:
    """Return a code 0, 1, ... for each row's combination of values, by first appearance."""
    return _encode_combinations(columns, sort=False)


def rank_columns(*columns: np.ndarray) -> np.ndarray:
    """Return the dense rank 0, 1, ... of each row in the lexicographic order of the `columns`."""
    return _encode_combinations(columns, sort=True)


def _encode_combinations(columns: tuple[np.ndarray, ...], sort: bool) -> np.ndarray:
    combined_codes, *remaining_codes = (
        pd.factorize(column, sort=sort, use_na_sentinel=False)[0] for column in columns
    )
    for codes in remaining_codes:
        combined_codes = pd.factorize(combined_codes * len(codes) + codes, sort=sort)[0]
    return combined_codes


def _read_argument_columns(argument: Any, name: str, table: Table) -> list[_ArgumentColumn]:
    """Return the columns that `argument` names or holds, as floats."""
    columns = []
    if indices := find_named_columns(argument, name, table):
        names = get_column_names(table.labels, table.n_columns)
        rows = table.sample_rows(_TEXT_SAMPLE_ROWS)
        for j in indices:
            is_categorical = table.kinds[j] == ColumnKind.CATEGORY
            texts = table.get_original_values(rows, j) if is_categorical else None
            columns.append(_ArgumentColumn(str(names[j]), table.read_unmasked_column(j), texts))
        return columns
    for column in split_columns(argument, name, table.n_rows):
        values, kind = read_column(column, name)
        array = to_numpy_array(column) if kind == ColumnKind.CATEGORY else None
        columns.append(_ArgumentColumn(str(getattr(column, "name", "")), values, array))
    return columns


def _check_finite(columns: list[_ArgumentColumn], name: str) -> None:
    for column in columns:
        if not (is_finite := np.isfinite(column.values)).all():
            raise ValueError(f"{name} has a missing or infinite value in row {is_finite.argmin()}.")


def _is_zero_padded(labels: Any) -> bool:
    """Return whether `labels` are digits of one width, as "01" to "12", which sort as numbers."""
    distinct = pd.Series(labels, dtype=object).dropna().drop_duplicates().astype(str)
    return bool(distinct.str.isdigit().all() and distinct.str.len().nunique() == 1)
