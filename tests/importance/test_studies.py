"""Survival, ordered targets, covariates, gene lists and small samples."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from helpers import (
    OptionalEstimator,
    assert_error_rate_holds,
    build_estimator,
    fit,
    get_confirmed,
    make_survival_target,
    measure_quality,
    sample_labels,
)
from lightgbm import LGBMRanker
from sklearn.linear_model import LogisticRegression, Ridge
from xgboost import XGBRegressor

from borutalite._data.survival import Survival


def make_correlated_columns(rng, n_rows, n_columns):
    return rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, n_columns)) / 2 + rng.normal(
        size=(n_rows, n_columns)
    )


def make_trial(rng, effect=0.7, n_rows=400):
    """Columns 2 to 5 drift with the date of enrolment, and so are associated with censoring."""
    X, entry = rng.normal(size=(n_rows, 12)), rng.random(n_rows)
    X[:, 2:6] += 4 * entry[:, None]
    death, dropout = rng.exponential(6 * np.exp(effect * (X[:, 1] - X[:, 0]))), 8 - 7.5 * entry
    return X, make_survival_target(death <= dropout, np.minimum(death, dropout).round(1) + 0.1)


def test_cumulative_hazard_is_nelson_aalen(rng):
    reference = pytest.importorskip("sksurv.nonparametric").nelson_aalen_estimator
    y, strata = make_trial(rng)[1], rng.integers(0, 3, 400)
    expected = Survival(y["event"], y["time"]).compute_cumulative_hazard(strata)
    for in_stratum in strata == np.arange(3)[:, None]:
        times, hazard = reference(y["event"][in_stratum], y["time"][in_stratum])
        np.testing.assert_allclose(
            expected[in_stratum], hazard[np.searchsorted(times, y["time"][in_stratum])]
        )


SURVIVAL = {
    "forest": {},
    "weights": {"sample_weight": np.linspace(1, 2, 400)},
    "covariates": {"covariates": [2, 7]},
    "preset": {"estimator": "lightgbm"},
    "a plain regressor": {"estimator": Ridge()},
    "cox": {"estimator": OptionalEstimator("sksurv.linear_model.CoxPHSurvivalAnalysis", alpha=1)},
    "boosted cox": {
        "estimator": OptionalEstimator(
            "sksurv.ensemble.GradientBoostingSurvivalAnalysis", n_estimators=8, max_depth=1
        )
    },
    "xgboost": {
        "estimator": XGBRegressor(objective="survival:cox", n_estimators=10, max_depth=2, n_jobs=1)
    },
    "survival forest": {
        "estimator": OptionalEstimator(
            "sksurv.ensemble.RandomSurvivalForest",
            5,
            max_depth=3,
            max_features=0.5,
            low_memory=True,
        ),
        "importance": "permutation",
    },
}


@pytest.mark.parametrize("name", SURVIVAL)
def test_survival(rng, name):
    options = {key: build_estimator(value) for key, value in SURVIVAL[name].items()}
    selector = fit(*make_trial(rng), **options, select="compact")
    assert selector.task_ == "survival"
    assert selector.support_[:2].all() and selector.support_[2:].sum() <= 1
    assert selector.get_support()[:2].all() and selector.path_["score"].max() > 0.05
    assert selector.report().loc[["x0", "x1"], "direction"].tolist() == [1, -1]


@pytest.mark.parametrize("n_rows, n_seeds", [(300, 200), (20_000, 20)])
def test_censoring_is_no_signal(n_rows, n_seeds):
    assert_error_rate_holds(lambda rng: make_trial(rng, 0, n_rows), n_seeds)


@pytest.mark.parametrize(
    "event, time, message",
    [
        ([2, 1], [1, 2], "'e'.*True or False"),
        ([1, 0], [1, -2], "'t'"),
        ([0, 0], [1, 2], "censored"),
    ],
)
def test_bad_survival_is_named(binary_data, event, time, message):
    y = np.rec.fromarrays([np.tile(event, 200), np.tile(time, 200)], names="e,t")
    with pytest.raises(ValueError, match=message):
        fit(binary_data[0], y)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_order_of_categories_is_used(rng, kind):
    X, grades = rng.normal(size=(300, 10)), ["none", "mild", "fair", "bad", "dire"]
    y = pd.Series(pd.qcut(X[:, 0] - X[:, 1] + rng.normal(size=300), 5, grades))
    y = {
        "pandas": y,
        "polars": polars.Series(y.tolist(), dtype=polars.Enum(grades)),
        "arrow": pyarrow.chunked_array([pyarrow.array(y)]),
    }[kind]
    selector = fit(X, y)
    assert selector.task_ == "classification"
    assert selector.report().loc[["x0", "x1"], "direction"].tolist() == [1, -1]


def make_cohort(rng, target, effect, n_rows=600):
    """Age drives the outcome along a curve. Null columns of each type follow age too."""
    X, age = pd.DataFrame(rng.normal(size=(n_rows, 12))), rng.normal(size=n_rows)
    X[[2, 3]] += np.column_stack([age, 2 * np.abs(age)])
    X[4], X[5] = X[4] + 2 * age > 1, pd.qcut(X[5] + age, 4, list("wxyz")).astype(str)
    X[6] *= np.exp(age / 2)
    risk = 1.5 * np.abs(age) + age + effect * (X[0] - X[1]).to_numpy()
    y = {
        "binary": lambda: sample_labels(rng, risk - 1),
        "continuous": lambda: risk + rng.normal(size=n_rows) * np.exp(age / 3),
        "count": lambda: rng.poisson(np.exp(risk / 2 - 1)) + 0.0,
        "classes": lambda: np.array(list("abc"))[
            np.digitize(risk + rng.normal(size=n_rows), [0, 2])
        ],
        "survival": lambda: make_survival_target(
            rng.random(n_rows) < 0.8, rng.exponential(np.exp(-risk))
        ),
    }[target]()
    return X, y, {"covariates": pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], n_rows)})}


@pytest.mark.parametrize("target", ["binary", "continuous", "count", "classes", "survival"])
def test_column_must_be_associated_given_the_covariates(rng, target):
    X, y, arguments = make_cohort(rng, target, 0.7)
    assert fit(X, y).support_[[2, 4, 5]].all()
    assert fit(X, y, **arguments).support_[:2].all()
    assert_error_rate_holds(lambda rng: make_cohort(rng, target, 0), 80)


@pytest.mark.parametrize("model", [None, LogisticRegression()])
def test_covariate_by_name_is_tested_without_adjustment(rng, model):
    X, y, arguments = make_cohort(rng, "binary", 0.7)
    X = X.add_prefix("x").join(arguments["covariates"])
    assert get_confirmed(X, y, estimator=model, covariates=["age", "sex"]) == {"x0", "x1", "age"}


def test_fdr_confirms_by_qvalue_and_the_default_never_rejects_those(rng):
    X, y = rng.normal(size=(60, 1000)), np.arange(60) % 2
    X[:, :200] += y[:, None]
    by_qvalue, plain = fit(X, y, rule="fdr"), fit(X, y)
    np.testing.assert_array_equal(by_qvalue.support_, by_qvalue.qvalues_ <= 0.05)
    assert by_qvalue.support_[:200].mean() > 0.6 > plain.support_[:200].mean()
    assert by_qvalue.support_[200:].sum() < 0.1 * by_qvalue.support_.sum()
    assert (plain.decision_[plain.qvalues_ <= 0.05] != "rejected").all()


@pytest.mark.parametrize("n_rows, rule", [(12, "calibrated"), (12, "fdr"), (60, "fdr")])
def test_correlated_noise_is_rarely_confirmed(n_rows, rule):
    def make_noise(rng):
        return make_correlated_columns(rng, n_rows, 250), rng.permutation(n_rows) % 2

    assert_error_rate_holds(make_noise, 150, rule=rule)


@pytest.mark.parametrize("mixed_units", [False, True])
def test_large_effect_in_twelve_rows(rng, mixed_units):
    X, y = rng.normal(size=(12, 2000)), rng.permutation(12) % 2
    X[:, :20] += 10 * y[:, None]
    support = fit(X * 10.0 ** (mixed_units * rng.integers(-6, 6, 2000)), y).support_
    assert support[:20].mean() >= 0.9 and support[20:].sum() <= 4


def test_volatility_clustering_confirms_no_random_walk():
    def make_returns(rng):
        volatility = np.exp(np.sin(np.arange(1000) / 130 + 6 * rng.random()))
        return rng.normal(size=(1000, 10)).cumsum(axis=0), volatility * rng.normal(size=1000)

    assert_error_rate_holds(make_returns, 30)


def test_effects_and_directions(rng):
    X = pd.DataFrame(rng.normal(size=(5000, 4)), columns=["up", "down", "curved", "null"])
    X["smokes"] = np.where(rng.random(5000) < 0.7, "yes", "no")
    X["site"] = rng.choice(list("abc"), 5000)
    terms = [X["up"], -0.5 * X["down"], X["curved"].abs(), X["smokes"] == "yes", X["site"] == "b"]
    y = sum(terms) + rng.normal(size=5000)
    report = fit(X, y).report().loc[["up", "down", "curved", "smokes", "site"]]
    assert report["direction"].tolist() == [1, -1, 0, 1, 0]
    np.testing.assert_allclose(report["effect"], [t.std() / y.std() for t in terms], atol=0.05)


def test_ranker_is_scored_by_its_order(binary_data):
    X, y = binary_data
    ranker = LGBMRanker(n_estimators=10, n_jobs=1)
    assert get_confirmed(
        X, y, estimator=ranker, importance="permutation", groups=np.arange(400) // 10
    ) == {6, 7}


def test_classes_that_vary_by_stratum_keep_their_power():
    """Binary columns cannot be centred within strata, so their association with those remains."""

    def make_data(seed):
        rng = np.random.default_rng(seed)
        strata = rng.integers(0, 6, 1200)
        classes = (rng.gumbel(size=(1200, 6)) + rng.normal(size=(6, 6))[strata]).argmax(axis=1)
        X = rng.normal(size=(1200, 40))
        X[:, :10] += 0.25 * rng.normal(size=(6, 10))[classes]
        X[:, 30:] = X[:, 30:] + rng.normal(size=(6, 10))[strata] > 0
        return X, np.array(list("abcdef"))[classes], np.arange(40) < 10, {"strata": strata}

    recall, n_false = measure_quality(make_data, 10)
    assert recall > 0.7 and n_false < 1
    X, y, _, arguments = make_data(0)
    assert (fit(X, y, **arguments).report()["direction"] == 0).all()
