"""Tests between and within declared groups, for each type of column, target, storage and scorer."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_error_rate_holds, fit, make_survival_target, sample_labels
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from borutalite import audit

TARGETS = {
    "continuous": lambda rng, risk: risk + rng.normal(size=len(risk)),
    "binary": lambda rng, risk: sample_labels(rng, 1.5 * risk - 1),
    "classes": lambda rng, risk: np.array(list("abc"))[
        np.digitize(risk + rng.normal(size=len(risk)), [-1, 1])
    ],
    "count": lambda rng, risk: rng.poisson(np.exp(risk - 0.5)),
    "survival": lambda rng, risk: make_survival_target(
        rng.random(len(risk)) < 0.7, rng.exponential(np.exp(-risk))
    ),
}


def make_cohort(rng, sizes, target="continuous", effect=0.0):
    """Column x0 is a trait, and x1 varies within subjects. x6 to x8 are flags, and x9 is text."""
    subject = np.repeat(np.arange(len(sizes)), sizes)
    traits, noise = rng.normal(size=(len(sizes), 12))[subject], rng.normal(size=(len(subject), 12))
    X = pd.DataFrame(traits + 0.6 * noise * (np.arange(12) > 0)).add_prefix("x")
    X[["x6", "x7", "x8"]] = X[["x6", "x7", "x8"]] > 1
    X["x9"] = pd.cut(X["x9"], [-9, -1, 0, 1, 9], labels=list("abcd"))
    risk = rng.normal(size=len(sizes))[subject] + effect * (traits[:, 0] + noise[:, 1] / 2)
    return X, TARGETS[target](rng, risk), {"groups": subject}


@pytest.mark.parametrize("target", TARGETS)
def test_effects_between_and_within_groups_are_found(rng, target):
    X, y, arguments = make_cohort(rng, rng.integers(2, 15, 100), target, 1)
    report = fit(X, y, alpha=0.01, sample_weight=1 + rng.random(len(X)), **arguments).report()
    assert report.loc[report["selected"], "note"].to_dict() == {
        "x0": "tested on group means",
        "x1": "tested within groups",
    }


@pytest.mark.parametrize("target", ["continuous", "binary", "count"])
def test_error_rate_holds_for_very_unequal_groups(target):
    def make_data(rng):
        return make_cohort(rng, np.ceil(rng.lognormal(1.2, 1.3, 60)).astype(int), target)

    assert_error_rate_holds(make_data, 30)


@pytest.mark.parametrize("sizes", [(2 * 1.7 ** np.arange(10)).astype(int), [200, 200] + [3] * 30])
def test_error_rate_holds_for_independent_rows_in_unequal_groups(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def make_data(rng):
        return rng.normal(size=(len(groups), 10)), rng.normal(size=len(groups)), {"groups": groups}

    assert_error_rate_holds(make_data, 50)


def test_weak_trait_is_found_as_by_a_t_test_on_the_means():
    n_found = 0
    for seed in range(10):
        X, y, arguments = make_cohort(np.random.default_rng(seed), np.full(100, 8), effect=0.65)
        n_found += fit(X, y, random_state=seed, **arguments).support_[0]
    assert n_found >= 9


def test_varying_category_is_found_for_a_target_that_is_constant_within_groups(rng):
    subject = np.arange(3000) // 30
    X = pd.DataFrame(rng.normal(size=(3000, 3))).add_prefix("x")
    X["item"] = np.where(rng.random(3000) < 0.15, subject % 2, rng.integers(0, 5, 3000))
    X["item"] = np.array(list("abcde"))[X["item"]]
    assert fit(X, subject % 2, groups=subject, alpha=0.01).support_.tolist() == [0, 0, 0, 1]


def test_effect_on_one_of_many_classes_is_found_between_groups(rng):
    subject = np.arange(4000) // 20
    traits = rng.normal(size=(200, 5))[subject]
    y = (rng.gumbel(size=(4000, 6)) + np.outer(traits[:, 0], [0, 0, 1, 0, -1, 0])).argmax(axis=1)
    assert fit(traits, np.array(list("abcdef"))[y], groups=subject).support_[0]


def test_rare_flag_keeps_its_power_within_groups():
    n_found = 0
    for seed in range(6):
        rng, subject = np.random.default_rng(seed), np.arange(4000) // 100
        X = rng.random((4000, 20)) < 0.01 * rng.lognormal(0, 0.8, (40, 20))[subject]
        y = 3 * rng.normal(size=40)[subject] + 0.8 * X[:, 0] + rng.normal(size=4000)
        n_found += fit(X, y, groups=subject).support_[0]
    assert n_found >= 5


def test_sparse_table_too_wide_to_expand_is_averaged(rng, monkeypatch):
    monkeypatch.setattr("borutalite._data.storage.sparse._MIN_DENSE_CELLS", 1)
    author = np.arange(3000) // 30
    rates = np.where(np.arange(300) == 299, 0.002 + 0.08 * (author[:, None] % 2), 0.02)
    X = sparse.csr_array(
        rng.random((3000, 300)) < rates * rng.lognormal(0, 0.3, (100, 300))[author]
    )
    assert np.flatnonzero(fit(X, author % 2, groups=author, alpha=0.01).support_).tolist() == [299]


@pytest.mark.parametrize(
    "parameters",
    [
        {"estimator": LGBMRegressor(n_estimators=20, verbose=-1)},
        {"estimator": KNeighborsRegressor(40), "importance": "permutation"},
        {
            "estimator": make_pipeline(
                make_column_transformer((StandardScaler(), slice("x0", "x3"))), Ridge()
            )
        },
    ],
    ids=["lightgbm", "neighbours", "raw input"],
)
def test_estimator_and_audit_test_a_trait_of_few_subjects(rng, parameters):
    X, y, arguments = make_cohort(rng, np.full(36, 12), effect=2.5)
    X = X.iloc[:, :4]
    assert fit(X, y, **parameters, **arguments).support_[[0, 2, 3]].tolist() == [1, 0, 0]
    table = audit(X=X, y=y, random_state=0, **parameters, **arguments).table
    assert table.loc[["x0", "x2", "x3"], "significant"].tolist() == [1, 0, 0]


@pytest.mark.parametrize("role", ["datetime", "covariate"])
def test_null_date_or_covariate_is_tested_under_the_declared_groups(role):
    n_false = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        subject, period = np.divmod(rng.permutation(600), 10)
        days = rng.integers(0, 20_000, 60)[subject]
        X = pd.DataFrame({"x": rng.normal(size=600), "null": days})
        if role == "datetime":
            X["null"] = pd.Timestamp("1950") + pd.to_timedelta(days, "D")
        y = X["x"] + 2 * rng.normal(size=60)[subject] + rng.normal(size=600)
        covariates = "null" if role == "covariate" else None
        n_false += fit(X, y, groups=subject, time=period, covariates=covariates).support_[1]
    assert n_false <= 2
