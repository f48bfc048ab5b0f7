"""Estimator input as a sparse matrix. LightGBM warns about SciPy's sparse array classes."""

from typing import Any

import numpy as np
from scipy import sparse

from ...._adapters.estimators import supports_sparse_nan
from ...._data.storage.matrices import compute_column_std
from ...._data.table import Table
from ...._dependence.null_model import NullModel
from ..cleaning import MAX_MAGNITUDE, MIN_SCALE


class SparseFormat:
    def clean_table(self, table: Table, model: Any, standardise: bool) -> Any:
        return _clean_matrix(table.to_matrix(), supports_sparse_nan(model), standardise)

    def stack_columns(
        self, matrix: Any, active: np.ndarray, shadowed: np.ndarray, permutations: list[np.ndarray]
    ) -> Any:
        if len(permutations) == 1:
            shadows = [matrix[:, shadowed][permutations[0]]]
        else:
            shadows = [matrix[:, [j]][rows] for j, rows in zip(shadowed, permutations, strict=True)]
        return sparse.csr_matrix(sparse.hstack([matrix[:, active], *shadows]))

    def build_raw_input(self, null_model: NullModel, input_table: Table) -> Any:
        table = null_model.dataset.table
        if len(null_model.columns) == input_table.n_columns:
            return sparse.csr_matrix(table.to_matrix())
        rows = np.arange(table.n_rows) if table.original_rows is None else table.original_rows
        return sparse.csr_matrix(input_table.to_matrix())[rows]

    def to_float32(self, table: Table) -> Any:
        cleaned = _clean_matrix(table.to_matrix(), keep_nan=True, standardise=False)
        return sparse.csc_matrix(cleaned, dtype=np.float32)


def _clean_matrix(matrix: Any, keep_nan: bool, standardise: bool) -> Any:
    """Return a cleaned copy of a CSC `matrix`. Columns are never shifted, so zeros stay zero."""
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32))
    columns = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
    magnitudes = np.zeros(matrix.shape[1])
    np.maximum.at(magnitudes, columns, np.where(np.isfinite(matrix.data), np.abs(matrix.data), 0))
    scales = np.where((magnitudes > 0) & (magnitudes < MIN_SCALE), magnitudes, 1)
    bounds = 2 * np.where(magnitudes > 0, np.minimum(magnitudes / scales, MAX_MAGNITUDE), 1)
    data = np.clip(matrix.data / scales[columns], -bounds[columns], bounds[columns])
    matrix.data[:] = data if keep_nan else np.where(np.isnan(data), -bounds[columns], data)
    if standardise:
        column_std = compute_column_std(matrix)
        matrix.data /= np.where(column_std > 0, column_std, 1)[columns]
    return matrix
