"""The real and shadow columns of a round, for an estimator that needs the original table.

Its input is the table, concatenated with permuted copies of the whole table. Its transformers are
fitted to each copy separately, so a shadow is preprocessed in the same way as its column.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..._data.containers import concatenate_columns, take_columns, take_rows
from ..._data.table import Table
from ..._data.target import Output
from ..._dependence.null_model import NullModel
from .storage import get_matrix_format


class RawInput:
    """The original table, restricted to the rows of a null model and with its adjustments."""

    def __init__(self, null_model: NullModel, input_table: Table) -> None:
        self._input_columns = null_model.columns
        self._X = get_matrix_format(input_table).build_raw_input(null_model, input_table)

    def build_with_shadows(
        self,
        active: np.ndarray,
        shadowed: np.ndarray,
        permutations: list[np.ndarray],
        output: Output,
        rng: np.random.Generator,
    ) -> tuple[Any, np.ndarray]:
        """Return the concatenated copies, and the indices of the `active` columns and the shadows.

        The signature is that of `ModelMatrix`, which needs `output` and `rng` to encode categories.
        """
        X, n_columns = self._X, self._X.shape[1]
        shadowed = self._input_columns[shadowed]
        # A column with several shadows has each in another copy.
        copy_indices = 1 + pd.Series(shadowed).groupby(shadowed).cumcount().to_numpy()
        copies = [X]
        for copy_index in range(1, copy_indices.max() + 1):
            if len(permutations) == 1:
                copies.append(take_rows(X, permutations[0]))
                continue
            permutation_by_column = {
                shadowed[k]: permutations[k] for k in np.flatnonzero(copy_indices == copy_index)
            }
            permuted_columns = [
                take_rows(
                    take_columns(X, np.array([j])), permutation_by_column.get(j, permutations[0])
                )
                for j in range(n_columns)
            ]
            copies.append(concatenate_columns(permuted_columns))
        scored_columns = np.append(self._input_columns[active], copy_indices * n_columns + shadowed)
        return concatenate_columns(copies), scored_columns

    def build_subset(self, columns: np.ndarray) -> Any:
        """Return the table with all but those `columns` constant, so that no step can use them."""
        X, excluded = self._X, np.setdiff1d(np.arange(self._X.shape[1]), columns)
        constants = take_rows(take_columns(X, excluded), np.zeros(X.shape[0], int))
        reordered = concatenate_columns([take_columns(X, columns), constants])
        return take_columns(reordered, np.argsort(np.append(columns, excluded)))
