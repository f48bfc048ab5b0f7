"""The real and shadow columns of a round, cleaned and encoded for an estimator."""

from typing import Any

import numpy as np
import pandas as pd

from ..._adapters import estimators
from ..._data.column import ColumnKind
from ..._data.table import Table
from ..._data.target import Output
from .storage import get_matrix_format

_PRIOR_WEIGHT = 5  # pseudo-rows with target zero, which shrink the mean of a level's first rows


class ModelMatrix:
    """A table that is cleaned once for a model, and builds its input in every round."""

    def __init__(self, table: Table, model: Any, standardise: bool) -> None:
        self._supports_categories = estimators.supports_categories(model)
        max_levels = estimators.get_adapter(model).max_levels if self._supports_categories else None
        self._level_codes = {}  # by column; a binary category needs no encoding
        for j in np.flatnonzero(table.kinds == ColumnKind.CATEGORY).tolist():
            if np.ptp(codes := table.encode_levels(j)) >= 2:
                self._level_codes[j] = (
                    codes if max_levels is None else np.minimum(codes, max_levels - 1)
                )
        self._format = get_matrix_format(table)
        self._matrix = self._format.clean_table(table, model, standardise)

    def build_with_shadows(
        self,
        active: np.ndarray,
        shadowed: np.ndarray,
        permutations: list[np.ndarray],
        output: Output,
        rng: np.random.Generator,
    ) -> tuple[Any, np.ndarray]:
        """Return the `active` columns followed by the shadows, and the indices of all of those.

        `permutations` holds one permutation for all shadows, or one for each.
        """
        X = self._format.stack_columns(self._matrix, active, shadowed, permutations)
        columns = np.concatenate([active, shadowed])
        categoricals = {}
        for k in np.flatnonzero(np.isin(columns, list(self._level_codes))).tolist():
            codes = self._level_codes[columns[k]]
            if k >= len(active):
                codes = codes[permutations[(k - len(active)) % len(permutations)]]
            if self._supports_categories:
                categoricals[k] = pd.Categorical.from_codes(codes, range(codes.max() + 1))
            else:
                X[:, k] = _compute_ordered_target_encoding(codes, _score_target(output, rng), rng)
        if categoricals:
            X = pd.DataFrame({k: categoricals.get(k, X[:, k]) for k in range(len(columns))})
            X = X.add_prefix("x")
        return X, np.arange(len(columns))

    def build_subset(self, columns: np.ndarray, output: Output, rng: np.random.Generator) -> Any:
        """Return those `columns`, without shadows."""
        identity = np.arange(self._matrix.shape[0])
        return self.build_with_shadows(columns, columns[:0], [identity], output, rng)[0]


def _score_target(output: Output, rng: np.random.Generator) -> np.ndarray:
    """Return standardised ranks of the target. Classes are ranked in a random order."""
    if output.is_classification:
        classes = output.classes
        ranks = rng.permutation(classes.max() + 1)[classes].astype(float)
    else:
        ranks = pd.Series(output.values).rank().to_numpy()
    return (ranks - ranks.mean()) / ranks.std()


def _compute_ordered_target_encoding(
    codes: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the shrunken mean target of the preceding rows of each level, in a random row order.

    A row's own target does not leak into its encoding, and shadows are encoded in the same way.
    """
    order = rng.permutation(len(codes))
    by_level = pd.Series(target[order]).groupby(codes[order])
    encoded = np.empty(len(codes))
    encoded[order] = (by_level.cumsum() - target[order]) / (by_level.cumcount() + _PRIOR_WEIGHT)
    return encoded - encoded.min()  # some models reject negative values
