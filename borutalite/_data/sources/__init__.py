"""Recognise lazy tables, and open them as a `Source`."""

from typing import Any

from .dask_row_order import is_dask_frame
from .dask_sources import DaskArray, DaskFrame
from .source import Source, is_instance_of
from .streams import ArrowDataset, PolarsQuery

# The module and class name of each lazy type, and the source that reads it.
_SOURCE_TYPES: list[tuple[str, str, type[Source]]] = [
    ("dask.dataframe", "DataFrame", DaskFrame),
    ("dask.array", "Array", DaskArray),
    ("polars", "LazyFrame", PolarsQuery),
    ("pyarrow.dataset", "Dataset", ArrowDataset),
]


def is_lazy(X: Any) -> bool:
    return any(
        is_instance_of(X, module_name, class_name) for module_name, class_name, _ in _SOURCE_TYPES
    )


def open_source(X: Any, verbose: bool = False) -> Source | None:
    """Return a source that reads `X`, or None if `X` is not a lazy table."""
    for module_name, class_name, source_type in _SOURCE_TYPES:
        if is_instance_of(X, module_name, class_name):
            return source_type(X, verbose)
    return None


def compute_argument(argument: Any, keep_index: bool) -> Any:
    """Return a lazy `argument` in memory, and any other unchanged.

    A Dask index is dropped unless `keep_index`, because it can take more memory than the values.
    """
    if is_instance_of(argument, "dask.array", "Array") or (keep_index and is_dask_frame(argument)):
        return argument.compute()
    if is_instance_of(argument, "dask.dataframe", "Series"):
        argument = argument.to_frame()
    source = open_source(argument)
    return source.fetch(list(range(source.n_columns))) if source else argument
