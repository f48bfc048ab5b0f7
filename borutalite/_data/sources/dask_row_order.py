"""Infer from the expression or task graph of a Dask collection how its rows are ordered."""

import re
from typing import Any, NamedTuple

from .source import is_instance_of

_NONDETERMINISTIC_TASK = re.compile("diskshuffle|p2p")  # these shuffles order rows by arrival
_SORT_EXPRESSIONS = ("SortValues", "SetIndex")
_SHUFFLE_EXPRESSIONS = ("DiskShuffle", "TaskShuffle", "SimpleShuffle", "P2PShuffle", "HashJoinP2P")


class RowOrder(NamedTuple):
    """How Dask changed the row order of a collection's input. None means unknown."""

    is_sorted_by_index: bool | None  # by `from_pandas`, which sorts by default
    is_reordered: bool | None  # by a sort, a shuffle or a join that shuffles


def get_row_order(collection: Any) -> RowOrder:
    """Return the row order of a Dask frame, series or array, or of any in-memory object."""
    if is_instance_of(collection, "dask.array", "Array"):
        is_from_memory = any(name.startswith("array-") for name in collection.dask.layers)
        return RowOrder(is_sorted_by_index=False if is_from_memory else None, is_reordered=None)
    if not is_dask_frame(collection):
        return RowOrder(is_sorted_by_index=False, is_reordered=None)
    if has_sort(collection):
        return RowOrder(is_sorted_by_index=None, is_reordered=True)

    has_shuffle = _contains_expression(collection.expr.lower_completely(), _SHUFFLE_EXPRESSIONS)
    leaf = collection.expr
    while dependencies := leaf.dependencies():
        leaf = dependencies[0]
    if type(leaf).__name__ == "FromPandas":
        is_sorted = leaf.sort and not leaf.operand("frame").index.is_monotonic_increasing
        return RowOrder(is_sorted_by_index=bool(is_sorted), is_reordered=has_shuffle)
    # A persisted frame has lost the expression that produced it.
    is_unknown = not has_shuffle and _contains_expression(leaf, ("FromGraph",))
    return RowOrder(is_sorted_by_index=None, is_reordered=None if is_unknown else has_shuffle)


def is_dask_frame(value: Any) -> bool:
    """Return whether `value` is a Dask frame or series."""
    return is_instance_of(value, "dask.dataframe", "DataFrame") or is_instance_of(
        value, "dask.dataframe", "Series"
    )


def has_sort(frame: Any) -> bool:
    return _contains_expression(frame.expr, _SORT_EXPRESSIONS)


def has_nondeterministic_tasks(collection: Any) -> bool:
    from dask.utils import key_split

    return any(_NONDETERMINISTIC_TASK.search(key_split(key)) for key in collection.__dask_graph__())


def is_partitionwise(frame: Any) -> bool:
    """Return whether each operation of `frame` reads data, or maps one partition to another."""
    base_names = ({base.__name__ for base in type(node).__mro__} for node in frame.expr.walk())
    return all(names & {"Blockwise", "IO"} for names in base_names)


def _contains_expression(expression: Any, class_names: tuple[str, ...]) -> bool:
    return any(type(node).__name__ in class_names for node in expression.walk())
