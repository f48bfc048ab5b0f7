"""`contributions` returns the same terms for any container, or raises an informative error."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import make_survival_target
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBRegressor

from borutalite import contributions

pytestmark = pytest.mark.filterwarnings("error")

BOOSTERS = {
    "lightgbm": LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, min_data_per_group=5),
    "xgboost": XGBRegressor(n_estimators=5, n_jobs=1),
    "histogram": HistGradientBoostingRegressor(max_iter=5),
}
NUMERIC_MODELS = {**BOOSTERS, "forest": RandomForestRegressor(3), "ridge": Ridge()}
ENCODER = make_column_transformer((OneHotEncoder(), ["level"]), remainder="passthrough")
CATEGORICAL_MODELS = {**BOOSTERS, "pipeline": make_pipeline(ENCODER, Ridge())}
CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "arrow with index": lambda frame: pa.Table.from_pandas(frame, preserve_index=True),
    "array": lambda frame: frame.to_numpy(),
}


@pytest.mark.parametrize("name", NUMERIC_MODELS)
@pytest.mark.parametrize("fitted_on", ["pandas", "polars", "array"])
def test_numeric_terms_do_not_depend_on_the_container(rng, name, fitted_on):
    X = pd.DataFrame(rng.normal(size=(200, 3)).clip(0), columns=["a", "b", "c d"])
    model = clone(NUMERIC_MODELS[name]).fit(CONTAINERS[fitted_on](X), X["a"] - X["b"])
    expected = contributions(model, CONTAINERS[fitted_on](X)).values
    inputs = [convert(X) for convert in CONTAINERS.values()]
    if (name, fitted_on) != ("xgboost", "array"):  # XGBoost then reads implicit zeros as missing
        inputs.append(sparse.csr_array(X))
    for table in inputs:
        np.testing.assert_allclose(contributions(model, table).values, expected)


@pytest.mark.parametrize("name", CATEGORICAL_MODELS)
@pytest.mark.parametrize("levels", [["q", "p", "r"], [30, 10, 20]], ids=["text", "numbers"])
def test_categorical_terms_do_not_depend_on_the_container(rng, name, levels):
    codes = rng.integers(3, size=200)
    X = pd.DataFrame({"a": rng.normal(size=200), "level": pd.Categorical.from_codes(codes, levels)})
    model = clone(CATEGORICAL_MODELS[name]).fit(X, X["a"] + 3 * (codes == 1))
    X = X[codes > 0]  # drop one level, so that recoding would change the result
    expected = contributions(model, X).values
    assert expected[:, 1].std() > 0.1
    for frame in (X, X.assign(level=X["level"].tolist())):
        for convert in CONTAINERS.values():
            np.testing.assert_allclose(contributions(model, convert(frame)).values, expected)


def test_lightgbm_category_codes_and_models_fitted_on_arrays(rng):
    codes = rng.integers(3, size=200)
    X = pd.DataFrame(
        {"a": rng.random(200), "level": pd.Categorical.from_codes(codes, [10, 20, 30])}
    )
    model = clone(BOOSTERS["lightgbm"]).fit(X, codes == 1)
    result = contributions(model, X.assign(level=codes).to_numpy())
    np.testing.assert_allclose(result.prediction, model.predict(X))
    slicing_pipeline = make_pipeline(FunctionTransformer(lambda array: array[:, 1:]), Ridge())
    for model in (clone(BOOSTERS["lightgbm"]), slicing_pipeline):
        model.fit(array := X.to_numpy(dtype=float), codes)
        np.testing.assert_allclose(
            contributions(model, X).values, contributions(model, array).values
        )


def test_survival_boosting_uses_the_link_scale_and_rejects_dropout(rng):
    booster_class = pytest.importorskip("sksurv.ensemble").GradientBoostingSurvivalAnalysis
    X = rng.normal(size=(200, 3))
    y = make_survival_target(rng.random(200) < 0.8, rng.exponential(np.exp(-X[:, 0])))
    model = booster_class(n_estimators=5, loss="squared").fit(X, y)
    result = contributions(model, X)
    assert result.unit == "log of the prediction"
    np.testing.assert_allclose(np.exp(result.prediction), model.predict(X))
    with pytest.raises(ValueError, match="dropout_rate"):
        contributions(booster_class(n_estimators=5, dropout_rate=0.3).fit(X, y), X)


def test_model_whose_output_is_not_the_sum_of_its_trees_is_rejected(rng):
    class SquaredForest(RandomForestRegressor):
        def predict(self, X):
            return super().predict(X) ** 2

    X = rng.normal(size=(50, 2))
    with pytest.raises(ValueError, match="not the sum of its trees"):
        contributions(SquaredForest(3).fit(X, X[:, 0]), X)
