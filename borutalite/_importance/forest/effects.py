"""The size and direction of each column's marginal association with the target, for the report."""

import numpy as np

from ..._data.column import ColumnKind
from ..._data.table import Table
from ..scores import Effects
from .feature_set import FeatureSet

_MIN_MONOTONE_SHARE = 0.5  # of what a column explains, for its effect to have a direction
_ROUNDING = 1e-12  # the share of the variance that a constant explains


def compute_effects(
    table: Table, features: FeatureSet, summaries: np.ndarray, partners: np.ndarray
) -> Effects:
    """`features` covers all columns. `summaries` is (targets, features) of FEATURE_SUMMARY, of
    which the strongest target counts, and `partners` is from the interaction search."""
    n_columns, columns = table.n_columns, features.slots
    explained = np.bincount(columns, summaries["explained"].max(axis=0), n_columns)
    holds_values = features.original_indices < n_columns  # and is no missing indicator
    by_target = summaries["correlation"][:, holds_values]
    correlations = np.zeros(n_columns)
    strongest = np.abs(by_target).argmax(axis=0)
    correlations[columns[holds_values]] = by_target[strongest, np.arange(len(strongest))]
    is_monotone = (correlations**2 >= _MIN_MONOTONE_SHARE * explained) & (explained > _ROUNDING)
    directions = np.sign(correlations) * is_monotone
    for j in np.flatnonzero((table.kinds == ColumnKind.CATEGORY) & is_monotone).tolist():
        # Of two levels, the bins put the rarer one last, and users the one that sorts later.
        commoner, rarer = np.argsort(-table.count_levels(j), kind="stable")[:2]
        directions[j] *= -1 if 0 < rarer < commoner else 1

    partner_columns, paired = np.full(n_columns, -1), np.flatnonzero(partners >= 0)
    partner_columns[columns[paired]] = columns[partners[paired]]
    return Effects(np.sqrt(explained.clip(0, 1)), directions.astype(np.int8), partner_columns)
