"""One row for each group: its standardized means."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.row_arguments import factorize_columns, rank_columns
from ..._data.storage.base import Indexer
from ..._data.target import Output
from ..design_effect import Hierarchy
from ..scores import ROUNDING, centre_by, encode_output, make_indicators
from .centring import compress_tails
from .outputs import replace_series


def average_groups(dataset: Dataset, codes: np.ndarray, correlations: np.ndarray) -> Dataset:
    """Return one row for each group, given each column's intraclass correlation.

    A mean is divided by its standard deviation, √(between + within variance / size), so that groups
    of any size are exchangeable. The `codes` are in order of first appearance.
    """
    table, weights, strata = dataset.table, dataset.weights, dataset.strata
    shares = (1 if weights is None else weights) / np.bincount(codes, weights)[codes]
    averaging = make_indicators(codes, shares).T.tocsr()
    sizes = 1 / np.bincount(codes, shares**2)  # Kish's effective sizes
    first_rows = np.unique(codes, return_index=True)[1]
    categorical = np.flatnonzero(table.kinds == ColumnKind.CATEGORY).tolist()
    levels = {j: _find_typical_values(table.read_column(j), codes) for j in categorical}
    means = compress_tails(table, correlations < 1 - ROUNDING).storage.average(averaging)
    means = means.transform(_Standardization(sizes, correlations, levels))

    # Strata that cut across groups are subtracted from the target instead.
    is_nested = strata is not None and np.array_equal(strata, strata[first_rows][codes])
    group_strata = factorize_columns(np.asarray(strata)[first_rows]) if is_nested else None
    strata = None if is_nested else strata
    outputs = [_average_output(one, codes, averaging, sizes, strata) for one in dataset.outputs]
    # Groups that begin at similar times, or lie near each other, may be dependent in turn.
    time, coordinates = dataset.time, dataset.coordinates
    ties = table.create_rng("ties").random(len(sizes))
    return Dataset(
        replace(table.take(first_rows), storage=means),
        [output for output in outputs if output.varies_within(None)],
        weights=None if weights is None else np.bincount(codes, weights) / np.bincount(codes),
        strata=group_strata,
        time=None
        if time is None
        else rank_columns(pd.Series(time).groupby(codes).min().to_numpy(), ties),
        coordinates=None if coordinates is None else coordinates[first_rows],
    )


def _average_output(
    output: Output,
    codes: np.ndarray,
    averaging: sparse.csr_array,
    sizes: np.ndarray,
    strata: np.ndarray | None,
) -> Output:
    rows = np.flatnonzero(output.values == _find_typical_values(output.values, codes)[codes])
    representative = output.take(rows[np.unique(codes[rows], return_index=True)[1]])
    if len(rows) == len(codes) and strata is None:  # constant within groups
        return representative
    series = centre_by(encode_output(output, by_rank=True), strata)
    correlations = Hierarchy.from_groups(codes).correlate(series)[0]
    means = _standardize_means(averaging @ series.T, sizes, correlations).T
    return replace_series(
        representative, means * (np.abs(means).max() > ROUNDING), np.ones(len(sizes))
    )


def _find_typical_values(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the value that each group has most in excess of its share of all rows."""
    levels = factorize_columns(values)
    cells = factorize_columns(codes, levels)
    expected = np.bincount(codes)[codes] * np.bincount(levels)[levels] / len(codes)
    order = np.lexsort((expected - np.bincount(cells)[cells], codes))
    return values[order[np.unique(codes[order], return_index=True)[1]]]


def _standardize_means(
    means: np.ndarray, sizes: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """`means` is (groups, series)."""
    precisions = (means == means) / (correlations + (1 - correlations) / sizes[:, None])
    centres = np.nansum(means * precisions, axis=0) / np.maximum(precisions.sum(axis=0), ROUNDING)
    return (means - centres) * np.sqrt(precisions)


@dataclass(frozen=True)
class _Standardization:
    """Standardizes the means of numeric columns, and gives categorical ones their `levels`."""

    sizes: np.ndarray
    correlations: np.ndarray
    levels: dict[int, np.ndarray]

    @property
    def column_mask(self) -> np.ndarray:
        return np.ones(len(self.correlations), dtype=bool)

    def apply(self, tile: np.ndarray, rows: Indexer, columns: Indexer) -> np.ndarray:
        # Single precision restores the ties among constant groups, which sums have rounded apart.
        means = _standardize_means(tile, self.sizes, self.correlations[columns].astype(np.float32))
        scales = np.fmax.reduce(np.abs(means), axis=0)
        means = (means / np.where(scales > 0, scales, 1)).astype(np.float32)
        for k, j in enumerate(np.arange(len(self.correlations))[columns].tolist()):
            means[:, k] = self.levels.get(j, means[:, k])
        return means

    def take(self, rows: Indexer) -> Self:
        levels = {j: values[rows] for j, values in self.levels.items()}
        return replace(self, sizes=self.sizes[rows], levels=levels)
