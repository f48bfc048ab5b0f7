"""Remap the parameters that refer to columns, for a matrix of real and shadow columns."""

from ast import literal_eval
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np


class ColumnMapping(NamedTuple):
    """Relates the columns of a round to the original ones, for which parameters were written."""

    original_names: Sequence[Hashable]
    original_indices: np.ndarray  # for each real or shadow column
    n_original_columns: int


type Remapper = Callable[[Any, ColumnMapping], Any]


def remap_selection(value: Any, mapping: ColumnMapping) -> list[int]:
    """Remap a list of names or indices, or a mask, to a list of indices."""
    if isinstance(value, str):  # LightGBM's syntax: "0,1" or "name:a,b"
        tokens = value.removeprefix("name:").split(",")
        value = tokens if value.startswith("name:") else [int(token) for token in tokens]
    items = list(value) if np.iterable(value) else [value]
    is_mask = len(items) > 0 and all(isinstance(item, bool | np.bool_) for item in items)
    selected = np.flatnonzero(items) if is_mask else [_find_index(item, mapping) for item in items]
    return np.flatnonzero(np.isin(mapping.original_indices, selected)).tolist()


def remap_values(value: Any, mapping: ColumnMapping, default: Any = 0) -> list[Any]:
    """Remap a list with an entry per column, or a dict with some, to a list with one per column."""
    if isinstance(value, str) and ":" in value:  # CatBoost's syntax: "a:1,b:-1"
        pairs = (pair.split(":") for pair in value.split(","))
        value = {key.strip(): literal_eval(entry) for key, entry in pairs}
    value = literal_eval(value) if isinstance(value, str) else value
    entries = (
        value.items() if isinstance(value, Mapping) else enumerate(np.atleast_1d(value).tolist())
    )
    by_index = {_find_index(key, mapping): entry for key, entry in entries}
    return [by_index.get(j, default) for j in mapping.original_indices.tolist()]


def remap_weights(value: Any, mapping: ColumnMapping) -> list[Any]:
    return remap_values(value, mapping, default=1)


def remap_column_sets(value: Any, mapping: ColumnMapping) -> list[list[int]]:
    """Remap a list of selections, such as interaction constraints. Empty sets are dropped."""
    selections = literal_eval(value) if isinstance(value, str) else value
    if len(selections) and np.isscalar(next(iter(selections))):  # LightGBM's single set: "[0,1]"
        selections = [selections]
    return [columns for selection in selections if (columns := remap_selection(selection, mapping))]


def remap_prefixed(value: Any, mapping: ColumnMapping) -> list[str]:
    """Remap CatBoost's list of "column:setting" strings."""
    entries = (entry.split(":", 1) for entry in ([value] if isinstance(value, str) else value))
    return [f"{j}:{setting}" for key, setting in entries for j in remap_selection([key], mapping)]


def reject_remapping(value: Any, mapping: ColumnMapping) -> NoReturn:
    raise ValueError("it is defined only for the original columns")


def _find_index(column: Any, mapping: ColumnMapping) -> int:
    """Return the original index of a `column` that is specified by name or index."""
    if isinstance(column, str) and column in mapping.original_names:
        return list(mapping.original_names).index(column)
    is_unknown_name = isinstance(column, str) and not column.isdigit()
    if is_unknown_name or not 0 <= int(column) < mapping.n_original_columns:
        raise ValueError(f"it refers to the column {column!r}, which is not in the model's input")
    return int(column)
