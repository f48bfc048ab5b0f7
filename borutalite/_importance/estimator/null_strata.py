"""Stratify the columns by the null distribution of an estimator's importances."""

from enum import IntEnum
from math import ceil

import numpy as np
import pandas as pd

from ..._adapters.estimators import get_adapter
from ..._data.column import ColumnKind
from ..._data.table import Table
from .settings import EstimatorSettings

_MAX_LOW_CARDINALITY = 12  # beyond it, more split points add little to the null importance
_CARDINALITY_SAMPLE_ROWS = 4096  # a value that so many rows miss is too rare to matter
_MAX_BLOCK_WIDTH = 2000  # a larger eigendecomposition takes longer than the rounds
_MAX_SAMPLE_ROWS = 20_000  # ten for each column of the widest block
_ORDINARY_INFLATION = 2.5  # what uncorrelated columns reach by chance
_INFLATION_RANGE = 4.0  # of a stratum; narrower ones would have too few shadows
_RIDGE_PENALTY = 1e-3  # exact duplicates then share one coefficient, and inflate no variance


class _Cardinality(IntEnum):
    HIGH_NUMERIC = 0
    LOW = 1
    BINARY = 2
    HIGH_CATEGORICAL = 3


def assign_null_strata(table: Table, settings: EstimatorSettings) -> np.ndarray:
    """Return each column's null stratum."""
    if callable(settings.importance):
        return np.zeros(table.n_columns, dtype=np.intp)
    if get_adapter(settings.model).is_scale_sensitive:
        return _stratify_by_collinearity(table, is_one_hot=settings.needs_raw_input)
    return _stratify_by_cardinality(table)


def _stratify_by_cardinality(table: Table) -> np.ndarray:
    """A tree's null importance grows with the number of possible splits on a column."""
    n_values = table.count_distinct_values(_CARDINALITY_SAMPLE_ROWS)
    is_categorical = table.kinds == ColumnKind.CATEGORY
    for j in np.flatnonzero(is_categorical).tolist():
        n_values[j] = len(pd.unique(table.encode_levels(j)))
    strata = np.select(
        [n_values <= 2, n_values <= _MAX_LOW_CARDINALITY, is_categorical],
        [_Cardinality.BINARY, _Cardinality.LOW, _Cardinality.HIGH_CATEGORICAL],
        _Cardinality.HIGH_NUMERIC,
    )
    # A constant column always scores zero, so it joins the largest stratum.
    strata[n_values == 1] = np.bincount(strata[n_values > 1], minlength=1).argmax()
    return strata


def _stratify_by_collinearity(table: Table, is_one_hot: bool) -> np.ndarray:
    """A linear model's null importance grows with a column's variance inflation factor.

    `is_one_hot` says that the model encodes the categories itself, presumably as dummy variables.
    Those with many levels then form a stratum of their own.
    """
    one_hot_mask = (table.kinds == ColumnKind.CATEGORY) & is_one_hot
    has_many_levels = one_hot_mask.copy()
    if one_hot_mask.any():
        n_values = table.count_distinct_values(_CARDINALITY_SAMPLE_ROWS)
        has_many_levels &= n_values > _MAX_LOW_CARDINALITY
    inflation = compute_variance_inflation(table, one_hot_mask & ~has_many_levels)
    strata = _stratify_by_inflation(inflation)
    return np.where(has_many_levels, strata.max() + 1, strata)


def _stratify_by_inflation(inflation: np.ndarray) -> np.ndarray:
    """Return 0 for an ordinary inflation, and a stratum for each range of the higher ones."""
    strata, is_pending = np.zeros(len(inflation), np.intp), inflation > _ORDINARY_INFLATION
    while is_pending.any():
        members = is_pending & (inflation * _INFLATION_RANGE >= inflation[is_pending].max())
        strata[members] = strata.max() + 1
        is_pending &= ~members
    return strata - strata.min()


def compute_variance_inflation(table: Table, one_hot_mask: np.ndarray) -> np.ndarray:
    """Return each column's variance inflation factor, summed over its dummy variables.

    A table wider than `_MAX_BLOCK_WIDTH` is split into blocks of adjacent columns, which detects
    only the collinearity within a block. The blocks shrink so that the total work stays constant.
    """
    inflation = np.ones(table.n_columns)
    # The real and shadow columns then outnumber the rows, so least squares is underdetermined.
    if 2 * table.n_columns > table.n_rows:
        return inflation
    columns, widths = np.arange(table.n_columns), 1 + _MAX_LOW_CARDINALITY * one_hot_mask
    if widths.sum() > _MAX_BLOCK_WIDTH:
        columns = table.list_dense_columns()
    offsets, total_width = np.cumsum(widths[columns]) - 1, widths[columns].sum()
    block_indices = offsets * ceil((total_width / _MAX_BLOCK_WIDTH) ** 2) // total_width
    rows = slice(None, None, 1 + table.n_rows // _MAX_SAMPLE_ROWS)
    for block in np.split(columns, 1 + np.flatnonzero(np.diff(block_indices))):
        inflation[block] = _compute_block_inflation(table.read(rows, block), one_hot_mask[block])
    return inflation


def _compute_block_inflation(sample: np.ndarray, one_hot_mask: np.ndarray) -> np.ndarray:
    """Return the variances of ridge coefficients, relative to those for uncorrelated columns."""
    encoded = [
        sample[:, [j]] == np.unique(sample[:, j]) if is_one_hot else sample[:, [j]]
        for j, is_one_hot in enumerate(one_hot_mask)
    ]
    sources = np.repeat(np.arange(len(encoded)), [columns.shape[1] for columns in encoded])
    with np.errstate(all="ignore"):
        masked = np.ma.masked_invalid(np.hstack(encoded).astype(float))
        standardised = ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0)
    eigenvalues, eigenvectors = np.linalg.eigh(standardised.T @ standardised / len(sample))
    variances = eigenvectors**2 @ (eigenvalues / (eigenvalues + _RIDGE_PENALTY) ** 2)
    return np.bincount(sources, variances)
