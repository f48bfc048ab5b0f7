"""Large sparse tables, which cost their stored values."""

import tracemalloc

import numpy as np
import pytest
from helpers import assert_error_rate_holds, fit
from lightgbm import LGBMRegressor
from scipy import sparse

from borutalite._data import limits
from borutalite._data.dataset import read_dataset
from borutalite._data.table import read_table
from borutalite._importance.forest.feature_set import FeatureSet
from borutalite._importance.forest.storage.base import RowPairing
from borutalite._importance.forest.storage.dense import DenseBinnedTable
from borutalite._importance.forest.storage.sparse import bin_sparse_table
from borutalite._importance.forest.targets import make_targets


def make_word_counts(rng, n_rows, n_columns, n_stored, n_frequent=0):
    rows, columns = rng.integers(0, n_rows, n_stored), rng.integers(0, n_columns, n_stored)
    columns[: 100 * n_frequent] = np.arange(100 * n_frequent) // 100
    return sparse.csr_array((1.0 + rng.poisson(1, n_stored), (rows, columns)), (n_rows, n_columns))


@pytest.fixture
def irregular_table(rng):
    """Negative, tied and missing values, and columns that are full or empty."""
    X = rng.normal(size=(300, 70)).round(1) * (rng.random((300, 70)) < np.linspace(0, 1, 70))
    X[:30, 5] = np.nan
    return X


def bin_as_sparse(X):
    binned = bin_sparse_table(read_table(sparse.csc_array(X)), None)
    return binned, binned.sample_dense(np.arange(len(binned.info.columns)))[0]


def test_codes_keep_the_order_and_separate_zero(irregular_table):
    blocks = bin_as_sparse(irregular_table)[1]
    for j, column in enumerate(np.nan_to_num(irregular_table).T):
        codes = blocks.get_codes(j).astype(int)
        assert (np.diff(codes[np.argsort(column)]) >= 0).all()
        assert not set(codes[column == 0]) & set(codes[column != 0])
        assert blocks.info.min_codes[j] <= codes.min() and codes.max() <= blocks.info.max_codes[j]
    is_missing = blocks.get_codes(70) > blocks.info.min_codes[70]
    np.testing.assert_array_equal(is_missing, np.isnan(irregular_table[:, 5]))


@pytest.mark.parametrize("kind", ["continuous", "multiclass", "survival"])
def test_stored_values_give_the_bayes_factors_of_dense_codes(irregular_table, rng, kind):
    signal = irregular_table[:, 60] + rng.normal(size=300)
    y = {
        "continuous": signal,
        "multiclass": np.digitize(signal, [-1, 0, 1]).astype(str),
        "survival": np.rec.fromarrays([signal > -1, np.exp(signal)]),
    }[kind]
    target = make_targets(read_dataset(irregular_table, y))[0].trees.draw(0)
    binned, blocks = bin_as_sparse(irregular_table)
    dense = DenseBinnedTable(blocks.info, binned.sample, None, {}, blocks.codes)
    pairing = RowPairing(rng.integers(0, 300, 300, np.int32), None)
    actual, expected = (
        FeatureSet.create(table, np.arange(70)).run_marginal_tests(pairing, target)[0]
        for table in (binned, dense)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


def test_distinct_values_are_counted_as_in_a_dense_table(irregular_table):
    counts = [
        read_table(X).count_distinct_values(300)
        for X in (irregular_table, sparse.csr_array(irregular_table))
    ]
    np.testing.assert_array_equal(*counts)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rule": "classic", "max_iter": 20},
        {"groups": np.arange(40_000) // 4},
        {"time": np.arange(40_000)},
        {"strata": np.arange(40_000) % 3},
        {"select": "compact"},
        {"estimator": LGBMRegressor(n_jobs=1), "n_estimators": 3, "rule": "classic", "max_iter": 9},
    ],
    ids=lambda options: next(iter(options), "default"),
)
def test_billion_cells_cost_their_stored_values(rng, options):
    X = make_word_counts(rng, 40_000, 25_000, 100_000, n_frequent=3)
    y = X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=40_000)
    fit(X[:1000], y[:1000])  # compiling takes memory too
    tracemalloc.start()
    selector = fit(X, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.get_support()[:3].all() and selector.get_support().sum() < 10
    assert peak < 200e6


def test_noise_is_rarely_confirmed():
    def make_noise(rng):
        return make_word_counts(rng, 1000, 17_000, 100_000), rng.random(1000) < 0.1

    table = read_table(make_noise(np.random.default_rng(0))[0])
    assert len(table.list_dense_columns()) < table.n_columns
    assert_error_rate_holds(make_noise, 40)


def test_size_limit_counts_stored_values(rng, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_VALUES", 99)
    with pytest.raises(ValueError, match="stored values"):
        fit(make_word_counts(rng, 100, 100, 200), np.arange(100) % 2)


def test_values_that_single_precision_would_merge_keep_their_order():
    X = (1e12 + np.arange(200.0))[:, None]
    codes = bin_sparse_table(read_table(sparse.csc_array(X)), None).codes
    assert len(np.unique(codes)) > 50
