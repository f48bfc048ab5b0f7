"""Permutations of the rows, within strata. The shadow of a column `x` is `x[permutation]`."""

from typing import Protocol

import numpy as np

from .._data.dataset import Dataset
from .scores import MIN_UNITS


class Permutation(Protocol):
    @property
    def order(self) -> np.ndarray:
        """The rows, with those that it keeps together next to each other."""

    def __call__(self, rng: np.random.Generator) -> np.ndarray: ...


class RowPermutation:
    """A uniform permutation, for exchangeable rows."""

    def __init__(self, dataset: Dataset) -> None:
        self._n_rows = dataset.table.n_rows
        strata = dataset.strata  # in the smallest dtype, which NumPy sorts by radix
        self._strata = None if strata is None else strata.astype(np.min_scalar_type(strata.max()))
        self._order = None if strata is None else np.argsort(strata, kind="stable")

    @property
    def order(self) -> np.ndarray:
        return np.arange(self._n_rows) if self._order is None else self._order

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        shuffled = rng.permutation(self._n_rows)
        if self._strata is None:
            return shuffled
        permutation = np.empty_like(shuffled)
        permutation[self._order] = shuffled[np.argsort(self._strata[shuffled], kind="stable")]
        return permutation


class BlockPermutation:
    """A circular block permutation along `time`, which keeps a column's autocorrelation.

    Long blocks cost no power, so each stratum has only as many as a test needs.
    """

    def __init__(self, dataset: Dataset) -> None:
        time = np.asarray(dataset.time)
        strata = np.zeros_like(time) if dataset.strata is None else dataset.strata
        self.order = np.lexsort((time, strata))
        self._strata, self._sizes = strata[self.order], np.bincount(strata)
        self._starts = (np.cumsum(self._sizes) - self._sizes)[self._strata]
        self._positions = np.arange(len(time)) - self._starts

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        strata, sizes = self._strata, self._sizes[self._strata]
        block_ranks = rng.random((len(self._sizes), MIN_UNITS)).argsort(axis=1)
        keys = strata * MIN_UNITS + block_ranks[strata, self._positions * MIN_UNITS // sizes]
        shifted = (
            self._positions[np.argsort(keys, kind="stable")] + rng.integers(self._sizes)[strata]
        )
        permutation = np.empty_like(self.order)
        permutation[self.order] = self.order[self._starts + shifted % sizes]
        return permutation
