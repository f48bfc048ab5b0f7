"""What the groups, time and coordinates of the rows imply for measuring and adjusting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.special import chdtrc

from .._data.row_arguments import factorize_columns
from .adjustment.conditioning_sets import ConditioningSet, EarlierRows, NearestRows
from .design_effect import DETECTION_ALPHA, Hierarchy, is_shared
from .scores import average_by, centre_by, standardize

_MAX_SEASONS = 2  # such as the day and the week
_MIN_PERIOD_INFLATION = 0.5  # a fainter period costs more rows than it is worth
_MAX_PERIOD_ROWS = 2**15  # show a period of up to ten thousand rows


@dataclass(frozen=True)
class Layout:
    outputs: np.ndarray  # the scores of the target
    seed: int
    groups: np.ndarray | None = None
    time: np.ndarray | None = None
    coordinates: np.ndarray | None = None
    crossed: np.ndarray | None = None

    @cached_property
    def groupings(self) -> dict[str, np.ndarray]:
        """The codes of the groups, and those of the periods if rows share them."""
        groupings = {} if self.groups is None else {"groups": self.groups}
        groupings |= {} if self.crossed is None else {"crossed": self.crossed}
        if self.time is not None and is_shared(self.time):
            groupings["time"] = factorize_columns(self.time)
        return groupings

    @cached_property
    def seasons(self) -> list[np.ndarray]:
        """Each row's phase in each period that the target has in time."""
        seasons: list[np.ndarray] = []
        if self.time is not None:
            series = average_by(self.outputs, self.time)
            while len(seasons) < _MAX_SEASONS and (period := find_period(series)):
                seasons.append(self.time % period)
                series = centre_by(series, np.arange(series.shape[1]) % period)
        return seasons

    @cached_property
    def hierarchies(self) -> dict[str, Hierarchy]:
        found = {f"season {k}": Hierarchy.from_groups(one) for k, one in enumerate(self.seasons)}
        found |= {
            name: Hierarchy.from_groups(codes)
            for name, codes in self.groupings.items()
            if name != "time"
        }
        if self.time is not None:
            found["time"] = Hierarchy.from_time(self.time)
        if self.time is not None and self.groups is not None:
            found["sequences"] = Hierarchy.from_sequences(self.time + self._ties, self.groups)
        if self.coordinates is not None:
            found["space"] = Hierarchy.from_coordinates(self.coordinates)
        return {name: hierarchy for name, hierarchy in found.items() if hierarchy.levels}

    @cached_property
    def conditioning_sets(self) -> list[ConditioningSet]:
        """The rows that predict each row: its subject's, all earlier ones unless they share their
        periods, those of its phases, and its neighbours. Empty if rows have no order or place."""
        sets: list[ConditioningSet] = []
        if self.time is not None:
            labels = [] if self.groups is None else [self.groups]
            labels += [] if "time" in self.groupings else [np.zeros_like(self.time)]
            labels += [factorize_columns(last, one) for last in labels[-1:] for one in self.seasons]
            sets += [EarlierRows(self.time + self._ties, one) for one in labels]
        if self.coordinates is not None:
            sets.append(NearestRows(self.coordinates, self._ties))
        return sets

    @property
    def predictors(self) -> list[ConditioningSet]:
        """The conditioning sets, or else the rows of the same group in an arbitrary order."""
        return self.conditioning_sets or [
            EarlierRows(self._ties, next(iter(self.groupings.values())))
        ]

    @cached_property
    def _ties(self) -> np.ndarray:
        """Ties are broken at random, since the order of the rows may be a sort."""
        return np.random.default_rng([self.seed, 1]).random(size=int(self.outputs.shape[1]))


def find_period(scores: np.ndarray) -> int | None:
    """Return the period that the series share, if any, by epoch folding: the autocorrelations at
    its multiples add up. Of the significant periods, the Bayesian information criterion chooses."""
    scores = standardize(scores[:, :_MAX_PERIOD_ROWS])
    if not len(periods := np.arange(2, (scores.shape[1] - 1) // 3 + 1)):  # three cycles or more
        return None
    slopes = np.mean(scores[:, 1:] * scores[:, :-1], axis=1, keepdims=True).clip(0)
    series = standardize(scores[:, 1:] - slopes * scores[:, :-1])  # without their slow part
    n_series, n_rows = series.shape
    size = fft.next_fast_len(2 * n_rows, real=True)
    products = fft.irfft(np.sum(np.abs(fft.rfft(series, size)) ** 2, axis=0), size)
    counts = (n_rows - 1) // periods
    starts = np.cumsum(counts) - counts
    lags = np.repeat(periods, counts) * (np.arange(counts.sum()) - np.repeat(starts, counts) + 1)
    # The sum of squares between the phases.
    chi_squared = periods * (n_series + 2 * np.add.reduceat(products[lags], starts) / n_rows)
    degrees = n_series * (periods - 1)
    indices = np.flatnonzero(chi_squared > (1 + _MIN_PERIOD_INFLATION) * degrees)
    indices = indices[
        chdtrc(degrees[indices], chi_squared[indices]) * len(periods) < DETECTION_ALPHA
    ]
    gains = (chi_squared - degrees * np.log(n_rows))[indices]
    return int(periods[indices[gains.argmax()]]) if len(indices) else None
