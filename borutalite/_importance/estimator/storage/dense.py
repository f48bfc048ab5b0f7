"""Estimator input as an array or a pandas frame."""

from typing import Any

import numpy as np
import pandas as pd

from ...._adapters import estimators
from ...._data.column import ColumnKind
from ...._data.containers import to_pandas_frame
from ...._data.table import Table
from ...._dependence.null_model import NullModel
from ..cleaning import clean_column


class DenseFormat:
    def clean_table(self, table: Table, model: Any, standardise: bool) -> Any:
        matrix = table.to_matrix()
        keep_nan = estimators.supports_nan(model)
        sentinels = estimators.list_missing_sentinels(model)
        needs_positive_input = estimators.get_adapter(model).needs_positive_input
        for j in range(table.n_columns):
            column = matrix[:, j]
            is_sentinel = np.isin(column, sentinels) & (table.kinds[j] != ColumnKind.CATEGORY)
            column[:] = clean_column(np.where(is_sentinel, np.nan, column), keep_nan, standardise)
            if needs_positive_input:
                column -= np.nanmin(column, initial=0)
            if sentinels:  # the model recognises missing values only by its sentinel
                column[np.isnan(column)] = sentinels[0]
        return matrix

    def stack_columns(
        self, matrix: Any, active: np.ndarray, shadowed: np.ndarray, permutations: list[np.ndarray]
    ) -> Any:
        transposed = matrix.T[np.concatenate([active, shadowed])]
        shadows = transposed[len(active) :]
        shadows[:] = np.take_along_axis(shadows, np.array(permutations), axis=1)
        return transposed.T

    def build_raw_input(self, null_model: NullModel, input_table: Table) -> Any:
        """Numeric columns that the null model adjusted are rescaled to their original range."""
        table = null_model.dataset.table
        rows = _get_original_rows(table)
        frame = to_pandas_frame(input_table.original).iloc[rows].reset_index(drop=True)
        aligned_input = input_table.take(
            pd.Index(_get_original_rows(input_table)).get_indexer(rows)
        )
        for k, j in enumerate(null_model.columns.tolist()):
            adjusted, original = table.read_column(k), aligned_input.read_unmasked_column(j)
            is_unchanged = np.array_equal(adjusted, original.astype(adjusted.dtype), equal_nan=True)
            if is_unchanged or table.kinds[k] == ColumnKind.CATEGORY:
                continue
            if not np.ptp(adjusted):  # repeating the first value works for any dtype
                frame.isetitem(j, frame.iloc[np.zeros_like(rows), j].array)
            elif frame.dtypes.iloc[j].kind in "biuf":
                frame.isetitem(j, _rescale_to_range(adjusted, original))
        return frame if input_table.labels else frame.to_numpy()

    def to_float32(self, table: Table) -> Any:
        matrix = np.empty((table.n_rows, table.n_columns), np.float32, order="F")
        for j, kind in enumerate(table.kinds):
            if kind == ColumnKind.CATEGORY:
                matrix[:, j] = table.encode_levels(j)
            else:
                matrix[:, j] = clean_column(table.read_column(j))
        return matrix


def _get_original_rows(table: Table) -> np.ndarray:
    return np.arange(table.n_rows) if table.original_rows is None else table.original_rows


def _rescale_to_range(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Map `values` linearly to the range of `reference`, the domain of a step such as `np.log`."""
    source_range, target_range = (
        np.quantile(array[np.isfinite(array)], [0, 1]) for array in (values, reference)
    )
    return np.interp(values, source_range, target_range)
