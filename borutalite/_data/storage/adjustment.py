"""Subtract a linear fit from columns, a tile at a time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .base import Indexer


@dataclass(frozen=True)
class LinearAdjustment:
    """Subtracts `basis @ coefficients`, such as the mean of each group."""

    basis: Any  # (rows, terms), dense or CSR
    coefficients: np.ndarray  # (terms, columns); zero for a column that stays unchanged

    @property
    def column_mask(self) -> np.ndarray:
        return self.coefficients.any(axis=0)

    def apply(self, tile: np.ndarray, rows: Indexer, columns: Indexer) -> np.ndarray:
        return (tile - self.basis[rows] @ self.coefficients[:, columns]).astype(tile.dtype)

    def take(self, rows: Indexer) -> Self:
        basis = self.basis[rows]
        if not sparse.issparse(basis):
            return replace(self, basis=basis)
        terms = np.unique(basis.indices)  # a partition needs the means of its own groups only
        return type(self)(basis[:, terms], self.coefficients[terms])
