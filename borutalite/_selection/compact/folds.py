"""Cross-validation folds that keep dependent rows on the same side of each split."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit

from ..._data.dataset import Dataset
from ..._data.target import Output

_N_FOLDS = 4  # divides evenly between two cores
_TIME_TEST_FRACTION = 0.15  # of the rows in each fold, so the first trains on 40% of a series
_N_TARGET_BINS = 10  # a continuous target is stratified by decile


class Fold(NamedTuple):
    train_rows: np.ndarray
    test_rows: np.ndarray


def make_folds(dataset: Dataset, rng: np.random.Generator) -> list[Fold]:
    """Return folds that hold out whole groups or regions, and train only on earlier times.

    A fold with a constant training target or without test rows is omitted, so there may be none.
    """
    if dataset.table.n_rows <= _N_FOLDS:
        return []
    seed = int(rng.integers(2**32))
    if dataset.groups is not None:
        folds = _split_by_group(dataset.groups, seed)
    elif dataset.coordinates is not None:
        folds = _split_by_region(dataset.coordinates)
    elif dataset.time is not None:
        folds = _split_by_time(dataset.time)
    else:
        folds = _split_by_target(dataset.outputs[0], seed)
    if dataset.time is not None and (dataset.groups is not None or dataset.coordinates is not None):
        folds = _apply_time_cutoffs(folds, dataset.time)
    folds = [_drop_unseen_classes(fold, dataset.outputs) for fold in folds]
    return [fold for fold in folds if _is_usable(fold, dataset.outputs)]


def _split_by_group(groups: np.ndarray, seed: int) -> list[Fold]:
    n_folds = min(_N_FOLDS, int(groups.max()) + 1)
    if n_folds < 2:  # subsampling can leave a single group
        return []
    splitter = GroupKFold(n_folds, shuffle=True, random_state=seed)
    return [Fold(*split) for split in splitter.split(groups, groups=groups)]


def _split_by_region(coordinates: np.ndarray) -> list[Fold]:
    """Hold out strips with equal row counts, across the axis with the largest range."""
    coordinates = np.where(np.isnan(coordinates), np.nanmedian(coordinates, axis=0), coordinates)
    positions = coordinates[:, np.ptp(coordinates, axis=0).argmax()]
    strips = np.searchsorted(np.quantile(positions, np.arange(1, _N_FOLDS) / _N_FOLDS), positions)
    return [Fold(np.flatnonzero(strips != k), np.flatnonzero(strips == k)) for k in range(_N_FOLDS)]


def _split_by_target(output: Output, seed: int) -> list[Fold]:
    """Stratify by class, or by quantile bin of a continuous target."""
    if output.is_classification:
        strata = output.classes
    else:
        strata = (rankdata(output.values, "ordinal") - 1) * _N_TARGET_BINS // len(output.values)
        strata = strata.astype(np.intp)
    # StratifiedKFold warns or fails if a stratum cannot fill every fold, so those join the largest.
    sizes = np.bincount(strata)
    strata = np.where(sizes[strata] >= _N_FOLDS, strata, sizes.argmax())
    splitter = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed)
    return [Fold(*split) for split in splitter.split(strata, strata)]


def _split_by_time(time: np.ndarray) -> list[Fold]:
    """Test on consecutive periods, and train on all rows before each."""
    cutoffs = _find_time_cutoffs(time)
    return [
        Fold(np.flatnonzero(time < start), np.flatnonzero((time >= start) & (time < end)))
        for start, end in zip(cutoffs, [*cutoffs[1:], np.inf], strict=True)
    ]


def _apply_time_cutoffs(folds: list[Fold], time: np.ndarray) -> list[Fold]:
    """Restrict each fold to training rows before its cutoff, and to test rows from it on."""
    return [
        Fold(train_rows[time[train_rows] < cutoff], test_rows[time[test_rows] >= cutoff])
        for (train_rows, test_rows), cutoff in zip(folds, _find_time_cutoffs(time), strict=False)
    ]


def _find_time_cutoffs(time: np.ndarray) -> list[int]:
    """Return the first test time of each fold. `time` holds the ranks 0, 1, ...

    A cutoff is a time and not a row index, so rows with equal times stay on the same side. It is
    at least 1, which leaves rows to train on.
    """
    sorted_time = np.sort(time)
    splitter = TimeSeriesSplit(_N_FOLDS, test_size=max(1, int(_TIME_TEST_FRACTION * len(time))))
    return [max(1, int(sorted_time[test_rows[0]])) for _, test_rows in splitter.split(sorted_time)]


def _drop_unseen_classes(fold: Fold, outputs: list[Output]) -> Fold:
    """Return `fold` without the test rows whose class has no training row."""
    train_rows, test_rows = fold
    for output in outputs:
        if output.is_classification:
            test_rows = test_rows[np.isin(output.values[test_rows], output.values[train_rows])]
    return Fold(train_rows, test_rows)


def _is_usable(fold: Fold, outputs: list[Output]) -> bool:
    """Return whether `fold` has test rows, and training rows in which every output varies."""
    if not len(fold.train_rows) or not len(fold.test_rows):
        return False
    return all(np.ptp(output.values[fold.train_rows]) for output in outputs)
