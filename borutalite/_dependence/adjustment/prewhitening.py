"""Prewhitening: replace each series by its innovations, which earlier rows do not predict.

The innovations of independent series are uncorrelated, however slow the series are. The test is
valid if either the target or the column is prewhitened well, so a storage may adjust only some
columns, or each partition alone.
"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.constants import golden
from scipy.ndimage import uniform_filter1d

from ..._data.row_arguments import factorize_columns
from ..._data.storage.base import ALL, Indexer
from ..._data.target import Output
from ..scores import (
    LARGE_SAMPLE_ROWS,
    MIN_UNITS,
    ROUNDING,
    SAMPLE_ROWS,
    centre_by,
    compute_normal_scores,
    encode_output,
    find_limits,
)
from .conditioning_sets import ConditioningSet
from .outputs import is_continuous, replace_series

_MAX_CONTRASTS = 3  # each is a target of its own to the forest
_VARIANCE_WINDOW = 25  # rows; they give a local standard deviation to within a seventh
# A series with rare jumps has tiny, slow residuals between them, which local scaling and ranks
# would magnify. Noise hides them, as far as the tails are heavy, and up to this share of the
# deviation.
_MAX_DITHER = 0.5


@dataclass(frozen=True)
class Prewhitening:
    """An `Adjustment` that regresses whole columns on each of the `conditioning_sets` in turn."""

    conditioning_sets: list[ConditioningSet]  # the first holds a row's own past
    column_mask: np.ndarray
    seed: int
    periods: np.ndarray | None = None  # that rows share, whose effects would bias the fit

    def take(self, rows: Indexer) -> Self:
        sets = [one.take(rows) for one in self.conditioning_sets]
        periods = None if self.periods is None else factorize_columns(self.periods[rows])
        return replace(self, conditioning_sets=sets, periods=periods)

    def list_predicted_rows(self) -> np.ndarray:
        """Return the rows with a conditioning set. The others keep their whole level."""
        counts = [one.counts[np.argsort(one.order)] for one in self.conditioning_sets]
        return np.flatnonzero(np.all(counts, axis=0))

    def apply(self, tile: np.ndarray, rows: Indexer, columns: Indexer) -> np.ndarray:
        tile, indices = np.array(tile, order="F"), np.arange(len(self.column_mask))[columns]
        if (mask := self.column_mask[indices]).any():
            values = tile[:, mask].T
            innovations = self._stabilize_variance(
                self._regress_all(self._clean(values), True), indices[mask]
            )
            tile[:, mask] = np.where(np.isnan(values), np.nan, innovations).T
        return tile

    def transform_output(self, output: Output) -> Output:
        if is_continuous(output):
            residuals = self._regress_all(self._clean(output.values[None]))
            return replace_series(output, self._stabilize_variance(residuals, np.array([-1])))
        series = encode_output(output, by_rank=True)
        if len(series) > 1 and not output.is_ambiguous:
            # The contrasts of classes that are most predictable, such as low against high.
            contrasts = np.linalg.eigh(np.cov(series - self._regress_all(series)))[1].T[:0:-1]
            series = (contrasts * np.sign(contrasts[:, :1] + ROUNDING))[:_MAX_CONTRASTS] @ series
        return replace_series(output, self._regress_all(series))

    def _regress_all(self, series: np.ndarray, are_columns: bool = False) -> np.ndarray:
        series = centre_by(series, self.periods)
        return compute_residuals(series, self.conditioning_sets, are_columns)

    def _stabilize_variance(self, residuals: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Return residuals of constant variance. Otherwise two series with volatile stretches at
        the same times would correlate by chance more than their shadows do."""
        # Each column's noise is the same in whichever tile it is read.
        noise = np.random.default_rng(self.seed).normal(size=residuals.shape[1] + 2 * SAMPLE_ROWS)
        noise = sliding_window_view(noise, residuals.shape[1])[np.fmod(indices, SAMPLE_ROWS)]
        deviations = residuals.std(axis=1, keepdims=True)
        excess = deviations - np.abs(residuals).mean(axis=1, keepdims=True) * np.sqrt(np.pi / 2)
        residuals = residuals + np.minimum(excess, _MAX_DITHER * deviations) * noise
        order = self.conditioning_sets[0].variance_order
        ordered = residuals.take(order, axis=1)
        variances = uniform_filter1d(ordered**2, _VARIANCE_WINDOW, axis=1)
        residuals[:, order] = ordered / np.sqrt(np.abs(variances) + ROUNDING**3)
        return residuals

    def _clean(self, values: np.ndarray) -> np.ndarray:
        """Scale to about 1, limit the outliers, and fill each gap with the previous value."""
        low, high = find_limits(values)
        ranges = np.where(high > low, high - low, 1)
        series = (np.clip(values, low - ranges, high + ranges, dtype=float) - low) / ranges
        if np.isnan(series).any():
            order = self.conditioning_sets[0].order
            series[:, order] = pd.DataFrame(series[:, order].T).ffill().bfill().fillna(0).T
        # A series adds up in its own units, while a field is more often skewed.
        return compute_normal_scores(series) if self.conditioning_sets[0].is_spatial else series


def compute_residuals(
    series: np.ndarray, conditioning_sets: list[ConditioningSet], are_columns: bool = False
) -> np.ndarray:
    """Regress on each set in turn. The residual of a row with an empty set is zero.

    In space, columns get only the first, coarsest kriging. A closer fit would erase a smooth cause.
    """
    series = series - series.mean(axis=1, keepdims=True)
    # The first fit is biased by what the later sets remove, and so is repeated.
    for one in conditioning_sets + conditioning_sets[:1] * (len(conditioning_sets) > 1):
        n_regressors = 1 if are_columns and one.is_spatial else None
        series[:, one.order] = _regress(series.take(one.order, axis=1), one, n_regressors)
    return series


def _regress(
    series: np.ndarray, conditioning_set: ConditioningSet, n_regressors: int | None
) -> np.ndarray:
    """Return the residuals of each of the `series` from its own least squares fit."""
    fit_rows = np.flatnonzero(conditioning_set.counts)
    n_regressors = n_regressors or len(fit_rows) // MIN_UNITS
    if len(fit_rows) < MIN_UNITS:
        return series
    if len(fit_rows) > LARGE_SAMPLE_ROWS:
        # Multiples of the golden ratio are evenly spread, and alias no period.
        fit_rows = fit_rows[(np.arange(LARGE_SAMPLE_ROWS) * golden % 1 * len(fit_rows)).astype(int)]
    regressors = islice(conditioning_set.generate_regressors(series, fit_rows), n_regressors)
    sample = np.stack([*regressors, series[:, fit_rows]], axis=1)
    means = sample.mean(axis=2, keepdims=True)
    sample -= means
    products = sample @ sample.transpose(0, 2, 1)
    gram = products[:, :-1, :-1] + ROUNDING**2 * len(fit_rows) * np.eye(sample.shape[1] - 1)
    slopes = np.linalg.solve(gram, products[:, :-1, -1:])
    residuals = series - means[:, -1] + np.sum(slopes * means[:, :-1], axis=1)
    regressors = islice(conditioning_set.generate_regressors(series, ALL), n_regressors)
    for k, regressor in enumerate(regressors):
        residuals -= slopes[:, k] * regressor
    return np.where(conditioning_set.counts > 0, residuals, 0)
