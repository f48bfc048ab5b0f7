"""Right-censored survival targets."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .column import ColumnKind, read_column, to_numpy_array

_MIN_RISK_SET_WEIGHT = 1e-300  # avoids a division by zero


class Survival(NamedTuple):
    event: np.ndarray  # True if the event was observed, and False if the row is censored
    time: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.event[rows], self.time[rows])

    def compute_cumulative_hazard(
        self, strata: np.ndarray | None = None, weights: Any = None
    ) -> np.ndarray:
        """Return the Nelson-Aalen cumulative hazard at each row's time, within its stratum.

        `event` minus this is the martingale residual. Its mean is zero in any set of rows that a
        null feature selects, even if that feature is associated with censoring.
        """
        weights = np.ones(len(self.time)) if weights is None else weights
        time_ranks = pd.factorize(self.time, sort=True)[0]
        strata = np.zeros_like(time_ranks) if strata is None else strata
        # One step of the estimator for each distinct pair of stratum and time.
        step_keys, row_steps = np.unique(strata * len(time_ranks) + time_ranks, return_inverse=True)
        step_strata = step_keys // len(time_ranks)
        exit_weights = pd.Series(np.bincount(row_steps, weights))
        at_risk = exit_weights[::-1].groupby(step_strata[::-1]).cumsum()[::-1]
        event_weights = np.bincount(row_steps, weights * self.event)
        hazard = event_weights / at_risk.clip(lower=_MIN_RISK_SET_WEIGHT)
        return hazard.groupby(step_strata).cumsum().to_numpy()[row_steps]

    def to_records(self) -> np.ndarray:
        """Return the structured array that scikit-survival expects."""
        return np.asarray(np.rec.fromarrays(self, [("event", bool), ("time", float)]))


def read_survival(columns: list[Any], names: list[Any]) -> Survival:
    """Read an event indicator and a time from the two `columns` of y, in either order."""
    if len(columns) != 2:
        raise ValueError(
            f"A survival target y needs two columns or fields, event and time; got {names}."
        )
    labels = [f"Column {name!r} of y" for name in names]
    converted = [read_column(column, label) for column, label in zip(columns, labels, strict=True)]
    is_indicator = [
        kind == ColumnKind.NUMBER and set(np.unique(values)) <= {0, 1} for values, kind in converted
    ]
    if all(is_indicator):
        is_indicator = [to_numpy_array(column).dtype == bool for column in columns]
    if sum(is_indicator) != 1:
        raise ValueError(
            f"Exactly one of the columns {names} of y must be the event: True or False (1 or 0) in "
            "every row, where True means that it was observed."
        )
    event_index = is_indicator.index(True)
    time_index = 1 - event_index
    event, (time, time_kind) = converted[event_index].values, converted[time_index]
    if time_kind != ColumnKind.NUMBER or not (np.isfinite(time) & (time >= 0)).all():
        raise ValueError(f"{labels[time_index]} must hold finite times, not negative.")
    if not event.any():
        raise ValueError(f"{labels[event_index]} shows no event: every row is censored.")
    return Survival(event == 1, time)
