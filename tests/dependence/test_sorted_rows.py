"""A sorted table gets the decisions of the shuffled one."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit, make_survival_target
from sklearn.datasets import make_blobs


def make_table(rng):
    X = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x")
    X["x1"] += X["x0"]
    site = rng.integers(0, 5, 600)
    X = X.assign(site=np.array(list("ceabd"))[site], tenure=rng.integers(0, 12, 600) ** 2)
    effects = X["x0"] + X["x2"] + site % 3 + X["tenure"] / 60
    return X, (effects + rng.normal(size=600)).to_numpy()


@pytest.mark.parametrize(
    "keys",
    [["x0"], ["y"], ["site", "x0"], ["site", "y"], ["tenure"], ["site", "tenure", "x2"]],
    ids="+".join,
)
@pytest.mark.parametrize("argument", [None, "strata", "covariates", "groups"])
def test_sort_by_columns_or_the_target_changes_no_decision(rng, keys, argument):
    X, y = make_table(rng)
    values = {"strata": X["site"], "groups": X["site"], "covariates": pd.Series(rng.random(600))}
    rows = X.assign(y=y).sort_values(keys).index
    selectors = [
        fit(
            X.loc[order],
            y[order],
            alpha=0.01,
            **{argument: values[argument][order]} if argument else {},
        )
        for order in (X.index, rows)
    ]
    assert selectors[1].structure_.time is None
    np.testing.assert_array_equal(selectors[1].support_, selectors[0].support_)


@pytest.mark.parametrize("keys", [["y"], ["subject", "y"], ["subject", "x0"]], ids="+".join)
def test_sort_within_many_groups_is_no_time(rng, keys):
    X, subject = pd.DataFrame(rng.normal(size=(500, 6))).add_prefix("x"), np.arange(500) // 10
    y = (
        X["x0"] + 0.4 * X["x1"] + 2 * rng.normal(size=50)[subject] + rng.normal(size=500)
    ).to_numpy()
    rows = X.assign(y=y, subject=subject).sort_values(keys).index
    selector = fit(X.loc[rows], y[rows], groups=subject[rows])
    assert selector.structure_.time is None and selector.support_[:2].all()


def test_sort_by_two_keys_with_many_values_is_no_series(rng):
    age, X = rng.integers(0, 60, 500), rng.normal(size=(500, 8))
    X[:, 1] += age / 20
    y, rows = age / 20 + X[:, 0] + rng.normal(size=500), np.lexsort((X[:, 0], age))
    assert fit(np.c_[X, age][rows], y[rows]).shuffle_ == "rows"


def test_sort_by_survival_time_is_no_series(rng):
    X, risk = make_table(rng)
    time, event = rng.exponential(np.exp(-risk)), rng.random(600) < 0.7
    rows = np.argsort(time)
    assert fit(X.iloc[rows], make_survival_target(event, time)[rows]).shuffle_ == "rows"


@pytest.mark.parametrize("n_classes", [3, 8])
def test_genes_sorted_by_class_get_the_decisions_of_shuffled_rows(rng, n_classes):
    """Samples were also processed in batches, which have an effect."""
    y = np.arange(96) * n_classes // 96
    X = rng.normal(size=(96, 500)) + 0.5 * rng.normal(size=(24, 500)).repeat(4, axis=0)
    X[:, :40] += 3 * (y[:, None] == np.arange(40) % n_classes)
    rows = rng.permutation(96)
    ordered, shuffled = fit(X, y), fit(X[rows], y[rows])
    assert ordered.shuffle_ == "rows" and ordered.support_[:40].mean() > 0.9
    assert np.mean(ordered.support_ != shuffled.support_) < 0.03


@pytest.mark.parametrize(("n_rows", "n_columns", "n_classes"), [(1000, 20, 20), (100, 10, 5)])
def test_classes_are_not_detected_as_subjects(n_rows, n_columns, n_classes):
    assert fit(*make_blobs(n_rows, n_columns, centers=n_classes, random_state=0)).support_.all()


def test_factorial_design_is_no_panel(rng):
    X = (np.arange(64)[:, None] >> np.arange(6)) % 2
    selector = fit(X, 3 * X[:, :3].sum(axis=1) + rng.normal(size=64))
    assert selector.shuffle_ == "rows" and selector.support_[:3].all()


def test_two_running_totals_are_a_series(rng):
    X = np.c_[rng.exponential(size=400).cumsum(), rng.normal(size=(400, 4))]
    with pytest.warns(UserWarning, match="shuffle='rows'"):
        assert fit(X, rng.exponential(size=400).cumsum()).decision_[0] == "tentative"
