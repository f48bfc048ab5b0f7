"""Replicate the rows of a null model that has few, such as the means of thirty subjects.

An estimator's minimum leaf size, neighbours and inner folds were chosen for the user's table.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._dependence.null_model import NullModel
from ..._dependence.permutation import Permutation

_MIN_ROWS = 200  # ten leaves of the default size of gradient boosting libraries


def replicate_rows(null_model: NullModel, n_input_rows: int) -> NullModel:
    """The copies of a row form a group, so they are held out and permuted together."""
    dataset = null_model.dataset
    n_rows = dataset.table.n_rows
    if (n_copies := min(n_input_rows, _MIN_ROWS) // n_rows) < 2:
        return null_model
    rows = np.repeat(np.arange(n_rows), n_copies)
    dataset = dataset.take(rows)
    dataset = replace(dataset, groups=rows) if dataset.groups is None else dataset
    return replace(
        null_model, dataset=dataset, permutation=_Replicated(null_model.permutation, rows)
    )


@dataclass(frozen=True)
class _Replicated:
    permutation: Permutation
    rows: np.ndarray

    @property
    def order(self) -> np.ndarray:
        return np.arange(len(self.rows))

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self.rows, self.permutation(rng))[self.rows]
