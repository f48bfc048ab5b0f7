"""Matrix operations that have a dense and a sparse form, so that callers need not branch."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def to_dense(X: Any, copy: bool = False) -> Any:
    """Return a sparse `X` as a new array, and an array or a frame in its own container."""
    if sparse.issparse(X):
        return X.toarray()
    return X.copy() if copy else X


def normalize_sparse_format(X: Any) -> Any:
    """Return a sparse `X` as a `csr_matrix`, which all libraries accept, and any other as it is."""
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


def replace_nan_with_zero(X: Any) -> Any:
    """Return a copy of `X` in which every value is finite: a sparse matrix or a float array."""
    if not sparse.issparse(X):
        return np.nan_to_num(np.asarray(X, dtype=float))
    matrix = X.tocsr(copy=True)
    np.nan_to_num(matrix.data, copy=False)
    return matrix


def compute_column_std(X: Any) -> np.ndarray:
    """Return each column's standard deviation. NaN is skipped only in a dense `X`."""
    if not sparse.issparse(X):
        return np.nanstd(np.asarray(X, dtype=float), axis=0)
    mean, mean_square = (np.asarray(power.mean(axis=0)).ravel() for power in (X, X.multiply(X)))
    return np.sqrt(np.maximum(mean_square - mean**2, 0))


def count_values_per_row(X: Any) -> float:
    """Return the mean number of stored values in a row."""
    return X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]


def stack_permuted_copies(X: Any, columns: list[int], permutation: np.ndarray) -> Any:
    """Stack copies of `X` vertically. In copy k, the rows of `columns[k]` are permuted."""
    if sparse.issparse(X):
        X = X.tocsc()
        blocks = [sparse.hstack([X[:, :j], X[:, [j]][permutation], X[:, j + 1 :]]) for j in columns]
        return sparse.vstack(blocks, format="csr")
    n_rows = X.shape[0]
    stacked = X.take(np.tile(np.arange(n_rows), len(columns)), axis=0)
    for k, j in enumerate(columns):
        block = slice(k * n_rows, (k + 1) * n_rows)
        if isinstance(X, pd.DataFrame):
            stacked.iloc[block, j] = X.iloc[permutation, j].array
        else:
            stacked[block, j] = X[permutation, j]
    return stacked
