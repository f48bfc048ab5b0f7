"""Deviations from the means of groups, periods or strata."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.storage.adjustment import LinearAdjustment
from ..._data.storage.base import Indexer
from ..._data.table import Table
from ..scores import (
    ROUNDING,
    SAMPLE_ROWS,
    centre_by,
    encode_output,
    iterate_columns,
    make_indicators,
)
from .outputs import is_continuous, replace_series


def centre_dataset(
    dataset: Dataset, groupings: list[np.ndarray], mask: np.ndarray, keeps_strata: bool = False
) -> Dataset:
    """Centre the target, and the columns in `mask`, within each of the `groupings`.

    The last becomes the strata, since deviations from one mean are exchangeable only among
    themselves.
    """
    if not groupings:
        return dataset
    table, outputs = dataset.table, []
    for codes in groupings:
        table = centre_columns(table, codes, mask)
    groupings = groupings if dataset.strata is None else [dataset.strata, *groupings]
    for output in dataset.outputs:
        # Within one set of strata, the scorers have exact tests for classes and survival times.
        if keeps_strata or len(groupings) > 1 or is_continuous(output) or output.innovations:
            series = (
                output.innovations.residuals if output.innovations else encode_output(output, True)
            )
            for codes in groupings * len(groupings) ** 2:  # alternating projections
                series = centre_by(series, codes)
            output = replace_series(output, series * (np.abs(series).max() > ROUNDING))
        outputs.append(output)
    strata = dataset.strata if keeps_strata else groupings[-1]
    return replace(dataset, table=table, outputs=outputs, strata=strata)


def centre_columns(table: Table, codes: np.ndarray, mask: np.ndarray) -> Table:
    """Subtract the mean of each code from the numeric columns in `mask`."""
    mask = mask & (table.kinds == ColumnKind.NUMBER)
    if not len(columns := np.intersect1d(np.flatnonzero(mask), table.list_dense_columns())):
        return table
    averaging = make_indicators(codes, 1 / np.bincount(codes)[codes]).T.tocsr()
    coefficients = np.zeros((averaging.shape[0], table.n_columns), table.storage.dtype)
    coefficients[:, columns] = np.nan_to_num(
        table.storage.average(averaging).read(slice(None), columns)
    )
    return table.adjust(LinearAdjustment(make_indicators(codes), coefficients))


def compress_tails(table: Table, mask: np.ndarray) -> Table:
    """Put the numeric columns in `mask` on a scale where outliers and skew move no mean far."""
    rows, parameters = table.sample_rows(SAMPLE_ROWS), np.zeros((2, table.n_columns))
    for columns in iterate_columns(table, len(rows)):
        values = pd.DataFrame(table.read(rows, columns)).replace([np.inf, -np.inf], np.nan)
        deviations = (values - (medians := values.median())).abs()
        parameters[:, columns] = medians, 2 * deviations[deviations > 0].median()
    parameters = np.nan_to_num(parameters) * (mask & (table.kinds == ColumnKind.NUMBER))
    return table.adjust(_ArcsinhTransform(*parameters))


@dataclass(frozen=True)
class _ArcsinhTransform:
    """Linear within about a scale of the centre, and logarithmic beyond."""

    centres: np.ndarray
    scales: np.ndarray  # zero for a column that stays unchanged

    @property
    def column_mask(self) -> np.ndarray:
        return self.scales > 0

    def apply(self, tile: np.ndarray, rows: Indexer, columns: Indexer) -> np.ndarray:
        centres, scales = (one[columns].astype(tile.dtype) for one in (self.centres, self.scales))
        with np.errstate(all="ignore"):
            return np.where(scales > 0, np.arcsinh((tile - centres) / scales), tile)

    def take(self, rows: Indexer) -> Self:
        return self
