"""For each part of the forest, an effect that is often missed without that part."""

import numpy as np
import pytest
from helpers import measure_quality


def make_numeric(n_rows, n_columns, n_relevant, compute_mean):
    def make_data(rng):
        X = rng.normal(size=(n_rows, n_columns))
        return X, compute_mean(X) + rng.normal(size=n_rows), n_relevant

    return make_data


def make_heteroscedastic(rng):
    X = rng.normal(size=(1000, 50))
    return X, rng.normal(size=1000) * np.exp(0.15 * X[:, :4].sum(axis=1)), 4


def make_small_shifts_in_all_classes(rng):
    X, classes = rng.normal(size=(1200, 50)), np.arange(1200) % 12
    X[:, :10] += 0.17 * rng.choice([-1, 1], (12, 10))[classes]
    order = rng.permutation(1200)
    return X[order], np.array(list("abcdefghijkl"))[classes[order]], 10


def make_rare_class_with_rare_flags(rng):
    y = rng.permutation(1000) < 20
    X = np.hstack([rng.normal(size=(1000, 10)) + y[:, None], rng.random((1000, 300)) < 0.005])
    return X, y, 10


def make_twelve_rows(rng):
    X, y = rng.normal(size=(12, 2000)), rng.permutation(12) % 2
    X[:, :20] += 3.5 * y[:, None]
    return X, y, 20


def make_twelve_rows_in_mixed_units(rng):
    X, y = rng.normal(size=(12, 2000)), rng.permutation(12) % 2
    X[:, :20] += 5 * y[:, None]
    return X * 10.0 ** rng.integers(-6, 6, 2000), y, 20


def make_rare_words(rng):
    """Fifty rare binary columns occur in one class only. The counts beside them are noise."""
    y = rng.permutation(600) % 2
    rates = np.hstack([0.05 * np.tile(y[:, None], 50), np.full((600, 50), 0.025)])
    return np.hstack([rng.random((600, 100)) < rates, rng.poisson(1, (600, 600))]), y, 50


def make_parity_of_four(rng):
    X = rng.integers(0, 2, (500, 7))
    return X, X[:, :4].sum(axis=1) % 2, 4


def compute_weak_sum(X):
    return 0.2 * X[:, :10].sum(axis=1)


def compute_tail_steps(X):
    return 0.8 * (X[:, :5] > 1.7).sum(axis=1)


def compute_parabolas(X):
    return 0.13 * (X[:, :5] ** 2).sum(axis=1)


def compute_waves(X):
    return 0.35 * np.sin(5 * X[:, :5]).sum(axis=1)


def compute_weak_pairs(X):
    return 0.22 * (X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3])


def compute_subgroup_effect(X):
    return (X[:, 0] > 1.3) * X[:, 1]


def compute_weak_beside_strong(X):
    return 2 * X[:, :10].sum(axis=1) + 0.4 * X[:, 10:20].sum(axis=1)


# For each part: data that needs it, and the least mean recall, which is not reached without it.
CASES = {
    "trend test": (make_numeric(500, 50, 10, compute_weak_sum), 0.73),
    "cut tests": (make_numeric(1000, 50, 5, compute_tail_steps), 0.5),
    "quadratic test": (make_numeric(1000, 50, 5, compute_parabolas), 0.75),
    "omnibus test": (make_numeric(1000, 50, 5, compute_waves), 0.5),
    "dispersion test": (make_heteroscedastic, 0.7),
    "joint class test": (make_small_shifts_in_all_classes, 0.7),
    "skew damping": (make_rare_class_with_rare_flags, 0.85),
    "pair search": (make_numeric(1500, 20, 4, compute_weak_pairs), 0.5),
    "randomized trees": (make_parity_of_four, 0.85),
    "greedy trees": (make_numeric(2000, 50, 2, compute_subgroup_effect), 0.68),
    "residual target": (make_numeric(1000, 50, 20, compute_weak_beside_strong), 0.9),
    "variance moderation": (make_twelve_rows, 0.8),
    "uniform bin edges": (make_twelve_rows_in_mixed_units, 0.8),
    "null stratum of binary columns": (make_rare_words, 0.9),
    "Pareto tail": (make_numeric(200, 300, 1, lambda X: X[:, 0]), 1),
}


@pytest.mark.parametrize("part", CASES)
def test_recall(part):
    make_data, expected_recall = CASES[part]

    def make_seeded(seed):
        X, y, n_relevant = make_data(np.random.default_rng(seed))
        return X, y, np.arange(X.shape[1]) < n_relevant

    assert measure_quality(make_seeded, 20)[0] >= expected_recall
