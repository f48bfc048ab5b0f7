"""Compact selection and `max_features`, through the public API."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import fit, sample_labels
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from borutalite import datasets


def fit_compact(X, y, **parameters):
    return fit(X, y, **{"select": "compact", **parameters})


def get_selection_order(selector):
    return list(selector.report()["order"].dropna().sort_values().index)


def get_signals(selector):
    """Return the first letter of each selected column, which names its latent signal."""
    return [name[0] for name in get_selection_order(selector)]


@pytest.fixture
def redundant_data(rng):
    """Three latent signals of decreasing strength, four noisy copies of each, and null columns."""
    latent = rng.normal(size=(1500, 3))
    X = {
        f"{name}{k}": values + 0.03 * rng.normal(size=1500)
        for name, values in zip("abc", latent.T, strict=True)
        for k in range(4)
    }
    X |= {f"null{k}": rng.normal(size=1500) for k in range(8)}
    return pd.DataFrame(X), latent @ [3, 2, 1] + rng.normal(size=1500)


@pytest.mark.parametrize(
    "estimator",
    [None, Ridge(500), RandomForestRegressor(20, max_depth=3, max_features=1)],
    ids=["default", "ridge", "forest"],
)
def test_one_of_six_duplicates_is_selected_as_proxy_for_the_others(rng, estimator):
    X = pd.DataFrame(rng.normal(size=(500, 6))[:, [0] * 6 + [1, 2, 3]]).add_prefix("x")
    selector = fit_compact(X, X["x0"] + rng.normal(size=500), estimator=estimator, alpha=0.01)
    (selected,) = selector.get_feature_names_out()
    assert selector.support_[:6].all()
    assert selector.report()["stand_in_for"].dropna().tolist() == [selected] * 5


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        "lightgbm",
        Ridge(1000),
        RandomForestRegressor(15, max_depth=8, max_features=0.3, max_samples=0.3),
    ],
    ids=["default", "lightgbm", "ridge", "forest"],
)
def test_each_signal_is_selected_once_in_order_of_strength(redundant_data, estimator):
    selector = fit_compact(*redundant_data, estimator=estimator, n_estimators=None, max_features=3)
    assert get_signals(selector) == list("abc")
    proxies = selector.report()["stand_in_for"].dropna()
    assert len(proxies) and all(name[0] == proxy[0] for name, proxy in proxies.items())


def test_path_scores_match_r_squared_and_decisions_are_unchanged(redundant_data):
    selector, all_relevant = fit_compact(*redundant_data), fit(*redundant_data)
    assert get_signals(selector) == list("abc")
    np.testing.assert_array_equal(selector.decision_, all_relevant.decision_)
    assert not hasattr(all_relevant, "path_")
    path = selector.path_.set_index("n_features")
    np.testing.assert_allclose(path.loc[[1, 2, 3], "score"], np.array([9, 13, 14]) / 15, atol=0.06)
    assert path["std_error"].between(0.002, 0.03).all()
    restored = pickle.loads(pickle.dumps(selector))
    pd.testing.assert_frame_equal(restored.report(), selector.report())
    assert b"borutalite._" not in pickle.dumps(selector)


def test_max_features_ranks_distinct_signals_before_redundant_columns(redundant_data):
    selected = get_signals(fit(*redundant_data, max_features=5))
    assert len(selected) == 5 and selected[:3] == list("abc")


def test_keep_columns_rank_first_and_displace_redundant_columns(redundant_data):
    order = get_selection_order(fit_compact(*redundant_data, keep=["null0", "b2"]))
    assert set(order[:2]) == {"null0", "b2"} and [name[0] for name in order[2:]] == list("ac")


def test_interacting_columns_are_selected_together(rng):
    X = rng.normal(size=(2000, 30))
    X[:, 10:20] = X[:, [2]] + 0.1 * X[:, 10:20]
    y = sample_labels(rng, 3 * np.sign(X[:, 0] * X[:, 1]) + X[:, 2])
    assert fit_compact(X, y).get_support()[:2].all()


TARGETS = {
    "two classes": lambda y: y > 0,
    "five classes": lambda y: pd.qcut(y, 5, labels=list("vwxyz")).astype(str),
    "twenty classes": lambda y: pd.qcut(y, 20).astype(str),
    "two outputs": lambda y: np.column_stack([1e6 * y, y > 1]),
    "outlier": lambda y: np.append(1e5, y[1:]),
}


@pytest.mark.parametrize("name", TARGETS)
def test_strongest_signals_are_selected_for_each_target_type(redundant_data, name):
    selected = get_signals(fit_compact(redundant_data[0], TARGETS[name](redundant_data[1])))
    assert selected[:2] == list("ab") and len(selected) <= 5


@pytest.mark.filterwarnings("error")
def test_sparse_input_with_sample_weights_selects_each_signal_once(redundant_data, rng):
    X, y = redundant_data
    X_sparse = sparse.csr_array(X.clip(lower=-1).to_numpy() + 1)
    selected = fit_compact(X_sparse, y, sample_weight=rng.random(1500) + 0.5).get_support(
        indices=True
    )
    assert list(selected // 4) == [0, 1, 2]


def test_subset_depends_on_the_estimator(rng):
    """Trees fit the quadratic term from `x` alone, but a linear model needs its own column."""
    X = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("xabc")).eval("square = x ** 2")
    y = 3 * X["x"] + X["square"] + 0.3 * rng.normal(size=1500)
    assert get_selection_order(fit_compact(X, y, estimator=LinearRegression())) == ["x", "square"]
    assert get_selection_order(
        fit_compact(X, y, estimator=LGBMRegressor(n_estimators=50, n_jobs=1))
    ) == ["x"]


def test_pipeline_may_select_columns_by_name(redundant_data, rng):
    X, y = redundant_data
    X = X[["a0", "a1", "null0"]].assign(plan=np.where(X["b0"] > 0, "pro", "basic"))
    encoder = make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler())
    estimator = make_pipeline(encoder, LogisticRegression(C=0.1))
    assert get_signals(fit_compact(X, y > 0, estimator=estimator)) == list("ap")


def test_borderline_columns_are_selected_if_they_jointly_improve_the_score(rng):
    X = rng.normal(size=(3000, 60))
    y = X[:, 0] + 0.1 * X[:, 1:50].sum(axis=1) + 0.3 * rng.normal(size=3000)
    selector = fit_compact(X, y, estimator=LinearRegression(), alpha=1e-9, max_iter=60)
    assert selector.get_support()[:50].sum() > max(40, selector.support_.sum())


def test_path_is_empty_without_confirmed_columns(rng):
    X = rng.normal(size=(300, 20))
    selector = fit_compact(X, rng.normal(size=300), alpha=0.001)
    assert not selector.get_support().any() and selector.path_.empty


def test_path_does_not_depend_on_n_jobs(redundant_data):
    serial, parallel = (fit_compact(*redundant_data, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(serial.path_, parallel.path_)
    assert get_selection_order(serial) == get_selection_order(parallel)


@pytest.mark.parametrize("n_subsets", [0, 2])
def test_timeout_during_elimination_keeps_every_signal(redundant_data, monkeypatch, n_subsets):
    timestamps = iter([0] * 2 * n_subsets)
    monkeypatch.setattr(
        "borutalite._selection.compact.elimination.get_time", lambda: next(timestamps, np.inf)
    )
    selector = fit_compact(*redundant_data, max_time=1000)
    assert selector.stop_reason_ == "max_time"
    assert set(get_signals(selector)) >= set("abc")


@pytest.mark.parametrize(
    "limits",
    [
        {"min_features": 3, "max_features": 2},
        {"keep": ["a0", "b0"], "max_features": 1},
        {"keep": ["a0"], "feature_groups": {"a": ["a0", "a1"]}, "max_features": 1},
        {"max_features": 0},
    ],
)
def test_contradictory_size_limits_raise(redundant_data, limits):
    with pytest.raises(ValueError, match="max_features"):
        fit(*redundant_data, **limits)


def test_setting_select_after_fit_raises(redundant_data):
    with pytest.raises(ValueError, match="fit again"):
        fit(*redundant_data).set_params(select="compact").get_support()


@pytest.mark.parametrize("name", ["panel", "walks", "oversampled", "seasons"])
def test_relevant_columns_are_selected_with_dependent_rows(name):
    X, y, relevant = datasets.make(name, 0)
    assert fit_compact(X, y).get_support()[relevant].sum() >= 2


def test_early_stopping_works_with_a_single_training_group(binary_data):
    estimator = LGBMRegressor(n_estimators=10, early_stopping_round=2, n_jobs=1)
    X, groups = binary_data[0], np.arange(400) // 200
    selector = fit_compact(X, X[:, 0], groups=groups, estimator=estimator, keep=[0], max_iter=10)
    assert selector.path_["score"].iloc[0] > 0.5


@pytest.mark.parametrize("estimator", [Ridge(), LogisticRegression()], ids=["ridge", "logistic"])
def test_baseline_loss_uses_sample_weights(rng, estimator):
    """With an unweighted baseline, an estimator would score for fitting the weighted mean."""
    X = rng.normal(size=(2000, 2))
    y = X[:, 0] + 2 * rng.normal(size=2000) > 0
    selector = fit_compact(X, y, estimator=estimator, sample_weight=np.where(y, 1, 5), keep=[0])
    assert 0.03 < selector.path_["score"].iloc[0] < 0.2
