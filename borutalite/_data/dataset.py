"""The validated inputs of a fit, aligned by row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .arguments import ReadOptions, read_arguments
from .identifiers import find_identifiers
from .limits import check_enough_rows
from .row_arguments import (
    RowArguments,
    factorize_columns,
    find_named_columns,
    rank_columns,
    read_coordinates,
    read_covariates,
    read_group_codes,
    read_time,
    read_weights,
)
from .table import Table
from .target import Output, read_target


class FeatureGroups(NamedTuple):
    group_codes: np.ndarray  # for each column
    notes: np.ndarray  # for the report: the name of each column's group, or ""


@dataclass(frozen=True)
class Dataset:
    table: Table
    outputs: list[Output]
    weights: np.ndarray | None = None  # all positive
    groups: np.ndarray | None = None  # codes 0, 1, ... in order of first appearance
    strata: np.ndarray | None = None  # codes 0, 1, ... in order of first appearance
    time: np.ndarray | None = None  # dense ranks 0, 1, ...
    coordinates: np.ndarray | None = None  # (rows, 2) planar points or (rows, 3) unit vectors
    covariates: Table | None = None
    # The column indices of each row argument that names columns, except `sample_weight`.
    key_columns: Mapping[str, list[int]] = field(default_factory=dict)
    feature_groups: FeatureGroups | None = None
    excluded_labels: Sequence[Hashable] = ()  # the columns of X that are not features

    @property
    def group_codes(self) -> np.ndarray:
        """The feature group of each column. Columns with the same code are tested jointly."""
        if self.feature_groups:
            return self.feature_groups.group_codes
        return np.arange(self.table.n_columns)

    def scale_weights(self, factors: np.ndarray) -> Self:
        """Return a dataset whose sample weights are multiplied by `factors`."""
        return replace(self, weights=factors * (1 if self.weights is None else self.weights))

    def unmask_identifiers(self) -> Self:
        """Return a dataset whose identifier columns read as their values instead of zero."""
        return replace(self, table=self.table.mask_columns(False))

    def take(self, rows: np.ndarray) -> Self:
        """Return a dataset with only those `rows`. Codes and ranks are renumbered."""
        return replace(
            self,
            table=self.table.take(rows),
            outputs=[output.take(rows) for output in self.outputs],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else factorize_columns(self.groups[rows]),
            strata=None if self.strata is None else factorize_columns(self.strata[rows]),
            time=None if self.time is None else rank_columns(self.time[rows]),
            coordinates=None if self.coordinates is None else self.coordinates[rows],
            covariates=self.covariates and self.covariates.take(rows),
        )


def read_dataset(
    X: Any,
    y: Any,
    rows: RowArguments | None = None,
    task: str = "auto",
    reading: ReadOptions | None = None,
    entropy: int = 0,
) -> Dataset:
    """Validate the arguments of a fit, and return them as a dataset.

    `reading` applies to a lazy `X`, and `entropy` seeds `Table.create_rng`.
    """
    table, y, rows, excluded_labels = read_arguments(
        X, y, rows or RowArguments(), reading or ReadOptions()
    )
    outputs = read_target(y, table.n_rows, task)
    keys = {
        name: columns
        for name, argument in rows._asdict().items()
        if name != "sample_weight" and (columns := find_named_columns(argument, name, table))
    }
    identifiers = find_identifiers(table, outputs)
    identifiers[keys.get("time", [])] = False
    dataset = Dataset(
        table=replace(table, identifiers=identifiers, entropy=entropy),
        outputs=outputs,
        weights=read_weights(rows.sample_weight, table.n_rows),
        groups=read_group_codes(rows.groups, "groups", table),
        strata=read_group_codes(rows.strata, "strata", table),
        time=read_time(rows.time, table),
        coordinates=read_coordinates(rows.coordinates, table),
        covariates=read_covariates(rows.covariates, table),
        key_columns=keys,
        excluded_labels=excluded_labels,
    )
    return _drop_uninformative_data(dataset)


def _drop_uninformative_data(dataset: Dataset) -> Dataset:
    """Drop rows of zero weight, strata of one row, and constant outputs."""
    qualifier = ""  # describes the remaining rows in error messages
    if dataset.weights is not None and not dataset.weights.all():
        dataset = dataset.take(np.flatnonzero(dataset.weights))
        qualifier = " with a positive weight"
    check_enough_rows(dataset.table.n_rows, qualifier)
    _check_permutation_exists(dataset)
    if dataset.strata is not None and (stratum_sizes := np.bincount(dataset.strata)).min() == 1:
        dataset = dataset.take(np.flatnonzero(stratum_sizes[dataset.strata] > 1))
        qualifier = " that share a stratum"
        check_enough_rows(dataset.table.n_rows, qualifier)
    outputs = [output for output in dataset.outputs if output.values.min() < output.values.max()]
    if not outputs:
        raise ValueError(
            f"The target y is constant: the rows{qualifier} have only one class or value, so no "
            "feature can be associated with it."
        )
    return replace(dataset, outputs=outputs)


def _check_permutation_exists(dataset: Dataset) -> None:
    """Raise if `groups` and `strata` allow only the identity permutation."""
    groups, strata = dataset.groups, dataset.strata
    n_strata = 1 if strata is None else strata.max() + 1
    if groups is None:
        if n_strata == dataset.table.n_rows:
            raise ValueError("strata gives each row its own stratum, so no rows can be permuted.")
        return
    group_stratum_codes = groups if strata is None else groups * n_strata + strata
    if len(pd.unique(group_stratum_codes)) == n_strata:
        scope = "" if strata is None else " within each of the strata"
        raise ValueError(f"groups has only one group{scope}, and a permutation needs at least two.")
