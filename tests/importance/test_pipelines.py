"""Pipelines, searches, meta-estimators and per-column parameters as the importance scorer."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import OptionalEstimator, build_estimator, fit, get_confirmed
from lightgbm import LGBMRanker, LGBMRegressor
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LogisticRegression, MultiTaskLasso, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

from borutalite import audit, contributions, datasets
from borutalite._adapters import lightgbm as lightgbm_adapter
from borutalite._data.dataset import read_dataset
from borutalite._importance.estimator.preparation import prepare_estimator
from borutalite._importance.estimator.settings import EstimatorSettings

NUMERIC_COLUMNS, TEXT_COLUMNS = ["a", "b", "c", "d"], ["plan", "plan_b"]
RELEVANT = {"b", "plan"}


@pytest.fixture
def data(rng):
    """Only "b" and "plan" are relevant."""
    X = pd.DataFrame(rng.normal(size=(500, 4)), columns=NUMERIC_COLUMNS)
    X["plan"], X["plan_b"] = rng.choice(["basic", "b_plus", "pro"], (2, 500))
    return X, 2 * X["b"] + 2.5 * (X["plan"] == "pro") + rng.normal(size=500)


def make_one_hot_encoder():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), TEXT_COLUMNS), (numbers, NUMERIC_COLUMNS)
    )


def make_ordinal_encoder():
    return make_column_transformer(
        (OrdinalEncoder(), make_column_selector(pattern="plan")), remainder="passthrough"
    )


SMALL_ENSEMBLE = {"n_estimators": 15, "max_depth": 3, "n_jobs": 1}
MODELS = {
    "one-hot": make_pipeline(make_one_hot_encoder(), Ridge()),
    "splines": make_pipeline(
        make_column_transformer((SplineTransformer(), slice("a", "d")), (OneHotEncoder(), [4, 5])),
        Ridge(),
    ),
    "target encoder": make_pipeline(
        make_column_transformer((TargetEncoder(), TEXT_COLUMNS), remainder="passthrough"), Ridge()
    ),
    "text": make_pipeline(
        make_column_transformer((TfidfVectorizer(), "plan"), ("passthrough", NUMERIC_COLUMNS)),
        Ridge(),
    ),
    "selection": make_pipeline(
        make_one_hot_encoder(),
        SelectKBest(f_regression, k=6),
        RandomForestRegressor(**SMALL_ENSEMBLE),
    ),
    "custom function": make_pipeline(
        FunctionTransformer(lambda X: X.assign(plan=X["plan"] == "pro")[["plan", "c", "b"]]),
        Ridge(),
    ),
    "declared after encoding": make_pipeline(
        make_ordinal_encoder(),
        HistGradientBoostingRegressor(
            max_iter=15, max_depth=3, categorical_features=[0, 1], monotonic_cst=[0, 0, 0, 1, 0, 0]
        ),
    ),
    "cat_features": OptionalEstimator(
        "catboost.CatBoostRegressor",
        30,
        depth=3,
        cat_features=TEXT_COLUMNS,
        monotone_constraints={"b": 1},
    ),
    "constraints": make_pipeline(
        make_ordinal_encoder(),
        XGBRegressor(
            **SMALL_ENSEMBLE,
            monotone_constraints=(0, 0, 0, 1, 0, 0),
            interaction_constraints="[[0, 3], [1, 2, 4, 5]]",
        ),
    ),
    "aliases": make_pipeline(
        make_ordinal_encoder(),
        LGBMRegressor(**SMALL_ENSEMBLE, cat_column="0,1", mc=[0, 0, 0, 1, 0, 0]),
    ),
    "search": GridSearchCV(
        make_pipeline(make_one_hot_encoder(), Ridge()), {"ridge__alpha": [1, 1e9]}, cv=2
    ),
    "search as final step": make_pipeline(
        make_one_hot_encoder(), GridSearchCV(Ridge(), {"alpha": [1]}, cv=2)
    ),
    "meta-estimator": TransformedTargetRegressor(
        make_pipeline(make_one_hot_encoder(), Ridge()), transformer=StandardScaler()
    ),
    "xgboost early stopping": make_pipeline(
        make_one_hot_encoder(), XGBRegressor(**SMALL_ENSEMBLE, early_stopping_rounds=3)
    ),
    "lightgbm early stopping": LGBMRegressor(**SMALL_ENSEMBLE, n_iter_no_change=3),
    "catboost early stopping": OptionalEstimator(
        "catboost.CatBoostRegressor", 30, depth=3, early_stopping_rounds=3, use_best_model=True
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_pipeline_importance_is_aggregated_by_input_column(data, name):
    model = build_estimator(MODELS[name])
    before = repr(model.get_params())
    assert get_confirmed(*data, estimator=model, sample_weight=1 + np.arange(500) % 2) == RELEVANT
    assert repr(model.get_params()) == before


@pytest.mark.parametrize(
    "options",
    [
        {"importance": "permutation"},
        {"importance": "contribution"},
        {"importance": lambda model, X, y: np.abs(model.coef_)},
        {"rule": "classic", "max_iter": 15, "alpha": 0.05},
        {"groups": np.arange(500) // 5, "strata": np.arange(500) // 250},
    ],
)
def test_pipeline_supports_other_importances_rules_and_row_arguments(data, options):
    X, y = data
    assert get_confirmed(pl.from_pandas(X), y, estimator=MODELS["one-hot"], **options) >= RELEVANT


def test_pipeline_is_fitted_to_the_innovations_of_a_time_series(data, rng):
    X = data[0].assign(**{name: data[0][name].cumsum() for name in NUMERIC_COLUMNS})
    y = X["b"] + 3 * (X["plan"] == "pro") + rng.normal(size=500).cumsum()
    assert get_confirmed(X, y, estimator=MODELS["one-hot"]) == RELEVANT


def test_target_encoder_does_not_inflate_null_importances(rng):
    X = "id " + pd.DataFrame(rng.integers(0, 150, (400, 6))).astype(str).add_prefix("x")
    assert not get_confirmed(
        X, rng.normal(size=400), estimator=make_pipeline(TargetEncoder(), Ridge())
    )


def test_audit_and_contributions_of_a_pipeline_are_by_input_column(data):
    X, y = data
    model = make_pipeline(make_one_hot_encoder(), LogisticRegression()).fit(X, y > 1)
    report = audit(model, X, y > 1, random_state=0).table
    assert set(report.index[report["significant"]]) == RELEVANT
    by_column, by_feature = (contributions(model, X[:1], by=by) for by in ("column", "feature"))
    assert by_column.features == list(X)
    assert by_feature.features == list(model[0].get_feature_names_out())
    assert by_column.to_frame()["plan"][0] == pytest.approx(by_feature.values[0, :3].sum())
    np.testing.assert_allclose(by_column.prediction, model.decision_function(X[:1]))
    assert pickle.loads(pickle.dumps(by_column)).data.iloc[0].tolist() == X.iloc[0].tolist()


@pytest.mark.parametrize("name", ["selection", "custom function", "text", "search", "aliases"])
@pytest.mark.parametrize("joint", [False, True])
def test_pipeline_contributions_sum_to_the_prediction(data, name, joint):
    X, y = data
    model = clone(build_estimator(MODELS[name])).fit(X, y)
    result = contributions(model, X, joint)
    np.testing.assert_allclose(result.prediction, model.predict(X), atol=1e-6)
    assert result.to_frame().std().idxmax() in ("b", ("b",))


def test_reordering_step_is_traced_and_mixing_step_is_named_in_the_error(data):
    X, y = data[0][NUMERIC_COLUMNS].to_numpy(), data[1]
    reversing_pipeline = make_pipeline(FunctionTransformer(np.fliplr), Ridge())
    assert get_confirmed(X, y, estimator=reversing_pipeline) == {1}
    assert np.abs(contributions(reversing_pipeline.fit(X, y), X[:1] + 9).values).argmax() == 1
    with pytest.raises(ValueError, match="step 'kernelpca' mixes"):
        fit(X, y, estimator=make_pipeline(KernelPCA(), Ridge()))
    mixing_pipeline = make_pipeline(make_one_hot_encoder(), PCA(4), Ridge())
    with pytest.raises(ValueError, match="step 'pca' mixes"):
        fit(*data, estimator=mixing_pipeline)
    assert "b" in get_confirmed(*data, estimator=mixing_pipeline, importance="permutation")
    assert contributions(mixing_pipeline.fit(*data), data[0]).features == [
        f"pca{k}" for k in range(4)
    ]


def test_nested_column_transformer_is_rejected_by_name(data):
    with pytest.raises(ValueError, match="part 'one__columntransformer'"):
        fit(
            *data,
            estimator=VotingRegressor([("one", MODELS["one-hot"])]),
            importance="permutation",
        )


class Oversampler(BaseEstimator):
    """Duplicates the positive rows, with imbalanced-learn's sampler interface."""

    def fit_resample(self, X, y):
        rows = np.append(np.arange(len(y)), np.flatnonzero(y))
        return X[rows], y[rows]


@pytest.mark.parametrize("importance", ["auto", "permutation"])
@pytest.mark.parametrize(
    "preprocessor", [make_one_hot_encoder(), "passthrough"], ids=["encoded", "passthrough"]
)
def test_pipeline_with_a_sampler(data, importance, preprocessor):
    model = Pipeline(
        [
            ("preprocessor", preprocessor),
            ("sampler", Oversampler()),
            ("model", LogisticRegression()),
        ]
    )
    assert get_confirmed(data[0], data[1] > 2, estimator=model, importance=importance) == RELEVANT


@pytest.mark.parametrize(
    "model",
    [
        LGBMRanker(**SMALL_ENSEMBLE),
        XGBRanker(**SMALL_ENSEMBLE, early_stopping_rounds=5),
        OptionalEstimator("catboost.CatBoostRanker", 30, depth=3),
    ],
)
def test_ranker_receives_groups_as_queries(data, model):
    model = build_estimator(model)
    X, grades = data[0], pd.qcut(data[1], 4, labels=False)
    assert "b" in get_confirmed(X, grades, estimator=model, groups=np.arange(500) % 50)
    with pytest.raises(ValueError, match="pass them as groups"):
        fit(X, grades, estimator=model)


@pytest.mark.parametrize(
    ("model", "make_target"),
    [
        (GammaRegressor(alpha=0.01), lambda X, y: 1e6 + 10 * y),
        (MultiTaskLasso(0.05), lambda X, y: np.c_[y, 1e6 * y]),
        (MultiOutputRegressor(Ridge()), lambda X, y: np.c_[y, -y]),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), lambda X, y: y > 1),
        (XGBClassifier(booster="gblinear", n_estimators=30), lambda X, y: np.digitize(y, [0, 2])),
        (
            TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
            lambda X, y: np.exp(y),
        ),
    ],
)
def test_target_is_converted_for_the_estimator(data, model, make_target):
    assert get_confirmed(data[0], make_target(*data), estimator=model) == RELEVANT


def test_positive_only_estimator_receives_no_negative_values(rng):
    X = rng.poisson(3, (600, 6)).astype(float)
    y, X[::9, 2] = X[:, 0] > 3, np.nan
    assert 0 in get_confirmed(X, y, estimator=MultinomialNB(), importance="permutation")


def test_search_receives_groups_and_runs_once(data):
    fits = []

    class RecordingRidge(Ridge):
        def fit(self, X, y, sample_weight=None):
            fits.append((self.alpha, X.shape[1]))
            return super().fit(X, y)

    search = GridSearchCV(RecordingRidge(), {"alpha": [1e9, 2]}, cv=GroupKFold(3))
    assert get_confirmed(*data, estimator=search, groups=np.arange(500) // 5) == RELEVANT
    assert {alpha for alpha, width in fits if width > 6} == {2}
    assert sum(width == 6 for _, width in fits) == 7


def test_randomized_search_is_seeded_by_the_dataset_entropy(data):
    search = RandomizedSearchCV(Ridge(), {"alpha": np.arange(1.0, 1000)}, n_iter=1, cv=2)
    settings = EstimatorSettings(search, "auto", None, is_classic=False, single_threaded=False)
    first, repeated, second = (
        prepare_estimator(read_dataset(*data, entropy=entropy), settings).model.alpha
        for entropy in (1, 1, 2)
    )
    assert first == repeated != second


def test_missing_value_sentinel_is_equivalent_to_nan(data, rng):
    (X, y), is_missing = data, rng.random(500) < 0.3

    def compute_scores(sentinel):
        model = make_pipeline(SimpleImputer(missing_values=sentinel), Ridge())
        return fit(
            X.assign(b=X["b"].mask(is_missing, sentinel)), y, estimator=model
        ).importance_history_[0]

    np.testing.assert_allclose(compute_scores(-999), compute_scores(np.nan))


def test_alias_lists_match_lightgbm():
    aliases = lightgbm.basic._ConfigAliases.get
    assert set(lightgbm_adapter._TREE_COUNT_ALIASES) == aliases("num_iterations")
    assert {"n_jobs", *lightgbm_adapter._THREAD_ALIASES} == aliases("num_threads")
    assert {"random_state", *lightgbm_adapter._SEED_ALIASES} >= aliases("seed", "bagging_seed")
    assert set(lightgbm_adapter._EARLY_STOPPING_ALIASES) == aliases("early_stopping_round")
    column_aliases = aliases("categorical_feature", "monotone_constraints", "feature_contri")
    assert set(lightgbm_adapter.LightGBMAdapter.column_remappers) >= column_aliases


def test_every_round_has_a_distinct_seed_and_split(data):
    seeds, splits = set(), []

    def record_seed(model, X, y):
        seeds.add(model.booster_.model_to_string().split("[feature_fraction_seed:")[1][:12])
        return model.booster_.feature_importance("gain")

    class RecordingRidge(Ridge):
        def fit(self, X, y, sample_weight=None):
            splits.append(frozenset(y))
            return super().fit(X, y)

    with pytest.warns(UserWarning, match="max_iter=3 is too few rounds"):
        fit(
            *data,
            estimator=LGBMRegressor(**SMALL_ENSEMBLE, random_seed=1),
            importance=record_seed,
            max_iter=3,
        )
    assert len(seeds) == 3
    for seed in range(3):
        fit(*data, estimator=RecordingRidge(), importance="permutation", random_state=seed)
    assert len(set(splits)) == len(splits)


def test_estimator_without_splits_causes_a_warning(data):
    with pytest.warns(UserWarning, match="never split"):
        fit(*data, estimator=LGBMRegressor(**SMALL_ENSEMBLE, min_child_samples=400)).transform(
            data[0]
        )


def test_concurrent_fits_restore_global_state(data):
    fit(*data, estimator=Ridge())
    before = list(warnings.filters), threadpool_info(), np.random.get_state()[1].tolist()  # noqa: NPY002
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fit(*data, estimator=Ridge(), n_jobs=2), range(16)))
    assert (warnings.filters, threadpool_info(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_audit_uses_null_strata(data, rng):
    X, y, _ = datasets.make("cardinality", 0)
    report = audit(RandomForestClassifier(20, max_depth=9), X, y, random_state=0).table
    assert report["significant"].sum() >= 6
    X, y = data[0][NUMERIC_COLUMNS].assign(d=lambda X: X["c"] + 0.02 * X["d"]), data[1]
    for seed in range(5):
        report = audit(Ridge(1e-6), X, y, random_state=seed).table
        assert report.index[report["significant"]].tolist() == ["b"]


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
        HistGradientBoostingRegressor(max_iter=3),
        XGBRegressor(n_estimators=3),
    ],
)
def test_bias_of_a_weighted_fit_is_the_weighted_mean(data, model):
    X, y = data[0][NUMERIC_COLUMNS], data[1]
    weights = np.where(X["b"] > 0, 9, 1)
    result = contributions(model.fit(X, y, sample_weight=weights), X)
    assert result.bias[0] == pytest.approx(np.average(model.predict(X), weights=weights), abs=1e-3)


def test_contributions_of_early_stopped_xgboost_with_categories(data):
    X, y = data[0].astype(dict.fromkeys(TEXT_COLUMNS, "category")), data[1]
    model = XGBRegressor(enable_categorical=True, early_stopping_rounds=2)
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
    new_row = X[:1].assign(plan=pd.Categorical(["pro"]))
    np.testing.assert_allclose(
        contributions(model, new_row).prediction, model.predict(new_row), atol=1e-4
    )
