"""Duplicates, SMOTE samples and jittered copies."""

import numpy as np
import pytest
from helpers import fit, sample_labels
from scipy.spatial import KDTree


def oversample(rng, n_columns):
    """Return 1,000 original rows, and SMOTE samples that balance the classes."""
    X = rng.normal(size=(1000, n_columns))
    y = sample_labels(rng, X[:, :2].sum(axis=1) - 3)
    minority, n_new = X[y == 1], 1000 - 2 * y.sum()
    starts = rng.integers(len(minority), size=n_new)
    ends = KDTree(minority).query(minority, 6)[1][starts, rng.integers(1, 6, n_new)]
    samples = minority[starts] + rng.random((n_new, 1)) * (minority[ends] - minority[starts])
    rows = rng.permutation(1000 + n_new)
    return np.vstack([X, samples])[rows], np.append(y, np.ones(n_new, int))[rows]


@pytest.mark.parametrize(
    ("n_columns", "transform"),
    [
        (4, np.asarray),
        (60, np.asarray),
        (10, lambda X: X.round(1)),
        (30, lambda X: X.round(1)),
        (6, lambda X: np.c_[X, X[:, 2] * X[:, 3]]),
        (30, lambda X: np.c_[X, X[:, 2] * X[:, 3]]),
    ],
    ids=["narrow", "wide", "narrow rounded", "rounded", "narrow derived", "derived"],
)
def test_smote_samples_are_left_out(rng, n_columns, transform):
    X, y = oversample(rng, n_columns)
    selector = fit(transform(X), y)
    assert selector.structure_.n_counted_once == pytest.approx(len(y) - 1000, rel=0.03)
    assert selector.support_[:2].all() and selector.support_[2:].sum() <= 1


@pytest.mark.parametrize("n_columns", [2, 3, 5, 10])
def test_uniform_sample_with_a_product_has_no_structure(rng, n_columns):
    X = rng.random((1000, n_columns))
    X = np.column_stack([X, X[:, 0] * X[:, 1]])
    for y in (X[:, 0], (7 * X[:, 0]).astype(int)):
        assert str(fit(X, y).structure_) == "rows: 1,000\nindependent rows: about 1,000"


def test_rounded_surface_has_no_smote_samples():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        months, fee = rng.integers(1, 72, 4000), rng.uniform(20, 120, 4000).round(1)
        y = sample_labels(rng, fee / 40 - months / 12 - 1)
        assert fit(np.c_[months, fee, months * fee], y).structure_.n_counted_once == 0


def test_oversampled_discrete_rows_are_deduplicated(rng):
    answers = rng.integers(1, 6, (3000, 8))
    y = sample_labels(rng, 0.5 * answers[:, 0] - 3.7)
    rows = np.append(np.arange(3000), rng.choice(np.flatnonzero(y), 2000))
    selector = fit(answers[rows], y[rows], alpha=0.01)
    assert np.flatnonzero(selector.support_).tolist() == [0]
    assert selector.structure_.n_counted_once == pytest.approx(2000, abs=5)


@pytest.mark.parametrize("n_columns", [3, 8, 12])
def test_chance_duplicates_are_kept(rng, n_columns):
    X = rng.integers(0, 2, (5000, n_columns))
    selector = fit(X, sample_labels(rng, 0.4 * X[:, 0]), alpha=0.01)
    assert selector.structure_.n_counted_once == 0
    assert np.flatnonzero(selector.support_).tolist() == [0]


def test_chance_duplicates_are_kept_if_the_columns_determine_the_target(rng):
    X = rng.integers(0, 2, (3000, 10))
    assert fit(X, X[:, 0] & X[:, 1]).structure_.n_counted_once == 0


@pytest.mark.parametrize("n_originals", [60, 1500])
def test_jittered_copies_are_clusters(rng, n_originals):
    X, rows = rng.normal(size=(n_originals, 30)), rng.permutation(4 * n_originals) // 4
    y = sample_labels(rng, X[:, 0])[rows]
    selector = fit(X[rows] + 0.2 * rng.normal(size=(len(rows), 30)), y)
    assert selector.structure_.n_subjects == pytest.approx(n_originals, rel=0.02)


def test_smooth_target_of_few_columns_has_no_clusters():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 3))
        assert fit(X, sample_labels(rng, 2 * X[:, 0])).shuffle_ == "rows"


def test_shuffled_visits_of_many_patients_are_clusters():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        patient = rng.permutation(900) // 3
        X = rng.normal(size=(300, 100))[patient] + 0.7 * rng.normal(size=(900, 100))
        assert fit(X, patient % 2).structure_.n_subjects == pytest.approx(300, rel=0.1)
