"""A partitioned table gives the in-memory decisions, in any row order and on any workers."""

import os

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import fit, get_binomial_bound, sample_labels
from scipy.signal import lfilter

from borutalite._data.dataset import read_dataset
from borutalite._data.partitioned.storage import PartitionedStorage
from borutalite._data.row_arguments import RowArguments
from borutalite._dependence.design import make_design
from borutalite._inference import loop

ROW_COUNT, COLUMN_COUNT = 6000, 12
RELEVANT = {"x0", "x1"}


def to_dask_frame(X, n_partitions=4):
    return dd.from_pandas(
        pd.DataFrame(X).rename(columns=lambda j: f"x{j}"), npartitions=n_partitions
    )


def make_sorted_classes(rng):
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    y = sample_labels(rng, 0.3 * X[:, :2].sum(axis=1))
    return X[np.argsort(y, kind="stable")], np.sort(y), {}


def make_rare_class(rng):
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    return X, sample_labels(rng, 1.5 * X[:, :2].sum(axis=1) - 7), {}


def make_interaction(rng):
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    return X, X[:, 0] * X[:, 1] + rng.normal(size=ROW_COUNT), {}


def make_weighted_rows(rng):
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    weights = (X[:, 5] > 0) * rng.random(ROW_COUNT)
    y = np.where(weights > 0, 0.3 * X[:, :2].sum(axis=1), X[:, 7]) + rng.normal(size=ROW_COUNT)
    return X, y, {"sample_weight": weights}


def make_survival(rng):
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    fields = rng.random(ROW_COUNT) < 0.7, rng.exponential(np.exp(0.2 * X[:, :2].sum(axis=1)))
    return X, np.rec.fromarrays(fields, [("event", bool), ("time", float)]), {}


def make_batch_effects(rng):
    batch = rng.integers(0, 5, ROW_COUNT)
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT)) + rng.normal(size=(5, COLUMN_COUNT))[batch]
    return X, 0.2 * X[:, :2].sum(axis=1) + batch + rng.normal(size=ROW_COUNT), {"strata": batch}


def make_random_walks(rng):
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT + 1)).cumsum(axis=0)
    return X[:, :COLUMN_COUNT], X[:, :2].sum(axis=1) + X[:, COLUMN_COUNT], {}


def make_shuffled_time_series(rng):
    X, time = (
        lfilter([1], [1, -0.98], rng.normal(size=(ROW_COUNT, COLUMN_COUNT + 1)), axis=0),
        rng.permutation(ROW_COUNT),
    )
    return X[time, :COLUMN_COUNT], (X[:, :2].sum(axis=1) + X[:, COLUMN_COUNT])[time], {"time": time}


def make_shuffled_subjects(rng):
    subjects = rng.integers(0, 150, ROW_COUNT)
    X = rng.normal(size=(150, COLUMN_COUNT))[subjects] + 0.5 * rng.normal(
        size=(ROW_COUNT, COLUMN_COUNT)
    )
    return X, X[:, :2].sum(axis=1) + rng.normal(size=150)[subjects], {"groups": subjects}


def make_duplicates(rng, jitter=0):
    X, rows = rng.normal(size=(500, 20)), rng.integers(0, 500, ROW_COUNT)
    y = X[:, :2].sum(axis=1) + rng.normal(size=500)
    return X[rows] + jitter * rng.normal(size=(ROW_COUNT, 20)), y[rows], {}


def make_near_duplicates(rng):
    return make_duplicates(rng, 0.05)


@pytest.mark.parametrize(
    "make_data",
    [
        make_sorted_classes,
        make_rare_class,
        make_interaction,
        make_weighted_rows,
        make_survival,
        make_batch_effects,
        make_random_walks,
        make_shuffled_time_series,
        make_shuffled_subjects,
        make_duplicates,
        make_near_duplicates,
    ],
)
def test_decisions_and_structure_match_in_memory(make_data):
    X, y, arguments = make_data(np.random.default_rng(0))
    selector, in_memory = (
        fit(table, y, alpha=0.01, **arguments) for table in (to_dask_frame(X), X)
    )
    assert set(selector.get_feature_names_out()) == RELEVANT
    assert (selector.structure_, selector.shuffle_) == (in_memory.structure_, in_memory.shuffle_)


def test_partly_prewhitened_null_columns_are_not_confirmed_beside_relevant_ones():
    """Each partition is prewhitened alone, which leaves some of the subjects' effects in it."""
    n_false = 0
    for seed in range(8):
        X, y, arguments = make_shuffled_subjects(np.random.default_rng(seed))
        n_false += fit(to_dask_frame(X), y, alpha=0.01, **arguments).support_[2:].sum()
    assert n_false <= 1


@pytest.mark.parametrize("argument_name", ["strata", "covariates"])
def test_adjusted_values_and_decisions_match_in_memory(rng, argument_name):
    batch = rng.integers(0, 5, ROW_COUNT)
    confounder = batch if argument_name == "strata" else rng.normal(size=ROW_COUNT)
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT)) + 3 * confounder[:, None]
    y = 0.2 * X[:, :2].sum(axis=1) + confounder + rng.normal(size=ROW_COUNT)
    arguments = {argument_name: confounder}

    datasets = (
        read_dataset(table, y, RowArguments(**arguments)) for table in (to_dask_frame(X), X)
    )
    table, expected = (
        make_design(dataset, "rows").null_models[0].dataset.table for dataset in datasets
    )
    assert isinstance(table.storage, PartitionedStorage)
    values = table.read()
    assert np.abs(np.corrcoef(confounder, values.T)[0, 1:]).max() < 0.15  # 0.95 or more before
    # Scales and coefficients are fitted on a row sample, which differs for a partitioned table.
    tolerance = 0.02 if argument_name == "strata" else 0.25
    assert np.sqrt(np.mean((values - expected.read()) ** 2)) < tolerance
    cached_rows = table.sample_rows(100)
    np.testing.assert_allclose(table.read(cached_rows), values[cached_rows], atol=1e-12)

    selector, in_memory = (
        fit(table, y, alpha=0.01, **arguments) for table in (to_dask_frame(X), X)
    )
    assert set(selector.get_feature_names_out()) == RELEVANT
    np.testing.assert_array_equal(selector.support_, in_memory.support_)


def test_oversized_neighbour_search_raises(rng, monkeypatch):
    monkeypatch.setattr("borutalite._data.limits.MAX_LOADED_CELLS", 1000)
    X, y, _ = make_near_duplicates(rng)
    with pytest.raises(ValueError, match=r"latent subjects.*groups="):
        fit(to_dask_frame(X), y)


def test_error_rate_holds_for_partitions_sorted_by_the_target():
    false_positive_runs = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = da.from_array(rng.normal(size=(4000, 30)), chunks=(2000, -1))
        false_positive_runs += fit(X, np.arange(4000) // 1000 % 3, random_state=seed).support_.any()
    assert false_positive_runs <= get_binomial_bound(60)


def assert_same_result(expected, actual):
    np.testing.assert_array_equal(actual.importance_history_, expected.importance_history_)
    np.testing.assert_array_equal(actual.qvalues_, expected.qvalues_)


@pytest.mark.parametrize("make_data", [make_interaction, make_shuffled_time_series])
def test_result_is_identical_on_a_cluster_and_after_a_worker_restart(
    make_data, request, monkeypatch
):
    X, y, arguments = make_data(np.random.default_rng(0))
    local = fit(to_dask_frame(X), y, **arguments)
    client = request.getfixturevalue("client")
    with joblib.parallel_config(backend="dask"):
        assert_same_result(local, fit(to_dask_frame(X), y, n_jobs=2, **arguments))
    if arguments:
        return
    initial_pids, original_function = client.run(os.getpid), loop.run_tests

    def restart_worker_once(*args):
        if initial_pids == client.run(os.getpid):
            client.restart_workers([min(initial_pids)])
        return original_function(*args)

    monkeypatch.setattr(loop, "run_tests", restart_worker_once)
    assert_same_result(local, fit(to_dask_frame(X), y, **arguments))
    assert local.n_iter_ > 8 and initial_pids != client.run(os.getpid)
