"""Draw the train-test split of a round, for permutation importance or early stopping."""

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from ..._data.target import Output

_TEST_FRACTION = 0.3
_TIME_CUTOFF_RANGE = 0.5, 0.75  # the training fraction of a series varies, so that rounds differ
_ROWS_PER_TARGET_BIN = 20  # a continuous target is stratified in bins of this size


def split_train_test(
    output: Output, groups: np.ndarray | None, time: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return training and test indices: by group, else by time, else stratified by the target."""
    if groups is not None:
        return _split_by_group(groups, rng)
    if time is not None:
        return _split_by_time(time, rng)
    return _split_stratified(output, rng)


def _split_by_group(groups: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    n_groups = len(np.unique(groups))
    if n_groups == 1:  # possible when the training rows are split again
        return np.arange(len(groups)), np.arange(0)
    n_test_groups = max(1, round(_TEST_FRACTION * n_groups))
    splitter = GroupShuffleSplit(1, test_size=n_test_groups, random_state=int(rng.integers(2**31)))
    return next(splitter.split(groups, groups=groups))


def _split_by_time(time: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Unlike `TimeSeriesSplit`, this draws a random cutoff and keeps tied times together."""
    train_fraction = rng.uniform(*_TIME_CUTOFF_RANGE)
    fractions = [train_fraction, min(1, train_fraction + _TEST_FRACTION)]
    cutoff, end = np.quantile(time, fractions, method="higher")
    return np.flatnonzero(time < cutoff), np.flatnonzero((cutoff <= time) & (time <= end))


def _split_stratified(output: Output, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sample systematically along the sorted target, so that a rare class is in both sets.

    `StratifiedShuffleSplit` would reject a class with one row, and more classes than test rows.
    """
    strata = output.values
    if not output.is_classification:
        strata = strata.argsort(kind="stable").argsort() // _ROWS_PER_TARGET_BIN
    ranks = np.lexsort((rng.random(len(strata)), strata)).argsort()
    is_test = (ranks * _TEST_FRACTION + rng.random()) % 1 < _TEST_FRACTION
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)
