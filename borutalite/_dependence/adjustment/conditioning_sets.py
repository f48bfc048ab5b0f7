"""The earlier rows that predict a row in prewhitening: the latest in time, or the nearest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ..._data.storage.base import Indexer, split_indices

# A row is regressed on the means of so many earlier rows. Together they approximate any slowly
# decaying autocorrelation, as in a heterogeneous autoregressive model.
_WINDOWS = (1, 2, 3, 6, 16, 64, 2**31)
_RANGE = 0.2  # of the extent of the locations; the regression makes up for another
_NUGGETS = (0.3, 1e-3, 1e-3)  # of a noisy, a rough and a smooth field
_N_NEIGHBOURS = 16  # in space; those beyond are screened by them


@dataclass(frozen=True)
class EarlierRows:
    """The rows before each one in `time` that have the same one of the `labels`."""

    time: np.ndarray
    labels: np.ndarray

    is_spatial = False

    def take(self, rows: Indexer) -> Self:
        return type(self)(self.time[rows], self.labels[rows])

    @cached_property
    def order(self) -> np.ndarray:
        return np.lexsort((self.time, self.labels))

    @cached_property
    def counts(self) -> np.ndarray:
        """The size of each conditioning set, along `order`."""
        labels = self.labels[self.order]
        return np.arange(len(labels)) - np.searchsorted(labels, labels)

    @property
    def variance_order(self) -> np.ndarray:
        """An order of the rows in which the variance of the innovations changes slowly."""
        return self.order

    def generate_regressors(self, series: np.ndarray, indices: Indexer) -> Iterator[np.ndarray]:
        """Yield the regressors of those `indices` of the `series`, which follow `order`."""
        sums = np.cumulative_sum(series, axis=1, include_initial=True)
        stops, counts = np.arange(len(self.order))[indices], self.counts[indices]
        totals = sums.take(stops, axis=1)
        for window in _WINDOWS[: np.searchsorted(_WINDOWS, self.counts.max()) + 1]:
            lengths = np.minimum(counts, np.intp(window))
            yield (totals - sums.take(stops - lengths, axis=1)) / np.maximum(lengths, 1)
        yield np.broadcast_to(self.time[self.order[stops]] / len(self.time), totals.shape)


@dataclass(frozen=True)
class NearestRows:
    """The nearest rows that come earlier in a random order, as in Vecchia's approximation."""

    coordinates: np.ndarray
    priorities: np.ndarray

    is_spatial = True

    def take(self, rows: Indexer) -> Self:
        return replace(self, coordinates=self.coordinates[rows], priorities=self.priorities[rows])

    @cached_property
    def order(self) -> np.ndarray:
        return np.argsort(self.priorities)

    @property
    def counts(self) -> np.ndarray:
        return np.arange(len(self.order))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(rows, neighbours) indices along `order`, nearest first, and repeated if too few."""
        points, stop = self.coordinates[self.order], len(self.order)
        neighbours = np.zeros((stop, _N_NEIGHBOURS), np.intp)
        while stop > 1:  # for the later half of the points, most of all those are earlier
            indices = np.arange(stop // 2, stop)
            found = KDTree(points[:stop]).query(points[indices], min(stop, 2 * _N_NEIGHBOURS))[1]
            is_earlier = found < indices[:, None]
            ranks = np.arange(_N_NEIGHBOURS) % np.maximum(is_earlier.sum(axis=1, keepdims=True), 1)
            ranks = np.take_along_axis(np.argsort(~is_earlier, axis=1, kind="stable"), ranks, 1)
            neighbours[indices], stop = np.take_along_axis(found, ranks, 1), stop // 2
        return neighbours

    @property
    def variance_order(self) -> np.ndarray:
        points = self.coordinates[self.order]
        distances = np.linalg.norm(points - points[self.neighbours[:, 0]], axis=1)
        return self.order[np.argsort(distances, kind="stable")]

    def generate_regressors(self, series: np.ndarray, indices: Indexer) -> Iterator[np.ndarray]:
        values = series.take(self.neighbours[indices], axis=1)
        for weights in self._kriging_weights:
            yield np.einsum("srn,rn->sr", values, weights[indices])

    @cached_property
    def _kriging_weights(self) -> np.ndarray:
        """(kernels, rows, neighbours). Unlike a plain mean, kriging allows for a slope when the
        neighbours lie to one side. The error would be the same in every column."""
        points = self.coordinates[self.order] / (
            np.ptp(self.coordinates, axis=0).max() * _RANGE or 1
        )
        weights = []
        for rows in split_indices(np.arange(len(points)), _N_NEIGHBOURS**2):
            local = points[np.column_stack([rows, self.neighbours[rows]])] - points[rows, None]
            squares = np.sum(local**2, axis=2)
            squares = squares[:, :, None] + squares[:, None] - 2 * local @ local.transpose(0, 2, 1)
            distances = np.sqrt(np.abs(squares))
            exponential = np.exp(-distances)
            kernels = [exponential, exponential, (1 + distances) * exponential]  # Matérn 1/2, 3/2
            nuggets = np.multiply.outer(_NUGGETS, np.eye(_N_NEIGHBOURS + 1))
            systems = np.array(kernels) + nuggets[:, None]
            weights.append(np.linalg.solve(systems[..., 1:, 1:], systems[..., 1:, :1])[..., 0])
        return np.concatenate(weights, axis=1, dtype=np.float32)


type ConditioningSet = EarlierRows | NearestRows
