"""Redundancy between columns, measured by squared rank correlation."""

import numpy as np
import pandas as pd

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.table import Table

_MAX_ROWS = 2048  # estimates a correlation to within 0.04, and a high one far more precisely
PROXY_R_SQUARED = 0.25  # from a correlation of 0.5, one column is a proxy for another
NEAR_DUPLICATE_R_SQUARED = 0.98  # the remainder is rounding, or of use only to a linear model
_DUPLICATE_R_SQUARED = 1 - 1e-9  # 1, up to floating-point error


def compute_rank_r_squared(dataset: Dataset) -> np.ndarray:
    """Return the (columns, columns) squared Spearman correlations, on a strided row sample.

    The levels of a categorical column are ordered by their mean rank of the target.
    """
    table = dataset.table
    rows = slice(None, None, -(-table.n_rows // _MAX_ROWS))
    sample = pd.DataFrame(table.read(rows), dtype=float, copy=True)
    target_ranks = pd.Series(dataset.outputs[0].values[rows]).rank()
    for j in np.flatnonzero(table.kinds == ColumnKind.CATEGORY):
        sample[j] = target_ranks.groupby(sample[j], dropna=False).transform("mean")
    ranks = np.transpose([_compute_centred_ranks(column) for column in sample.to_numpy().T])
    # The ranks are multiples of 0.5, so the result does not depend on the order of summation.
    products = ranks.T @ ranks
    sums_of_squares = products.diagonal().clip(1)
    return products**2 / np.outer(sums_of_squares, sums_of_squares)


def _compute_centred_ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks with mean zero. Ties share their mean rank, and NaN ranks last."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2 - len(values) / 2)[codes]


def find_duplicate_columns(table: Table, r_squared: np.ndarray) -> np.ndarray:
    """Return the mask of columns that are an affine map or a relabelling of an earlier column."""
    is_duplicate = np.zeros(len(r_squared), dtype=bool)
    for j in np.flatnonzero(np.tril(r_squared > _DUPLICATE_R_SQUARED, -1).any(axis=1)):
        pair = np.array([np.argmax(r_squared[j] > _DUPLICATE_R_SQUARED), j])
        values = pd.DataFrame(table.read(columns=pair), dtype=float)
        if (table.kinds[pair] == ColumnKind.CATEGORY).all():
            is_duplicate[j] = len(values.drop_duplicates()) == values.nunique(dropna=False).min()
        else:
            is_duplicate[j] = values.corr().iat[0, 1] ** 2 > _DUPLICATE_R_SQUARED
    return is_duplicate


def compute_unique_variance(priorities: np.ndarray, r_squared: np.ndarray) -> np.ndarray:
    """Return, for each column, 1 minus its largest `r_squared` with a column of higher priority."""
    ranks = np.argsort(np.argsort(-priorities, kind="stable"))
    return 1 - np.where(ranks[:, None] > ranks, r_squared, 0).max(axis=1)


def find_proxies(r_squared: np.ndarray, columns: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Return, for each input column outside `support`, the most correlated one inside, or -1.

    `r_squared` covers only the input `columns`, so all others get -1.
    """
    selected_r_squared = r_squared * support[columns]
    has_proxy = ~support[columns] & (selected_r_squared.max(axis=1) >= PROXY_R_SQUARED)
    proxies = np.full(len(support), -1)
    proxies[columns[has_proxy]] = columns[selected_r_squared.argmax(axis=1)[has_proxy]]
    return proxies
