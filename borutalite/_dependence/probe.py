"""The series on which a dependence is measured: the target, and a limited number of columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.dataset import Dataset
from .design_effect import STRONG_CORRELATION, WEAK_CORRELATION
from .scores import (
    MIN_UNITS,
    SAMPLE_ROWS,
    centre_by,
    compute_scores,
    encode_output,
    iterate_columns,
    read_scores,
    standardize,
)

MAX_COLUMNS = 128  # a dependence that so many columns do not show hardly affects the others
MIN_COLUMNS = 8  # are examined even in the tallest table
_MAX_CELLS = 2**22


@dataclass(frozen=True)
class Probe:
    """Whole columns are read only on demand, which a table with independent rows seldom makes."""

    dataset: Dataset  # as it was given
    adjusted: Dataset  # for its strata and covariates

    @cached_property
    def outputs(self) -> np.ndarray:
        """The scores of the adjusted target."""
        series = np.vstack([compute_scores(encode_output(one)) for one in self.adjusted.outputs])
        return self._centre(series)

    @cached_property
    def target(self) -> np.ndarray:
        """All series of the target in which a dependence would mislead a scorer.

        For a continuous target those include its dispersion, and its residual from any dominant
        columns, which can hide that the rest of it is slow.
        """
        outputs, table = self.outputs, self.adjusted.table
        if self.adjusted.outputs[0].task != "regression":
            return outputs
        series = [outputs, self._centre(np.abs(outputs[:1]))]
        strongest = np.sort(self._ranking[: min(MIN_COLUMNS, table.n_rows // (2 * MIN_UNITS))])
        strongest = strongest[self._r_squared[strongest] * MIN_COLUMNS > WEAK_CORRELATION]
        if self._r_squared[strongest].sum() > STRONG_CORRELATION:
            scores = self._centre(read_scores(table, strongest))
            slopes = np.linalg.lstsq(scores @ scores.T, scores @ outputs.T)[0]
            series.append(standardize(outputs - slopes.T @ scores))
        return np.vstack(series)

    @cached_property
    def columns(self) -> np.ndarray:
        """Those that correlate most with the target, spuriously or not, and evenly spaced ones."""
        dense = self.dataset.table.list_dense_columns()
        count = np.clip(_MAX_CELLS // self.dataset.table.n_rows, MIN_COLUMNS, MAX_COLUMNS)
        if len(dense) <= count:
            return dense
        return np.union1d(self._ranking[: count // 2], dense[:: -(-2 * len(dense) // count)])

    @cached_property
    def scores(self) -> np.ndarray:
        return read_scores(self.dataset.table, self.columns)

    @cached_property
    def _r_squared(self) -> np.ndarray:
        table = self.adjusted.table
        rows, r_squared = table.sample_rows(SAMPLE_ROWS // 2), np.zeros(table.n_columns)
        target = standardize(self.outputs[:, rows])
        for columns in iterate_columns(table, len(rows)):
            with np.errstate(all="ignore"):  # much faster than scores, and this only shortlists
                values = np.nan_to_num(table.read(rows, columns) * 1.0, copy=False)
                values -= values.mean(axis=0)
                products = np.max((target @ values) ** 2, axis=0) / len(rows)
                r_squared[columns] = products / np.einsum("rc,rc->c", values, values)
        return np.nan_to_num(r_squared, posinf=0)

    @property
    def _ranking(self) -> np.ndarray:
        return np.argsort(-self._r_squared, kind="stable")

    def _centre(self, series: np.ndarray) -> np.ndarray:
        return standardize(centre_by(series, self.adjusted.strata))
