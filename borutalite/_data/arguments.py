"""Load `X` and resolve the other arguments of a fit to in-memory values.

`y` and each row argument take one of three forms:

- column names, which refer to `X`;
- a polars expression, which is evaluated on `X`;
- values, in memory or lazy, which are paired with the rows of `X` by position.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .containers import (
    check_unique_labels,
    count_stored_values,
    format_labels,
    get_column_labels,
    take_columns,
    to_container,
    to_pandas_frame,
)
from .expressions import evaluate_expression, find_input_columns, is_expression
from .limits import check_argument_size, check_size
from .pairing import align_rows, check_row_order
from .partitioned.scan import is_small_table, scan_source
from .row_arguments import RowArguments
from .sources import Source, compute_argument, open_source
from .sources.dask_row_order import is_dask_frame
from .stored_index import find_stored_index
from .table import Table, read_index, read_table

_NON_FEATURE_ARGUMENTS = ("y", "sample_weight")  # a column that holds one of these is not a feature


class ReadOptions(NamedTuple):
    """The options for reading a lazy table."""

    verbose: bool = False
    in_memory_requirement: str = ""  # names the parameter or function that needs X in memory


class ResolvedArguments(NamedTuple):
    table: Table
    y: Any
    row_arguments: RowArguments
    excluded_labels: list[Hashable]  # the columns that held y, the weights or a stored index


class _Schema(NamedTuple):
    n_rows: int
    n_columns: int
    labels: list[Hashable]  # empty for an array
    is_remote: bool


class _ColumnRoles(NamedTuple):
    """The role of each column of `X`.

    An extracted column is returned in its original dtype. It may also be a feature.
    """

    feature_indices: np.ndarray
    extracted_indices: np.ndarray
    excluded_labels: list[Hashable]
    # Indices into the extracted columns:
    argument_inputs: dict[str, np.ndarray]  # for each argument that is computed from them
    index_levels: np.ndarray  # for a stored pandas index


class _LoadedData(NamedTuple):
    table: Table
    extracted_frame: Any
    row_index: pd.Index | None  # of a pandas or Dask frame, to compare with an argument's index
    value_arguments: dict[str, Any]  # in memory


def read_arguments(
    X: Any, y: Any, row_arguments: RowArguments, options: ReadOptions
) -> ResolvedArguments:
    """Return the features as a table, and `y` and the row arguments in memory.

    Column names in a row argument other than `sample_weight` are returned unchanged, because those
    columns remain in the table.
    """
    source = open_source(X, options.verbose)
    X = X if source else to_container(X)
    schema = _read_lazy_schema(source) if source else _read_schema(X)

    arguments = {"y": y, **row_arguments._asdict()}
    references = {
        name: _find_referenced_columns(argument, name, X, schema.labels)
        for name, argument in arguments.items()
    }
    value_arguments = {
        name: argument
        for name, argument in arguments.items()
        if not references[name] and _holds_row_values(argument, schema.n_rows)
    }
    for name, argument in value_arguments.items():
        check_argument_size(argument, name, schema.n_rows, schema.is_remote)

    roles = _assign_column_roles(X, schema, arguments, references)
    if source:
        loaded = _load_lazy(source, roles, value_arguments, options)
    else:
        loaded = _load_in_memory(X, roles, value_arguments)

    for name, values in loaded.value_arguments.items():
        arguments[name] = align_rows(X, loaded.row_index, arguments[name], values, name)
    for name, indices in roles.argument_inputs.items():
        argument, inputs = arguments[name], take_columns(loaded.extracted_frame, indices)
        arguments[name] = (
            evaluate_expression(argument, inputs, X) if is_expression(argument) else inputs
        )
    table = _attach_stored_index(loaded, roles.index_levels)
    y = arguments.pop("y")
    return ResolvedArguments(table, y, RowArguments(**arguments), roles.excluded_labels)


def _read_schema(X: Any) -> _Schema:
    n_rows, n_columns = X.shape
    check_size(n_rows, n_columns, count_stored_values(X))
    return _Schema(n_rows, n_columns, get_column_labels(X) or [], is_remote=False)


def _read_lazy_schema(source: Source) -> _Schema:
    check_size(1, source.n_columns)  # first, because counting the rows may read the table
    check_size(source.n_rows, source.n_columns, is_remote=source.is_remote)
    labels = source.labels or []
    check_unique_labels(labels)
    return _Schema(source.n_rows, source.n_columns, labels, source.is_remote)


def _find_referenced_columns(
    argument: Any, name: str, X: Any, labels: list[Hashable]
) -> list[Hashable]:
    """Return the columns that `argument` names or is computed from, or [] if it holds values."""
    if is_expression(argument):
        return find_input_columns(argument, name, X)
    if isinstance(argument, str):
        if name in _NON_FEATURE_ARGUMENTS and argument not in labels:
            raise ValueError(
                f"{name} names a column that X does not have: {format_labels([argument])}."
            )
        return [argument]
    return list(argument) if _is_column_name_list(argument, labels) else []


def _is_column_name_list(argument: Any, labels: list[Hashable]) -> bool:
    if not isinstance(argument, list | tuple | pd.Index) or len(argument) >= len(labels):
        return False
    if not all(isinstance(item, str) for item in argument):
        return False
    # Class labels may equal column names, but they repeat.
    return len(set(argument) & set(labels)) == len(argument)


def _holds_row_values(argument: Any, n_rows: int) -> bool:
    """Return False for None, a scalar, an expression, and a short list of column indices."""
    if argument is None or np.isscalar(argument) or is_expression(argument):
        return False
    return not isinstance(argument, list | tuple | pd.Index) or len(argument) >= n_rows


def _assign_column_roles(
    X: Any, schema: _Schema, arguments: dict[str, Any], references: dict[str, list[Hashable]]
) -> _ColumnRoles:
    """Decide which columns are features, given the `references` of each argument to columns."""
    input_labels = {}
    for name, labels in references.items():
        if is_expression(arguments[name]):
            input_labels[name] = labels or schema.labels[:1]  # one column provides the row count
        elif labels and name in _NON_FEATURE_ARGUMENTS:
            input_labels[name] = labels

    referenced_labels = set(chain(*references.values()))
    index_labels = [
        label for label in find_stored_index(X, schema.labels) if label not in referenced_labels
    ]
    excluded_labels = _merge_labels(references["y"], references["sample_weight"], index_labels)
    extracted_labels = _merge_labels(*input_labels.values(), index_labels)

    excluded_indices = _find_indices(excluded_labels, schema.labels)
    feature_indices = np.delete(np.arange(schema.n_columns), excluded_indices)
    if not len(feature_indices):
        raise ValueError("X is empty: it has no columns to select from.")
    return _ColumnRoles(
        feature_indices=feature_indices,
        extracted_indices=_find_indices(extracted_labels, schema.labels),
        excluded_labels=excluded_labels,
        argument_inputs={
            name: _find_indices(labels, extracted_labels) for name, labels in input_labels.items()
        },
        index_levels=_find_indices(index_labels, extracted_labels),
    )


def _merge_labels(*label_lists: Iterable[Hashable]) -> list[Hashable]:
    """Return the distinct labels in order of first appearance."""
    return list(dict.fromkeys(chain(*label_lists)))


def _find_indices(labels: list[Hashable], all_labels: list[Hashable]) -> np.ndarray:
    index_by_label = {label: j for j, label in enumerate(all_labels)}
    return np.array([index_by_label[label] for label in labels], dtype=np.intp)


def _load_in_memory(X: Any, roles: _ColumnRoles, value_arguments: dict[str, Any]) -> _LoadedData:
    row_index = X.index if isinstance(X, pd.DataFrame) else None
    all_are_features = len(roles.feature_indices) == X.shape[1]
    return _LoadedData(
        read_table(X if all_are_features else take_columns(X, roles.feature_indices)),
        take_columns(X, roles.extracted_indices) if len(roles.extracted_indices) else None,
        row_index,
        _compute_arguments(value_arguments, keep_index=row_index is not None),
    )


def _load_lazy(
    source: Source, roles: _ColumnRoles, value_arguments: dict[str, Any], options: ReadOptions
) -> _LoadedData:
    """Collect a small lazy table, or scan a large one.

    The extracted columns are read in the same pass as the features, so their rows match. A value
    argument from a separate query matches only if the row order is reproducible.
    """
    if is_small_table(source.n_rows, len(roles.feature_indices)):
        joint_names = [
            name for name, argument in value_arguments.items() if source.can_collect_with(argument)
        ]
        X, *joint_values = source.collect([value_arguments[name] for name in joint_names])
        collected = dict(zip(joint_names, joint_values, strict=True))
        loaded = _load_in_memory(X, roles, value_arguments | collected)
    elif options.in_memory_requirement:
        raise ValueError(
            f"{options.in_memory_requirement} needs all rows in memory, and X is a lazy table of "
            f"{source.n_rows:,} rows. Collect it first, or select with the built-in forest."
        )
    else:
        joint_names = []
        loaded = _load_partitioned(source, roles, value_arguments)
    if separate_names := [name for name in value_arguments if name not in joint_names]:
        check_row_order(source, loaded.table, roles.feature_indices, separate_names[0])
    return loaded


def _load_partitioned(
    source: Source, roles: _ColumnRoles, value_arguments: dict[str, Any]
) -> _LoadedData:
    table, extracted_frame = scan_source(
        source, roles.feature_indices.tolist(), roles.extracted_indices.tolist()
    )
    # The index is expensive, and only needed for comparison with that of a pandas argument.
    needs_index = is_dask_frame(source.X) and any(
        isinstance(argument, pd.Series | pd.DataFrame) for argument in value_arguments.values()
    )
    row_index = source.X.index.compute() if needs_index else None
    computed_arguments = _compute_arguments(value_arguments, keep_index=False)
    return _LoadedData(table, extracted_frame, row_index, computed_arguments)


def _compute_arguments(arguments: dict[str, Any], keep_index: bool) -> dict[str, Any]:
    return {name: compute_argument(argument, keep_index) for name, argument in arguments.items()}


def _attach_stored_index(loaded: _LoadedData, index_levels: np.ndarray) -> Table:
    """Return the table with the dates of a stored pandas index, unless it has dates already."""
    if not len(index_levels) or loaded.table.dates is not None:
        return loaded.table
    levels = to_pandas_frame(take_columns(loaded.extracted_frame, index_levels))
    dates, index_codes = read_index(levels.set_index(list(levels.columns)))
    return replace(loaded.table, dates=dates, index_codes=index_codes)
