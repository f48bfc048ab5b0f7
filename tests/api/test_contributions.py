"""The bias and terms of `contributions`, for each supported model."""

import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, linear_model, tree
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from borutalite import contributions


class ForestSubclass(ensemble.RandomForestRegressor):
    pass


SMALL_ENSEMBLE = {"n_estimators": 4}
LIGHTGBM_PARAMETERS = {
    **SMALL_ENSEMBLE,
    "verbose": -1,
    "min_child_samples": 3,
    "min_data_per_group": 3,
    "n_jobs": 1,
}
XGBOOST_PARAMETERS = {**SMALL_ENSEMBLE, "enable_categorical": True, "n_jobs": 1}
MODELS = [
    linear_model.LinearRegression(),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    tree.DecisionTreeRegressor(),
    tree.DecisionTreeClassifier(),
    tree.ExtraTreeClassifier(),
    ForestSubclass(**SMALL_ENSEMBLE),
    ensemble.RandomForestClassifier(**SMALL_ENSEMBLE, class_weight="balanced"),
    ensemble.ExtraTreesRegressor(**SMALL_ENSEMBLE),
    ensemble.ExtraTreesClassifier(**SMALL_ENSEMBLE),
    ensemble.GradientBoostingRegressor(**SMALL_ENSEMBLE, loss="huber"),
    ensemble.GradientBoostingClassifier(**SMALL_ENSEMBLE, subsample=0.7),
    ensemble.HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=3),
    ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=3),
    lightgbm.LGBMRegressor(**LIGHTGBM_PARAMETERS),
    lightgbm.LGBMRegressor(**LIGHTGBM_PARAMETERS, boosting_type="rf", colsample_bytree=0.7),
    lightgbm.LGBMClassifier(**LIGHTGBM_PARAMETERS),
    xgboost.XGBRegressor(**XGBOOST_PARAMETERS),
    xgboost.XGBRegressor(**XGBOOST_PARAMETERS, booster="dart", rate_drop=0.5),
    xgboost.XGBClassifier(**XGBOOST_PARAMETERS),
    xgboost.XGBClassifier(**XGBOOST_PARAMETERS, num_parallel_tree=2),
]


def predict_raw(model, X):
    if isinstance(model, xgboost.XGBModel):
        return model.predict(X, output_margin=True)
    if not is_classifier(model):
        return model.predict(X)
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(X, raw_score=True)
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return model.predict_proba(X)


def supports_categories(model):
    return type(model).__name__.startswith(("Hist", "LGBM", "XGB"))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([2, 4]), st.sampled_from([1, 40]), st.booleans())
def test_bias_and_terms_sum_to_the_raw_output(model, seed, n_classes, n_rows, joint):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(120, 4)), columns=list("abcd"))
    y = X["a"] * X["b"] + X["c"] + X["d"]
    y = pd.qcut(y, n_classes, labels=False) if is_classifier(model) else y
    if supports_categories(model):
        X["c"] = pd.Categorical(np.array(list("qwer"))[np.digitize(X["c"], [-1, 0, 1])])
    if get_tags(model).input_tags.allow_nan:
        X.loc[::6, "d"] = np.nan
    model, X = clone(model).fit(X, y), X[:n_rows]
    result, expected = contributions(model, X, joint), predict_raw(model, X)
    assert result.bias.shape == result.prediction.shape == expected.shape
    assert result.values.shape == (n_rows, len(result.features), *expected.shape[1:])
    np.testing.assert_allclose(result.bias + result.values.sum(axis=1), expected, atol=1e-5)
    np.testing.assert_allclose(contributions(model, X[::-1]).bias, result.bias, atol=1e-5)
    assert ((result.shares >= 0) & (result.shares <= 1)).all()
    assert result.to_frame().shape == (n_rows, result.values[0].size)


GRID_X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5, dtype=float)
GRID_Y = [0, 2, 10, 16] * 5


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(),
        ensemble.GradientBoostingRegressor(n_estimators=1, learning_rate=1),
        ensemble.HistGradientBoostingRegressor(max_iter=1, learning_rate=1, min_samples_leaf=1),
        lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, min_child_samples=1, verbose=-1),
        xgboost.XGBRegressor(n_estimators=1, learning_rate=1, reg_lambda=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_terms_of_a_small_tree_match_the_analytic_values(model):
    # The root's mean is 7. Splitting on x0 gives 1 and 13; then x1 gives 0, 2 and 10, 16.
    result = contributions(model.fit(GRID_X, GRID_Y), GRID_X[:4])
    np.testing.assert_allclose(result.bias, 7, atol=1e-5)
    np.testing.assert_allclose(result.values, [[-6, -1], [-6, 1], [6, -3], [6, 3]], atol=1e-5)
    np.testing.assert_allclose(result.shares[3], [6 / 16, 3 / 16], atol=1e-5)
    joint = contributions(model, GRID_X[:4], joint=True)
    assert joint.features == [("x0",), ("x0", "x1"), "remainder"]
    np.testing.assert_allclose(joint.values[3], [6, 3, 0], atol=1e-5)
    np.testing.assert_allclose(
        contributions(model, GRID_X[3:4], True, top=1).values, [[6, 3]], atol=1e-5
    )


@pytest.mark.parametrize("model", list(filter(supports_categories, MODELS))[::2])
def test_categorical_split_is_attributed_to_its_column(rng, model):
    X = pd.DataFrame({"a": 0.0, "kind": pd.Categorical(rng.choice(list("pqr"), 200)), "c": 1.0})
    values = contributions(clone(model).fit(X, X["kind"] == "q"), X).values
    assert np.abs(values).max(axis=0).astype(bool).tolist() == [False, True, False]


def test_early_stopped_xgboost_matches_approx_contribs(binary_data):
    X, y = binary_data
    model = xgboost.XGBClassifier(early_stopping_rounds=2)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    best_booster = model.get_booster()[: model.best_iteration + 1]
    expected = best_booster.predict(xgboost.DMatrix(X), pred_contribs=True, approx_contribs=True)
    for explained in (model, best_booster):
        np.testing.assert_allclose(contributions(explained, X).values, expected[:, :-1], atol=1e-4)


def test_linear_terms_and_other_containers(binary_data):
    X, y = binary_data
    model = linear_model.Ridge().fit(X, y)
    for container in (np.array, sparse.csr_matrix, np.ndarray.tolist):
        np.testing.assert_allclose(contributions(model, container(X)).values, X * model.coef_)
    frame = pl.DataFrame(X, schema=list("abcdefgh"))
    pipeline = make_pipeline(StandardScaler(), ForestSubclass(**SMALL_ENSEMBLE)).fit(frame, y)
    result = contributions(pipeline, frame)
    assert result.features == list("abcdefgh")
    np.testing.assert_allclose(result.prediction, pipeline.predict(frame), atol=1e-9)


@pytest.mark.parametrize(
    "model", [ForestSubclass(**SMALL_ENSEMBLE), lightgbm.LGBMRegressor(**LIGHTGBM_PARAMETERS)]
)
def test_tree_without_splits_has_zero_terms(model):
    result = contributions(model.fit(GRID_X, np.full(20, 3.0)), GRID_X[:1])
    assert (result.values.tolist(), result.bias.tolist()) == ([[0, 0]], [3])


@pytest.mark.parametrize(
    "model", [ForestSubclass(**SMALL_ENSEMBLE), lightgbm.LGBMRegressor(**LIGHTGBM_PARAMETERS)]
)
def test_reordered_columns_are_rejected(model):
    frame = pd.DataFrame(GRID_X, columns=["a b", "c"])
    model = clone(model).fit(frame, GRID_Y)
    for explained in (model, getattr(model, "booster_", model)):
        with pytest.raises(ValueError, match="feature names"):
            contributions(explained, frame[["c", "a b"]])


def test_peak_memory_is_proportional_to_the_output(rng):
    X = rng.normal(size=(20_000, 10))
    model = ForestSubclass(60, max_depth=6).fit(X[:500], X[:500].sum(axis=1))
    contributions(model, X[:2])
    tracemalloc.start()
    result = contributions(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * result.values.nbytes


def test_error_lists_the_supported_models():
    with pytest.raises(TypeError, match=r"KNeighborsRegressor.*LightGBM"):
        contributions(KNeighborsRegressor().fit(GRID_X, GRID_Y), GRID_X)
    for model in (ForestSubclass(), lightgbm.LGBMRegressor(), xgboost.XGBRegressor()):
        with pytest.raises(NotFittedError, match=r"not fitted.*LightGBM"):
            contributions(model, GRID_X)


@pytest.mark.parametrize("joint", [False, True])
def test_one_column_and_a_tree_without_a_split(joint):
    X, y = np.arange(30.0)[:, None], np.arange(30) < 1
    model = ensemble.RandomForestClassifier(10, random_state=0).fit(X, y)
    assert any(tree.get_depth() == 0 for tree in model.estimators_)
    np.testing.assert_allclose(
        contributions(model, X, joint).prediction, model.predict_proba(X), atol=1e-12
    )
