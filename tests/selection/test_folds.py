"""The folds and the row subsample of a compact selection."""

import numpy as np
import pytest

from borutalite._data.dataset import read_dataset
from borutalite._data.row_arguments import RowArguments
from borutalite._selection.compact.folds import make_folds
from borutalite._selection.compact.subsampling import subsample_rows


def make_dataset(rng, y, **row_arguments):
    return read_dataset(rng.normal(size=(len(y), 2)), y, RowArguments(**row_arguments))


@pytest.mark.parametrize("arguments", [["groups"], ["time"], ["groups", "time"]], ids="+".join)
def test_folds_respect_groups_and_time(rng, arguments):
    groups, time = rng.integers(0, 30, 600), rng.integers(0, 50, 600)
    row_arguments = {name: {"groups": groups, "time": time}[name] for name in arguments}
    folds = make_folds(make_dataset(rng, rng.normal(size=600), **row_arguments), rng)
    assert len(folds) == 4
    for train_rows, test_rows in folds:
        assert "groups" not in arguments or not np.isin(groups[test_rows], groups[train_rows]).any()
        assert "time" not in arguments or time[train_rows].max() < time[test_rows].min()


def test_spatial_folds_are_strips_across_the_longest_axis(rng):
    coordinates = rng.random((400, 2)) * [1, 10]
    folds = make_folds(make_dataset(rng, rng.normal(size=400), coordinates=coordinates), rng)
    strips = np.argsort(coordinates[:, 1]).reshape(4, 100)
    np.testing.assert_array_equal([fold.test_rows for fold in folds], np.sort(strips))


def test_two_time_values_give_one_fold(rng):
    time = np.arange(100) % 2
    ((train_rows, test_rows),) = make_folds(make_dataset(rng, rng.normal(size=100), time=time), rng)
    np.testing.assert_array_equal(train_rows, np.flatnonzero(time == 0))
    np.testing.assert_array_equal(test_rows, np.flatnonzero(time == 1))


def test_fold_without_earlier_rows_is_omitted(rng):
    """One group fills the early rows, so the fold that tests it has no training rows."""
    time = np.arange(400)
    groups = np.digitize(time, [330, 350, 370])
    dataset = make_dataset(rng, rng.normal(size=400), groups=groups, time=time)
    for _ in range(5):
        folds = make_folds(dataset, rng)
        assert folds and all(len(fold.train_rows) for fold in folds)


@pytest.mark.filterwarnings("error")
def test_folds_are_stratified_even_if_a_class_is_smaller_than_the_fold_count(rng):
    y = np.repeat(["a", "b", "c"], [190, 8, 2])
    folds = make_folds(make_dataset(rng, y), rng)
    assert [np.count_nonzero(y[fold.test_rows] == "b") for fold in folds] == [2] * 4


@pytest.mark.parametrize("groups", [None, np.arange(200) // 5], ids=["rows", "groups"])
def test_folds_are_seeded_by_the_generator(rng, groups):
    dataset = make_dataset(rng, rng.normal(size=200), groups=groups)
    first, repeated, other = (
        make_folds(dataset, np.random.default_rng(seed))[0].test_rows.tolist() for seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_subsample_keeps_a_rare_class_and_its_weighted_proportion(rng):
    y = np.arange(200_000) < 1000
    dataset = subsample_rows(read_dataset(rng.normal(size=(200_000, 1)), y), rng)
    values = dataset.outputs[0].values
    assert values.sum() == 1000 and len(values) < 52_000
    assert np.average(values, weights=dataset.weights) == pytest.approx(0.005, rel=0.05)
