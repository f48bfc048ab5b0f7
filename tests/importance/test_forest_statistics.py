"""The error rate and the power of the default selector, by seeded simulation."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_error_rate_holds,
    count_false_alarms,
    fit,
    get_binomial_bound,
    get_confirmed,
    measure_quality,
    sample_labels,
)

from borutalite import datasets
from borutalite._data.dataset import read_dataset
from borutalite._dependence.design import make_design
from borutalite._importance.forest.scorer import ForestScorer
from borutalite._importance.scores import Purpose, RoundSpec


def make_weighted_by_null_column(rng):
    X = np.column_stack([rng.random(200) < 0.1, rng.normal(size=(200, 5))])
    return X, rng.normal(size=200), {"sample_weight": 1 + 20 * X[:, 0]}


# Labels with digits would be tried as dates, which takes longer than the rounds.
WORDS = np.array([a + b for a in "bcdfghklmn" for b in "bcdfghklmn"])


def make_mixed_types(rng):
    columns = {f"c{k}": WORDS[rng.integers(0, k, 200)] for k in (3, 20, 100)}
    columns["missing"] = np.where(rng.random(200) < 0.5, np.nan, rng.normal(size=200))
    return pd.DataFrame(columns), rng.random(200) < 0.2


# Small tables, since the number of runs gives the tests their power. The search for pairs needs
# 32 rows at each end of the target, so most must keep that many.
NOISE = {
    "plain": lambda rng: (rng.normal(size=(150, 50)), rng.integers(0, 2, 150)),
    "wide": lambda rng: (rng.normal(size=(30, 300)), rng.normal(size=30)),
    "narrow": lambda rng: (rng.normal(size=(80, 3)), rng.integers(0, 2, 80)),
    "correlated": lambda rng: (
        0.4 * rng.normal(size=(100, 45)) + np.repeat(rng.normal(size=(100, 3)), 15, axis=1),
        rng.normal(size=100),
    ),
    "heavy_tailed": lambda rng: (rng.standard_cauchy((100, 30)), rng.standard_cauchy(100)),
    "rare_class": lambda rng: (
        np.hstack([rng.normal(size=(400, 20)), rng.random((400, 20)) < 0.03]),
        rng.permutation(400) < 8,
    ),
    "many_classes": lambda rng: (rng.normal(size=(150, 10)), rng.integers(0, 20, 150)),
    "tiny": lambda rng: (rng.normal(size=(12, 8)), rng.permutation(12) % 2),
    "mixed": make_mixed_types,
    "weighted": make_weighted_by_null_column,
}


def test_error_rate_under_the_global_null():
    """The bound holds for each kind of table, and for all runs together, which is tighter."""
    n_runs = 150
    n_alarms = {name: count_false_alarms(make, n_runs) for name, make in NOISE.items()}
    assert max(n_alarms.values()) <= get_binomial_bound(n_runs), n_alarms
    assert sum(n_alarms.values()) <= get_binomial_bound(n_runs * len(NOISE)), n_alarms


@pytest.mark.parametrize("parameters", [{"max_iter": 10}, {"alpha": 0.01}, {"perc": 80}])
def test_error_rate_under_other_settings(parameters):
    assert_error_rate_holds(NOISE["plain"], 150, **parameters)


RECALL = {
    **dict.fromkeys(["friedman", "hypercube", "genes"], 0.98),
    **dict.fromkeys(["xor", "cardinality", "heavy_tail", "rare_flags", "dominant"], 0.95),
    **dict.fromkeys(["imbalanced", "multiclass", "subgroup", "many_classes"], 0.92),
    **dict.fromkeys(["drift", "panel", "walks", "oversampled", "by_class"], 0.9),
    **dict.fromkeys(["seasons", "turns", "visits", "blended", "jittered"], 0.9),
    "fading": 0.75,
}


@pytest.mark.parametrize("name", RECALL)
def test_recall_on_generated_data(name):
    recall, n_false = measure_quality(lambda seed: datasets.make(name, seed), 10)
    assert recall >= RECALL[name]
    assert n_false <= 1


def test_recall_on_a_tall_table():
    recall, n_false = measure_quality(lambda seed: datasets.make("tall", seed), 1, n_jobs=2)
    assert recall >= 0.95
    assert n_false <= 1


def test_most_columns_relevant(rng):
    X = rng.normal(size=(2000, 50))
    assert get_confirmed(X, X[:, :45].sum(axis=1) + 2 * rng.normal(size=2000)) == set(range(45))


@pytest.mark.parametrize("n_columns", [1, 3])
def test_very_few_columns(rng, n_columns):
    X = rng.normal(size=(200, n_columns))
    assert get_confirmed(X, X[:, 0] + rng.normal(size=200)) == {0}


def test_redundant_columns_are_all_confirmed(rng):
    X = rng.normal(size=(600, 20))
    X[:, 1], X[:, 2] = X[:, 0], X[:, 0] + 0.7 * rng.normal(size=600)
    assert get_confirmed(X, sample_labels(rng, 3 * X[:, 0])) == {0, 1, 2}


def test_a_truth_table_of_32_rows():
    a, b, *null_columns = (np.arange(32)[:, None] >> np.arange(5) & 1).T.astype(bool)
    X = np.column_stack([a, b, a | b, a & b, ~a, *null_columns])
    for seed in range(5):
        assert np.flatnonzero(fit(X, a ^ b, random_state=seed).support_).tolist() == [0, 1, 2, 3, 4]


def test_many_borderline_columns_give_a_stable_selection(rng):
    factor = rng.normal(size=(60, 1))
    X = factor * np.linspace(-2, 1.5, 600).clip(0) + rng.normal(size=(60, 600))
    a, b = (fit(X, factor[:, 0] > 0, random_state=seed).support_ for seed in (1, 2))
    assert (a & b).sum() / (a | b).sum() >= 0.9


def test_a_round_for_hits_finds_about_the_same_best_shadow(rng):
    X, y = rng.normal(size=(200, 1000)), rng.permutation(200) % 2
    scorer = ForestScorer(make_design(read_dataset(X, y), "rows").null_models[0])

    def get_best_shadow(seed, purpose):
        round_spec = RoundSpec(
            np.arange(50), np.arange(1000), np.random.SeedSequence(seed), purpose
        )
        return scorer(round_spec).shadow.max()

    full, reduced = (
        [get_best_shadow(seed, purpose) for seed in range(200)]
        for purpose in (Purpose.FULL, Purpose.HITS)
    )
    assert np.median(reduced) == pytest.approx(np.median(full), rel=0.04)
    assert np.corrcoef(full, reduced)[0, 1] > 0.8


def test_seeds_agree_on_the_qvalues_of_correlated_columns():
    """The shadows of one factor's columns all score high in the same rare round."""
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = 2 * rng.normal(size=(60, 1)) + rng.normal(size=(60, 1500))
    X[:, :300] += np.linspace(0.5, 3, 300) * y[:, None]
    fits = [fit(X, y, rule="fdr", random_state=seed) for seed in range(4)]
    counts = [selector.n_features_ for selector in fits]
    assert 50 < 0.85 * max(counts) < min(counts)
