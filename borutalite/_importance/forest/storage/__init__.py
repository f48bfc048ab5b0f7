"""The `BinnedTable` protocol, and its implementation for each storage of the input."""

from ...._data.partitioned.storage import PartitionedStorage
from ...._dependence.null_model import NullModel
from ..targets import Target
from .base import BinnedTable
from .dense import bin_dense_table
from .partitioned import bin_partitioned_table
from .sparse import bin_sparse_table


def bin_table(null_model: NullModel, targets: list[Target], n_threads: int = 1) -> BinnedTable:
    """Bin the table of `null_model`. A sparse one is binned densely if that is affordable."""
    table, permutation = null_model.dataset.table, null_model.permutation
    if isinstance(table.storage, PartitionedStorage):
        return bin_partitioned_table(null_model, table.storage, targets, n_threads)
    if len(table.list_dense_columns()) < table.n_columns:
        return bin_sparse_table(table, permutation)
    return bin_dense_table(table, permutation, n_threads)
