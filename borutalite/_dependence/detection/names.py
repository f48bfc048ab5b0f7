"""Propose a time or coordinates from the types and names of columns."""

from collections.abc import Iterator

import numpy as np

from ..._data.column import ColumnKind
from ..._data.identifiers import TIME_NAMES
from ..._data.row_arguments import (
    EASTING,
    LATITUDE,
    LONGITUDE,
    NORTHING,
    rank_columns,
    to_unit_vectors,
)
from ..._data.table import Table
from ..keys import Key
from ..scores import Trend

MAX_CANDIDATES = 8  # columns that are tried as a key of one kind
_DATE_SUFFIXES = ("date", "timestamp", "period", "_year", " year")  # of numbers such as 20240131
_RESOLUTIONS = {name: k for k, names in enumerate(TIME_NAMES) for name in names}
_MIN_YEAR = 1000  # a smaller number under the name of a date may be a duration or an age


def propose_dates(table: Table, counters: list[int]) -> Iterator[Key]:
    """Yield the dates of the index or of a column, the columns named like parts of a date, and the
    `counters`. A smooth effect of a number that may not be a time is an ordinary effect."""
    if table.dates is not None:
        yield Key(rank_known(table.dates), "the index")
    names = {j: name.strip().lower() for j, name in _get_numeric_names(table).items()}
    resolutions = {j: _RESOLUTIONS[name] for j, name in names.items() if name in _RESOLUTIONS}
    parts = sorted(resolutions, key=resolutions.__getitem__)
    time_of_day = [j for j in parts if resolutions[j] > _RESOLUTIONS["date"]]
    dates = np.flatnonzero(table.kinds == ColumnKind.TIME).tolist()
    dates += [j for j, name in names.items() if name.endswith(_DATE_SUFFIXES) and j not in parts]
    named = [*((j, *time_of_day) for j in dates[:MAX_CANDIDATES]), (*parts,)]
    for columns in filter(None, dict.fromkeys([*named, *zip(counters[:MAX_CANDIDATES])])):
        values = [table.read_unmasked_column(j) for j in columns]
        key = Key.from_columns(table, columns, rank_known(*values))
        is_year = columns in named and columns[0] not in time_of_day
        if table.kinds[columns[0]] == ColumnKind.TIME or (
            is_year and not np.any(values[0] < _MIN_YEAR)
        ):
            yield key
        else:
            yield key._replace(trend=Trend.along(key.values, key.values.max() + 1))


def propose_coordinates(table: Table) -> Iterator[Key]:
    """Yield the pairs of columns that are named like geographic or projected coordinates."""
    names = _get_numeric_names(table)
    for patterns in (LATITUDE, LONGITUDE), (EASTING, NORTHING):
        columns = tuple(next((j for j in names if one.search(names[j])), -1) for one in patterns)
        if min(columns) < 0:
            continue
        points = np.column_stack([table.read_unmasked_column(j) for j in columns])
        limits = [90, 360] if patterns[0] is LATITUDE else np.finfo(np.float32).max
        points[~(np.abs(points) <= limits).all(axis=1)] = np.nan
        if patterns[0] is LATITUDE:
            yield Key.from_columns(table, columns, to_unit_vectors(*points.T))
        else:  # x and y may be any two measurements
            trend = Trend.along(points.sum(axis=1), table.n_rows)
            yield Key.from_columns(table, columns, points)._replace(trend=trend)


def rank_known(*columns: np.ndarray) -> np.ndarray:
    """Return the values of a time key."""
    return np.where(np.isfinite(columns[0]), rank_columns(*columns), -1)


def _get_numeric_names(table: Table) -> dict[int, str]:
    is_numeric = (table.kinds == ColumnKind.NUMBER).tolist()
    return {j: str(label) for j, label in enumerate(table.labels or []) if is_numeric[j]}
