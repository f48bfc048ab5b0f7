"""The dense and sparse formats of an estimator's input matrix."""

from typing import Any

from ...._data.storage.sparse import SparseStorage
from ...._data.table import Table
from .base import MatrixFormat
from .dense import DenseFormat
from .sparse import SparseFormat


def get_matrix_format(table: Table) -> MatrixFormat:
    return SparseFormat() if isinstance(table.storage, SparseStorage) else DenseFormat()


def to_float32_matrix(table: Table) -> Any:
    """Return a cleaned float32 array or CSC matrix for LightGBM, with categories as codes.

    Trees use only the order of the values, which cleaning protects from rounding.
    """
    return get_matrix_format(table).to_float32(table)
