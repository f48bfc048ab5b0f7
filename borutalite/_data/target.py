"""Validate `y`, and infer the task of each of its columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .column import ColumnKind, read_column, to_numpy_array
from .containers import split_columns
from .survival import Survival, read_survival
from .user_warnings import warn_user

_MAX_TYPICAL_CLASSES = 10  # up to this many distinct integers are more likely class labels
_MAX_CLASSES = 10_000  # the cost of a round grows with the number of classes
_MIN_ROWS_PER_CLASS = 5  # on average; values that repeat less often are continuous
_MAX_CLASS_IMBALANCE = 20  # largest class over smallest; the tail of a count variable is rarer


class Innovations(NamedTuple):
    """Classes or survival times after an adjustment for dependent rows, in two forms."""

    residuals: np.ndarray  # (series, rows) adjusted class indicators or martingale residuals
    weights: np.ndarray  # by which a classifier samples the rows: how unexpected the class was

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.residuals[..., rows], self.weights[..., rows])


@dataclass(frozen=True)
class Output:
    """One column of the target."""

    values: np.ndarray  # floats; in classification, each distinct value is a class
    task: str  # the most likely of "classification", "regression" and "survival"
    is_ambiguous: bool = False  # the values could be class labels as well as a continuous target
    labels: np.ndarray | None = None  # the caller's original class label of each row
    innovations: Innovations | None = None  # of classes that dependent rows partly predict
    is_ordered: bool = False  # ordinal classes, whose values increase in their declared order
    survival: Survival | None = None  # if set, `values` are the martingale residuals

    @property
    def is_classification(self) -> bool:
        return self.task == "classification"

    @cached_property
    def classes(self) -> np.ndarray:
        """The dense rank 0, 1, ... of each value."""
        return pd.factorize(self.values, sort=True)[0].astype(np.int32)

    def is_sorted(self) -> bool:
        """Return whether the values are monotonic, or classes form at most two runs on average."""
        steps = np.diff(self.values)
        if self.is_classification:
            return bool(np.count_nonzero(steps) < 2 * (self.classes.max() + 1))
        return bool((steps >= 0).all() or (steps <= 0).all())

    @property
    def series(self) -> np.ndarray:
        """The (series, rows) numbers that the forest tests."""
        return self.innovations.residuals if self.innovations else self.values[None]

    def varies_within(self, codes: np.ndarray | None) -> bool:
        """Return whether any two rows with the same code differ. None is one code for all."""
        series = self.series
        if codes is None:
            return bool(np.ptp(series, axis=1).any())
        representatives = np.empty(codes.max() + 1, np.intp)
        representatives[codes] = np.arange(len(codes))
        return bool((series != series[:, representatives[codes]]).any())

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            values=self.values[rows],
            labels=None if self.labels is None else self.labels[rows],
            innovations=self.innovations and self.innovations.take(rows),
            survival=self.survival and self.survival.take(rows),
        )


def read_target(y: Any, n_rows: int, task: str) -> list[Output]:
    """Return an output for each column of `y`, or a single one for a survival target.

    `task` is "auto", "classification", "regression" or "survival".
    """
    if y is None:
        raise ValueError("Selection requires y to be passed, but the target y is None.")
    is_structured = isinstance(y, np.ndarray) and y.dtype.names is not None
    if is_structured:
        if task == "classification":
            raise ValueError("The target y holds survival times, which a classifier cannot use.")
        names = list(y.dtype.names)
        columns = [
            column for name in names for column in split_columns(y[name], "the target y", n_rows)
        ]
    else:
        columns = split_columns(y, "the target y", n_rows)
        names = [getattr(column, "name", j) for j, column in enumerate(columns)]
    if is_structured or task == "survival":
        survival = read_survival(columns, names)
        return [
            Output(
                survival.event - survival.compute_cumulative_hazard(), "survival", survival=survival
            )
        ]
    label = "The target y" if len(columns) == 1 else "Column {} of the target y"
    return [_read_output(column, task, label.format(j)) for j, column in enumerate(columns)]


def warn_if_survival(outputs: list[Output]) -> None:
    """Warn if two outputs could be an event indicator and a time, which the data cannot decide."""
    if len(outputs) != 2:
        return
    for event, time in (outputs, outputs[::-1]):
        is_numeric = time.labels is None or pd.api.types.is_any_real_numeric_dtype(time.labels)
        is_time = is_numeric and time.values.min() >= 0 and time.classes.max() > 1
        if is_time and event.classes.max() == 1:
            warn_user(
                "The target y has a binary column and a non-negative one, which were read as two "
                "outputs. If they are an event and its time, pass task='survival' or a structured "
                "array. Otherwise, pass task='regression' to silence this warning."
            )


def _get_ordinal_codes(column: Any) -> np.ndarray | None:
    """Return each row's level index if `column` is an ordered categorical, and otherwise None."""
    if isinstance(column, pd.Series):
        column = nw.from_native(column, series_only=True)
    if not (isinstance(column, nw.Series) and nw.is_ordered_categorical(column)):
        return None
    levels = pd.Index(column.cat.get_categories().to_list())
    return levels.get_indexer(to_numpy_array(column)).astype(float)


def _read_output(column: Any, task: str, label: str) -> Output:
    values, kind = read_column(column, label, parse=False)
    if (codes := _get_ordinal_codes(column)) is not None and np.isfinite(values).all():
        if task == "regression":
            return Output(codes, task)
        # A polars Enum is always ordered, even if its order has no meaning.
        is_enum = isinstance(column, nw.Series) and column.dtype == nw.Enum
        labels = to_numpy_array(column)
        return Output(codes, "classification", is_ambiguous=is_enum, labels=labels, is_ordered=True)
    if kind == ColumnKind.CATEGORY and task != "classification":
        # Numeric text is parsed only if it has too many distinct values to be class labels.
        n_levels = np.nanmax(values, initial=0) + 1
        max_classes = max(_MAX_TYPICAL_CLASSES, len(values) / _MIN_ROWS_PER_CLASS)
        if task == "regression" or n_levels > max_classes:
            values, kind = read_column(to_numpy_array(column), label)
    if n_invalid := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(
            f"{label} has {n_invalid} missing (NaN) or infinite value(s), the first in row "
            f"{np.argmin(np.isfinite(values))}. Drop those rows from X and y."
        )
    if task == "regression" and kind == ColumnKind.CATEGORY:
        raise ValueError(f"{label} holds labels, which regression cannot use; check `task`.")
    is_integer = np.array_equal(values, np.rint(values))
    if task == "regression" or (task == "auto" and (kind == ColumnKind.TIME or not is_integer)):
        return Output(values, "regression")

    counts = np.unique(values, return_counts=True)[1]
    if task != "classification" and kind != ColumnKind.CATEGORY:
        return _infer_integer_output(values, counts)
    if len(counts) > _MAX_CLASSES or (counts.max() == 1 and len(counts) > 1):
        raise ValueError(
            f"{label} has {len(counts):,} classes in {len(values):,} rows. Classes must repeat, "
            f"and the limit is {_MAX_CLASSES:,}; for a continuous target, use task='regression'."
        )
    return Output(values, "classification", labels=to_numpy_array(column))


def _infer_integer_output(values: np.ndarray, counts: np.ndarray) -> Output:
    """Infer the task of integer `values` from the `counts` of the distinct ones."""
    n_distinct = len(counts)
    if n_distinct <= 2:
        return Output(values, "classification")
    if n_distinct > min(len(values) / _MIN_ROWS_PER_CLASS, _MAX_CLASSES):
        return Output(values, "regression")
    # Class labels are consecutive and none is rare. Counts have a long tail, and prices have gaps.
    is_consecutive = np.ptp(values) < n_distinct
    is_balanced = counts.min() * _MAX_CLASS_IMBALANCE >= counts.max()
    is_classification = n_distinct <= _MAX_TYPICAL_CLASSES or (is_consecutive and is_balanced)
    return Output(
        values, "classification" if is_classification else "regression", is_ambiguous=True
    )
