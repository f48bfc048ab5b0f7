"""The protocol of a matrix format."""

from typing import Any, Protocol

import numpy as np

from ...._data.table import Table
from ...._dependence.null_model import NullModel


class MatrixFormat(Protocol):
    """The operations on an estimator's input that differ between dense and sparse tables."""

    def clean_table(self, table: Table, model: Any, standardise: bool) -> Any:
        """Return the `table` as a matrix of values that the `model` accepts."""

    def stack_columns(
        self, matrix: Any, active: np.ndarray, shadowed: np.ndarray, permutations: list[np.ndarray]
    ) -> Any:
        """Return the `active` columns of a cleaned `matrix`, then the `shadowed` ones, permuted.

        `permutations` holds one permutation for all shadows, or one for each.
        """

    def build_raw_input(self, null_model: NullModel, input_table: Table) -> Any:
        """Return all input columns in their original types, for the rows of the `null_model`."""

    def to_float32(self, table: Table) -> Any:
        """See `to_float32_matrix`."""
