"""The one guard that admits a candidate key, and the one score that ranks the admitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._data.row_arguments import factorize_columns, rank_columns
from ..design_effect import DETECTION_ALPHA, MAX_DESIGN_EFFECT, Hierarchy
from ..keys import ROW_ORDER, Keys
from ..layout import Layout
from ..probe import Probe
from ..scores import Trend, centre_by, standardize

# In a table that is sorted by class, batches explain a weaker autocorrelation than this.
_SERIES_AUTOCORRELATION = 0.75
_MIN_UNEXPLAINED = 0.01  # of a series' variance; with less, it counts as determined


@dataclass(frozen=True)
class Candidate:
    """The last of the `keys` is the proposal, given the others."""

    probe: Probe
    keys: Keys

    @cached_property
    def rows(self) -> slice | np.ndarray:
        return self.keys.find_known_rows()

    @cached_property
    def layout(self) -> Layout:
        groups, time, points = (key.values[self.rows] if key else None for key in self.keys[:3])
        if not isinstance(self.rows, slice):
            groups = None if groups is None else factorize_columns(groups)
            time = None if time is None else rank_columns(time)
        seed = self.probe.dataset.table.entropy
        return Layout(self.probe.outputs[:, self.rows], seed, groups, time, points)

    @cached_property
    def inflations(self) -> list[tuple[Hierarchy, np.ndarray]]:
        """The hierarchies in which the target is dependent, and its inflation at each level."""
        target = self.probe.target[:, self.rows]
        if 2 * target.shape[1] < self.probe.dataset.table.n_rows:
            return []
        hierarchies = dict(self.layout.hierarchies)
        if self._given_groups is not None:
            target, _ = centre_by(target, self.layout.groups), hierarchies.pop("groups")
        pairs = (
            (one, one.compute_inflation(target, DETECTION_ALPHA)) for one in hierarchies.values()
        )
        return [pair for pair in pairs if 1 + pair[1].max() > MAX_DESIGN_EFFECT]

    def is_admissible(self) -> bool:
        """Return whether the proposal gives some column a design effect.

        The column's dependence must remain given the key's trend, and given a target that the key
        restates. A sort, classes as clusters, and a date that follows from the target leave none.
        """
        key, output = [*filter(None, self.keys)][-1], self.probe.dataset.outputs[0]
        threshold = (
            _SERIES_AUTOCORRELATION
            if key.source == ROW_ORDER and output.is_classification and output.is_sorted()
            else 0
        )
        for hierarchy, inflation in self.inflations:
            scores = self.probe.scores[~np.isin(self.probe.columns, key.columns)]
            residuals = [centre_by(scores, self._given_groups), self._detrend(scores, key.trend)]
            if output.is_classification:
                residuals.append(centre_by(scores, output.classes))
            elif hierarchy.correlate(self.layout.outputs[:1]).max() > 1 - _MIN_UNEXPLAINED:
                trend = Trend.along(output.values, len(hierarchy.levels[0]) // 2)
                residuals.append(trend.subtract_from(scores))
            alpha = DETECTION_ALPHA / max(1, len(scores))
            least = np.min([hierarchy.correlate(one[:, self.rows], alpha) for one in residuals], 0)
            is_dependent = (1 + inflation[:, None] * least > MAX_DESIGN_EFFECT).any(axis=0)
            if is_dependent.any() and np.quantile(least[0, is_dependent], 3 / 4) >= threshold:
                return True
        return False

    def compute_score(self, series: np.ndarray) -> float:
        """Return the gain in Gaussian log-likelihood of the `series` from random effects of the
        periods or seasons, a first-order autoregression, and random effects of the groups."""
        layout, series, gain = self.layout, series[:, self.rows], 0.0
        rows = np.arange(series.shape[1])
        for codes in [layout.groupings["time"]] if "time" in layout.groupings else layout.seasons:
            gain += _score_random_effects(series, codes)
            series = standardize(centre_by(series, codes))
        for sequences in layout.conditioning_sets[:1]:
            indices = np.flatnonzero(sequences.counts)
            rows, previous_rows = sequences.order[indices], sequences.order[indices - 1]
            series, previous = standardize(series[:, rows]), standardize(series[:, previous_rows])
            slopes = np.mean(series * previous, axis=1, keepdims=True).clip(0, 1)
            gain -= len(rows) * np.log(np.maximum(1 - slopes**2, _MIN_UNEXPLAINED)).sum()
            gain -= 2 * len(series)  # Akaike's penalty for the slopes
            series = standardize((series - slopes * previous) * (1 - slopes**2 > _MIN_UNEXPLAINED))
        if layout.groups is not None:
            gain += _score_random_effects(series, factorize_columns(layout.groups[rows]))
        return gain

    @property
    def _given_groups(self) -> np.ndarray | None:
        return self.keys.groups.values if self.keys.groups and self.keys.time else None

    def _detrend(self, scores: np.ndarray, trend: Trend | None) -> np.ndarray:
        """A function of the key is evidence only if the target is one too, as in running totals."""
        if trend is None:
            return scores
        residuals, target = trend.subtract_from(scores), trend.subtract_from(self.probe.outputs)
        if target.var() > _MIN_UNEXPLAINED or self.probe.dataset.outputs[0].is_classification:
            residuals *= residuals.var(axis=1, keepdims=True) > _MIN_UNEXPLAINED
        return residuals


def rank_candidates(candidates: list[Candidate]) -> list[Keys]:
    """Return their keys, best first. A key explains its own columns, which is no evidence."""
    if len(candidates) > 1:
        probe = candidates[0].probe
        columns = [j for one in candidates for key in one.keys if key for j in key.columns]
        series = probe.scores[~np.isin(probe.columns, columns)]
        candidates = sorted(candidates, key=lambda one: -one.compute_score(series))
    return [candidate.keys for candidate in candidates]


def _score_random_effects(series: np.ndarray, codes: np.ndarray) -> float:
    correlations = Hierarchy.from_groups(codes).correlate(series).clip(0, 1 - _MIN_UNEXPLAINED)
    n_rows, n_groups = len(codes), codes.max() + 1
    within = (n_rows - n_groups) * np.log1p(-correlations)
    return -float(np.sum(within + n_groups * np.log1p((n_rows / n_groups - 1) * correlations)))
