"""Find the rows that were copied, as opposed to those of a discrete table that coincide."""

import numpy as np
import pandas as pd

from ..._data.dataset import Dataset
from ..._data.row_arguments import factorize_columns
from ..._data.storage.base import split_indices
from ..._data.storage.hashing import hash_rows
from ..._data.table import Table
from ..design_effect import MAX_DESIGN_EFFECT
from ..scores import MIN_UNITS

_N_SUBSETS = 4  # of the columns, each of which is compared with the rest
_MIN_EXCESS = 4  # times chance, whose estimate ignores that columns are correlated


def find_duplicates(dataset: Dataset) -> np.ndarray | None:
    """Return the first row that each row is a copy of, or None if no class was copied."""
    table, output = dataset.table, dataset.outputs[0]
    covariates = dataset.covariates.read() if dataset.covariates else None
    arguments = dataset.groups, dataset.strata, dataset.time, dataset.coordinates, covariates
    targets = [one.values for one in dataset.outputs]
    known = targets + [one for one in arguments if one is not None]
    context = _hash_arrays(known)
    if (originals := _find_originals(table, context)) is None:
        return None
    distinct, counts = np.unique(originals, return_counts=True)
    if len(distinct) < 2 * MIN_UNITS:  # a contingency table, written out
        return None
    # Classes are examined one by one, because oversampling copies only the rare ones.
    classes = output.classes if output.is_classification else np.zeros_like(originals)
    design_effects = np.bincount(classes[distinct], counts**2) / np.bincount(classes)
    if design_effects.max() <= MAX_DESIGN_EFFECT:
        return None
    chances = _estimate_chances(
        table, distinct, context[distinct], classes[distinct], _hash_arrays(targets)[distinct]
    )
    observed, expected = (np.bincount(classes[distinct], one) for one in (counts > 1, chances))
    is_copied = (observed > _MIN_EXCESS * expected) & (design_effects > MAX_DESIGN_EFFECT)
    if not is_copied.any():
        return None
    return np.where(is_copied[classes], originals, np.arange(table.n_rows))


def _hash_arrays(arrays: list[np.ndarray]) -> np.ndarray:
    chunks = split_indices(np.arange(len(arrays[0])), 2 * MIN_UNITS)
    tiles = (np.column_stack([array[rows] for array in arrays]) for rows in chunks)
    return np.concatenate([hash_rows(tile)[:, 0] for tile in tiles])


def _find_originals(table: Table, hashes: np.ndarray) -> np.ndarray | None:
    """Hash ever more columns of the rows that still repeat. Most tables are cleared by a few."""
    rows, start = np.arange(table.n_rows, dtype=np.int32), 0
    while not np.diff(np.sort(hashes)).all():
        if start:
            repeats = pd.Series(hashes).duplicated(keep=False).to_numpy()
            rows, hashes = rows[repeats], hashes[repeats]
        if start == table.n_columns:
            originals, codes = np.arange(table.n_rows), factorize_columns(hashes)
            originals[rows] = rows[np.unique(codes, return_index=True)[1]][codes]
            return originals
        columns = np.arange(start, min(table.n_columns, 2 * start + _N_SUBSETS))
        hashes, start = hashes + table.hash_rows(rows, columns)[:, 0], int(columns[-1]) + 1
    return None


def _estimate_chances(
    table: Table, rows: np.ndarray, context: np.ndarray, classes: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Return the probability that each of the distinct `rows` has a duplicate by chance.

    A row that agrees with it outside some subset of the columns could have agreed in that subset
    too, as often as any two rows do. The `target`, which `context` includes, is one more.
    """

    def count_others(hashes: np.ndarray) -> np.ndarray:
        codes = factorize_columns(hashes)
        return np.bincount(codes)[codes] - 1

    columns = np.arange(table.n_columns)
    subsets = table.hash_rows(rows, columns, columns * _N_SUBSETS // len(columns), _N_SUBSETS).T
    features = subsets.sum(axis=0)
    expected = count_others(features + context - target) * count_others(target) / len(rows)
    for subset in [*subsets, *(subsets[1:] + subsets[:-1])]:  # dependent columns are often adjacent
        rates = count_others(subset + classes.astype(np.uint64)) / np.bincount(classes)[classes]
        expected = np.maximum(expected, count_others(context + features - subset) * rates)
    return -np.expm1(-expected)
