"""Library parameters that refer to columns, classes or outputs, and unusual output shapes."""

import numpy as np
import pandas as pd
import pytest
from helpers import OptionalEstimator, build_estimator, fit, get_confirmed, make_survival_target
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

SMALL_ENSEMBLE = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1}
SMALL_CATBOOST = {"iterations": 15, "depth": 3, "thread_count": 1}
TARGETS = {
    "continuous": lambda y: y,
    "labels": lambda y: np.where(y > 0, "yes", "no"),
    "labels 1 and 2": lambda y: np.where(y > 0, 2, 1),
    "three classes": lambda y: np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])],
    "small proportion": lambda y: expit(y - 10),
    "proportion near one": lambda y: expit(y + 14),
    "two outputs": lambda y: np.column_stack([y, -y]),
    "two binary outputs": lambda y: np.column_stack([y > 0, y > 1]).astype(int),
    "survival": lambda y: make_survival_target(np.arange(len(y)) % 5 > 0, np.exp(-y)),
}


@pytest.fixture
def data(rng):
    """The target is the sum of `c`, `e` and noise."""
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdef"))
    return X, (X["c"] + X["e"] + rng.normal(size=400) / 2).to_numpy()


def make_catboost(variant, **parameters):
    if variant == "CatBoost":
        return OptionalEstimator("catboost.CatBoost", SMALL_CATBOOST | parameters)
    return OptionalEstimator(f"catboost.CatBoost{variant}", **SMALL_CATBOOST, **parameters)


def compute_logistic_gradients(labels, raw_scores):
    return expit(raw_scores) - labels, np.full(raw_scores.shape, 0.25)


def compute_softmax_gradients(labels, raw_scores):
    indicators = np.eye(raw_scores.shape[1])[labels.astype(int)]
    return softmax(raw_scores, axis=1) - indicators, np.full(raw_scores.shape, 0.25)


class TransposedRidge(Ridge):
    """Its `coef_` is (columns, 1)."""

    def fit(self, X, y):
        super().fit(X, y)
        self.coef_ = self.coef_[:, None]
        return self


F1_OF_YES = make_scorer(f1_score, pos_label="yes")
AUTO_CASES = {
    "scorer with pos_label": (
        GridSearchCV(
            DecisionTreeClassifier(max_depth=4), {"ccp_alpha": [1.0, 0.0]}, scoring=F1_OF_YES, cv=3
        ),
        "labels",
    ),
    "scoring of label 1": (
        GridSearchCV(DecisionTreeClassifier(max_depth=4), {"ccp_alpha": [1.0, 0.0]}, scoring="f1"),
        "labels",
    ),
    "early stopping": (LGBMClassifier(**SMALL_ENSEMBLE, early_stopping_round=3), "labels"),
    "base score for each output": (
        XGBRegressor(**SMALL_ENSEMBLE, base_score=[0.0, 1.0]),
        "two outputs",
    ),
    "cross entropy of labels": (
        make_catboost("Classifier", loss_function="CrossEntropy"),
        "labels",
    ),
    "class_weight": (LogisticRegression(class_weight={1: 1, 2: 3}), "labels 1 and 2"),
    "class_weight for each output": (
        RandomForestClassifier(**SMALL_ENSEMBLE, class_weight=[{0: 1, 1: 2}] * 2),
        "two binary outputs",
    ),
    "alpha for each output": (Ridge(alpha=np.array([1.0, 2.0])), "two outputs"),
    "bins for each column": (
        make_pipeline(KBinsDiscretizer([3, 4, 5, 6, 7, 8], encode="ordinal"), Ridge()),
        "continuous",
    ),
    "search over constraints": (
        GridSearchCV(
            DecisionTreeRegressor(max_depth=4), {"monotonic_cst": [[0, 0, 1, 0, 1, 0]]}, cv=2
        ),
        "continuous",
    ),
    "transposed coef_": (TransposedRidge(), "continuous"),
    "cross entropy": (
        LGBMRegressor(**SMALL_ENSEMBLE, objective="cross_entropy"),
        "small proportion",
    ),
    "logistic regression loss": (
        XGBRegressor(**SMALL_ENSEMBLE, objective="reg:logistic"),
        "proportion near one",
    ),
    "xgboost labels": (XGBClassifier(**SMALL_ENSEMBLE), "three classes"),
    "class_names": (make_catboost("Classifier", class_names=["no", "yes"]), "labels"),
    "class_weights": (make_catboost("Classifier", class_weights={"no": 1, "yes": 2}), "labels"),
    "ignored_features": (make_catboost("Regressor", ignored_features=["0", "b"]), "continuous"),
    "quantization": (
        make_catboost("Regressor", per_float_feature_quantization=["2:border_count=8"]),
        "continuous",
    ),
    "multilabel": (make_catboost("Classifier", loss_function="MultiLogloss"), "two binary outputs"),
    "base regressor": (make_catboost("CatBoost"), "continuous"),
    "coxnet": (
        OptionalEstimator(
            "sksurv.linear_model.CoxnetSurvivalAnalysis", penalty_factor=np.linspace(1, 2, 6)
        ),
        "survival",
    ),
    "cox penalties": (
        OptionalEstimator("sksurv.linear_model.CoxPHSurvivalAnalysis", alpha=np.linspace(1, 2, 6)),
        "survival",
    ),
    "componentwise": (
        OptionalEstimator(
            "sksurv.ensemble.ComponentwiseGradientBoostingSurvivalAnalysis", n_estimators=20
        ),
        "survival",
    ),
}
PERMUTATION_CASES = {
    "quantiles": (
        XGBRegressor(**SMALL_ENSEMBLE, objective="reg:quantileerror", quantile_alpha=[0.25, 0.75]),
        "continuous",
    ),
    "raw log-odds": (XGBClassifier(**SMALL_ENSEMBLE, objective="binary:logitraw"), "labels"),
    "custom binary loss": (
        LGBMClassifier(**SMALL_ENSEMBLE, objective=compute_logistic_gradients),
        "labels",
    ),
    "custom multiclass loss": (
        LGBMClassifier(**SMALL_ENSEMBLE, objective=compute_softmax_gradients),
        "three classes",
    ),
    "pos_label": (FixedThresholdClassifier(LogisticRegression(), pos_label="yes"), "labels"),
    "multiple quantiles": (
        make_catboost("Regressor", loss_function="MultiQuantile:alpha=0.25,0.75"),
        "continuous",
    ),
    "mean and variance": (
        make_catboost("Regressor", loss_function="RMSEWithUncertainty"),
        "continuous",
    ),
    "base classifier": (make_catboost("CatBoost", loss_function="MultiClass"), "three classes"),
    **{name: AUTO_CASES[name] for name in ("class_weight for each output", "multilabel")},
}


@pytest.mark.parametrize("name", AUTO_CASES)
def test_parameter_is_compatible_with_shadows_and_labels(data, name):
    (X, y), (estimator, target) = data, AUTO_CASES[name]
    estimator = build_estimator(estimator)
    assert fit(X, TARGETS[target](y), estimator=estimator, max_iter=20).support_[[2, 4]].all()


@pytest.mark.parametrize("name", PERMUTATION_CASES)
def test_permutation_importance_and_compact_selection_accept_the_prediction(data, name):
    (X, y), (estimator, target) = data, PERMUTATION_CASES[name]
    options = {"importance": "permutation", "select": "compact", "max_iter": 20}
    selector = fit(X, TARGETS[target](y), estimator=build_estimator(estimator), **options)
    assert selector.support_[[2, 4]].all()
    assert selector.get_support()[[2, 4]].all()


class SMOTENC(BaseEstimator):
    """Named like imbalanced-learn's sampler for tables with categorical columns."""

    def fit_resample(self, X, y):
        return X, y


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (
            LGBMRegressor(**SMALL_ENSEMBLE, forcedsplits_filename="splits.json"),
            "forcedsplits_filename",
        ),
        (
            LGBMRegressor(**SMALL_ENSEMBLE, categorical_feature=[6]),
            "categorical_feature .* column 6",
        ),
        (KNeighborsRegressor(metric_params={"w": np.ones(6)}), "metric_params"),
        (Lasso(precompute=np.eye(6)), "precompute"),
        (make_pipeline(SMOTENC(), Ridge()), "'smotenc' refers to particular columns"),
        (make_catboost("Classifier", target_border=0.5), "target_border"),
        (make_catboost("Regressor", input_borders="borders.tsv"), "input_borders"),
    ],
)
def test_parameter_that_cannot_be_remapped_is_rejected_by_name(data, estimator, name):
    with pytest.raises(ValueError, match=name):
        fit(data[0], data[1] > 0, estimator=build_estimator(estimator), importance="permutation")


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [("[0,1]", [[0, 1, 6, 7]]), ("[0,1],[2]", [[0, 1, 6, 7], [2, 8]]), ([[0, 1]], [[0, 1, 6, 7]])],
)
def test_lightgbm_interaction_constraints_include_the_shadows(data, constraints, expected):
    received = []

    def record_constraints(model, X, y):
        received.append(model.interaction_constraints)
        return model.booster_.feature_importance("gain")

    estimator = LGBMRegressor(**SMALL_ENSEMBLE, interaction_constraints=constraints)
    with pytest.warns(UserWarning, match="too few rounds"):
        fit(*data, estimator=estimator, importance=record_constraints, max_iter=1)
    assert received == [expected]


def test_category_with_more_levels_than_max_bins(data, rng):
    X = data[0].assign(town=rng.choice(list("abcdefghijklmnopqrst"), 400))
    estimator = HistGradientBoostingRegressor(max_bins=16, max_iter=10, max_depth=3)
    assert get_confirmed(X, data[1], estimator=estimator) == {"c", "e"}
