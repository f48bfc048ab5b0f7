"""A key gives the groups, the time or the coordinates of the rows. It is declared or detected."""

from typing import NamedTuple

import numpy as np

from .._data.containers import get_column_names
from .._data.dataset import Dataset
from .._data.row_arguments import factorize_columns
from .._data.table import Table
from .design_effect import are_crossed
from .scores import Trend

ROW_ORDER = "row order"
ARGUMENTS = ("groups", "time", "coordinates")  # of `fit`, which declare a key


class Key(NamedTuple):
    values: np.ndarray  # codes, dense ranks or points; -1 or NaN where they are unknown
    source: str  # for the user
    columns: tuple[int, ...] = ()  # that are the key itself
    trend: Trend | None = None  # an ordinary effect, which is no evidence of dependent rows

    @classmethod
    def from_columns(cls, table: Table, columns: tuple[int, ...], values: np.ndarray) -> Key:
        names = get_column_names(table.labels, table.n_columns)
        return cls(values, ", ".join(str(names[j]) for j in columns), columns)

    def is_nested_in(self, other: Key | None) -> bool:
        """Return whether rows with one value of this key have one value of the `other` too."""
        n_values = factorize_columns(self.values).max()
        return other is not None and factorize_columns(self.values, other.values).max() == n_values


class Keys(NamedTuple):
    groups: Key | None = None
    time: Key | None = None
    coordinates: Key | None = None
    clusters: Key | None = None  # a second grouping: the schools of pupils, or the items of users

    @classmethod
    def from_arguments(cls, dataset: Dataset) -> Keys:
        keys = {}
        for name in ARGUMENTS:
            if (values := getattr(dataset, name)) is not None:
                key = Key.from_columns(dataset.table, (*dataset.key_columns.get(name, ()),), values)
                keys[name] = key._replace(source=key.source or f"{name}=")
        return cls(**keys)

    def add_series(self, dataset: Dataset) -> Keys:
        """Strata or locations with one row in each of several shared periods are a panel's
        groups."""
        locations = self.coordinates and self.coordinates._replace(
            columns=(), values=factorize_columns(*self.coordinates.values.T)
        )
        strata = None if dataset.strata is None else Key(dataset.strata, "strata=")
        for key in filter(None, [strata, locations]):
            if self.time and not self.groups and are_crossed(key.values, self.time.values):
                return self._replace(groups=key)
        return self

    def find_known_rows(self) -> slice | np.ndarray:
        """A row without a time or a location has unknown neighbours."""
        is_known = np.array(self.time is None or self.time.values >= 0)
        if self.coordinates:
            is_known = is_known & np.isfinite(self.coordinates.values[:, 0])
        return slice(None) if is_known.all() else np.flatnonzero(is_known)

    def take_known_rows(self, dataset: Dataset) -> Dataset:
        rows = self.find_known_rows()
        return dataset if isinstance(rows, slice) else dataset.take(rows)
