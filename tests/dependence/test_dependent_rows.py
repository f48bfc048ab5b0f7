"""Recall and false positives on time series, panels, duplicated rows and sorted tables."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import fit, get_confirmed, measure_quality, sample_labels
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.datasets import load_iris, make_classification

from borutalite import datasets

N_ROWS, N_COLUMNS = 2000, 30


def sample_ar1(rng, autocorrelation, n_columns=N_COLUMNS):
    return lfilter([1], [1, -autocorrelation], rng.normal(size=(N_ROWS, n_columns)), axis=0)


def sample_subject_columns(rng, subject, n_columns=N_COLUMNS):
    subject_effects = rng.normal(size=(subject.max() + 1, n_columns))[subject]
    return subject_effects + 0.4 * rng.normal(size=subject_effects.shape)


def make_autoregressive_table(rng, autocorrelation=0.97):
    X = np.column_stack(
        [
            sample_ar1(rng, autocorrelation, 1),
            rng.normal(size=(N_ROWS, 15)),
            sample_ar1(rng, autocorrelation, 14),
        ]
    )
    return X, X[:, 0] + X[:, 1] + X[:, 2] + 0.5 * sample_ar1(rng, autocorrelation, 1)[:, 0]


def make_random_walk_table(rng):
    return make_autoregressive_table(rng, autocorrelation=1)


def make_linear_trends(rng):
    X = np.linspace(0, 1, N_ROWS)[:, None] * rng.normal(0, 5, N_COLUMNS) + rng.normal(
        size=(N_ROWS, N_COLUMNS)
    )
    return X, X[:, :3].sum(axis=1) + np.linspace(0, 9, N_ROWS) + rng.normal(size=N_ROWS)


def make_cumulative_sums(rng):
    X = rng.exponential(size=(N_ROWS, N_COLUMNS + 1)).cumsum(axis=0)
    return X[:, :N_COLUMNS], X[:, :3].sum(axis=1) + X[:, N_COLUMNS]


def make_geometric_walks(rng):
    walks = 0.01 * sample_ar1(rng, 1, N_COLUMNS + 1)
    return np.exp(walks[:, :N_COLUMNS]), np.exp(walks[:, :3].sum(axis=1) + walks[:, N_COLUMNS])


def make_autocorrelated_classes(rng):
    X = sample_ar1(rng, 0.9)
    return X, X[:, :3].sum(axis=1) + sample_ar1(rng, 0.9, 1)[:, 0] > 0


def make_interleaved_panel(rng):
    subject = np.arange(N_ROWS) % 200
    X = sample_subject_columns(rng, subject)
    return X, X[:, :3].sum(axis=1) + rng.normal(size=200)[subject]


def make_panel_sorted_by_class(rng):
    subject = np.arange(N_ROWS) // 10
    X, y = sample_subject_columns(rng, subject), subject >= 100
    X[:, :3] += y[:, None]
    return X, y


def make_shuffled_panel(rng):
    subject = rng.permutation(np.repeat(np.arange(150), rng.integers(5, 36, 150)))
    X = sample_subject_columns(rng, subject)
    return X, X[:, :3].sum(axis=1) + rng.normal(size=150)[subject], {"groups": subject}


def make_batches(rng, as_classes=False):
    batch = rng.integers(0, 6, N_ROWS)
    X = rng.normal(size=(N_ROWS, N_COLUMNS)) + batch[:, None] * rng.normal(size=N_COLUMNS)
    centred = X[:, :3] - pd.DataFrame(X[:, :3]).groupby(batch).transform("mean").to_numpy()
    y = 0.4 * centred.sum(axis=1) + 0.6 * (batch - 2.5)
    return (
        X,
        sample_labels(rng, y) if as_classes else y + rng.normal(size=N_ROWS),
        {"strata": batch},
    )


def make_classification_batches(rng):
    return make_batches(rng, as_classes=True)


def make_duplicated_rows(rng):
    X = rng.normal(size=(300, N_COLUMNS))
    return np.tile(X, (5, 1)), np.tile(X[:, :3].sum(axis=1) + rng.normal(size=300), 5)


def create_sorted_table_factory(key):
    def make_sorted_table(rng):
        X = rng.normal(size=(N_ROWS, N_COLUMNS))
        X[:, 1] += X[:, 0]
        y = X[:, 0] + 0.2 * X[:, 2] + rng.normal(size=N_ROWS)
        y = y > 0 if "class" in key else y
        keys = {"target": [y], "column": [X[:, 0]], "class, then column": [X[:, 0], y]}[key]
        return X[np.lexsort(keys)], y[np.lexsort(keys)]

    return make_sorted_table


CASES = {
    make_case.__name__.removeprefix("make_"): make_case
    for make_case in (
        make_autoregressive_table,
        make_random_walk_table,
        make_linear_trends,
        make_cumulative_sums,
        make_geometric_walks,
        make_autocorrelated_classes,
        make_interleaved_panel,
        make_panel_sorted_by_class,
        make_shuffled_panel,
        make_batches,
        make_classification_batches,
        make_duplicated_rows,
    )
} | {
    f"sorted by {key}": create_sorted_table_factory(key)
    for key in ("target", "column", "class, then column")
}


@pytest.mark.parametrize("name", CASES)
def test_recall_is_high_and_false_positives_are_few(name):
    def make_data(seed):
        X, y, *fit_arguments = CASES[name](np.random.default_rng(seed))
        return X, y, np.arange(N_COLUMNS) < 3, *fit_arguments

    recall, false_positives = measure_quality(make_data, 10)
    assert recall >= 0.9
    assert false_positives <= 1


def test_thresholded_random_walk_target_gives_few_false_positives():
    def make_data(seed):
        X = sample_ar1(np.random.default_rng(seed), 1)
        return X, X[:, 0] > np.median(X[:, 0]), np.arange(N_COLUMNS) == 0

    assert measure_quality(make_data, 10)[1] <= 1


@pytest.mark.parametrize(
    ("name", "shuffle", "reason"),
    [
        ("friedman", "rows", "No column shares a dependence"),
        ("by_class", "rows", "sorted"),
        ("oversampled", "rows", "duplicates"),
        ("drift", "blocks", "permute blocks"),
        ("panel", "blocks", "150 subjects"),
        ("walks", "differences", "trend"),
    ],
)
def test_permutation_scheme_is_reported(name, shuffle, reason):
    selector = fit(*datasets.make(name, 0)[:2])
    assert selector.shuffle_ == shuffle
    assert reason in selector.shuffle_reason_


def test_shuffle_overrides_the_permutation_scheme():
    X, y, relevant = datasets.make("drift", 0)
    assert fit(X, y, shuffle="rows").support_[~relevant].sum() > 20
    selector = fit(X, y, shuffle="blocks")
    assert selector.shuffle_ == "blocks"
    assert selector.support_[~relevant].sum() <= 1


def test_iris_rows_are_treated_as_independent():
    selector = fit(*load_iris(return_X_y=True))
    assert selector.shuffle_ == "rows"
    assert selector.support_.all()


@pytest.mark.parametrize("n_clusters", [1, 2, 8])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_rows_sorted_by_cluster_are_treated_as_independent(n_clusters, n_classes):
    parameters = {"n_informative": 5, "n_classes": n_classes, "n_clusters_per_class": n_clusters}
    for seed in range(5):
        X, y = make_classification(
            1000, flip_y=0.05, shuffle=False, random_state=seed, **parameters
        )
        assert fit(X, y).shuffle_ == "rows"


def test_interleaved_classes_are_not_detected_as_subjects(rng):
    y, X = np.arange(3000) % 50, rng.normal(size=(3000, 10))
    X[:, :5] += 2 * (y[:, None] == np.arange(5))
    assert get_confirmed(X, y) == set(range(5))


def test_interleaving_period_is_not_confused_with_its_multiple(rng):
    subject = np.arange(1200) % 12
    X = rng.normal(size=(12, 30))[subject] + 0.5 * rng.normal(size=(1200, 30))
    y = rng.normal(size=12)[subject] + np.tile(rng.normal(size=60), 20) + rng.normal(size=1200)
    assert fit(X, y).structure_.n_subjects == 12


def test_date_is_confirmed_if_the_target_has_a_trend(rng):
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=600), "null": rng.normal(size=600)})
    assert get_confirmed(frame, np.linspace(0, 2, 600) + rng.normal(size=600)) == {"date"}


def test_hour_is_confirmed_in_an_hourly_series(rng):
    X = np.column_stack([np.arange(N_ROWS) % 24, sample_ar1(rng, 0.9, 5)])
    y = 4 * np.sin(X[:, 0] / 24 * 2 * np.pi) + X[:, 1] + sample_ar1(rng, 0.8, 1)[:, 0]
    assert get_confirmed(X, y) == {0, 1}


def test_dominant_column_does_not_mask_autocorrelation(rng):
    X = np.column_stack([rng.normal(size=N_ROWS), sample_ar1(rng, 1, 10)])
    assert get_confirmed(X, 50 * X[:, 0] + 0.1 * sample_ar1(rng, 1, 1)[:, 0]) == {0}


def test_weak_autocorrelation_in_a_table_sorted_by_class_keeps_recall(rng):
    X, y = sample_ar1(rng, 0.4)[:200], np.arange(200) // 100
    X[:, :3] += y[:, None]
    selector = fit(X, y)
    assert selector.support_[:3].all()
    assert "pass groups" in selector.shuffle_reason_


@given(
    st.integers(0, 10_000),
    st.integers(6, 60),
    st.sampled_from(["groups", "time", "coordinates", None]),
)
def test_small_dependent_table_gets_a_decision_for_each_column(seed, n_rows, argument):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(n_rows, 5)).cumsum(axis=0) / rng.integers(1, 9))
    X[rng.random(X.shape) < 0.1], X[:, 4] = np.nan, rng.choice([np.nan, np.inf, 0])
    y = np.append(np.round(rng.normal(size=n_rows - 1).cumsum() / rng.integers(1, 9)), 99)
    labels = np.append(rng.integers(0, rng.integers(1, n_rows), (n_rows - 1, 2)), [[99, 0]], axis=0)
    row_arguments = (
        {argument: labels if argument == "coordinates" else labels[:, 0]} if argument else {}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        assert len(fit(X, y, **row_arguments).report()) == 5


def test_alternating_classes_are_treated_as_independent(rng):
    X, y = rng.normal(size=(60, 100)), np.arange(60) % 2
    X[:, :10] += 2 * y[:, None]
    assert get_confirmed(X, y) == set(range(10))
