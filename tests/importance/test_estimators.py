"""Estimators as the importance scorer, and the mechanisms that support them."""

import pickle
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import (
    OptionalEstimator,
    assert_error_rate_holds,
    build_estimator,
    fit,
    get_confirmed,
    measure_quality,
    sample_labels,
)
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import config_context, ensemble
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from borutalite import audit, datasets
from borutalite._data.table import read_table
from borutalite._data.target import Output
from borutalite._importance.estimator import null_strata
from borutalite._importance.estimator.cleaning import clean_column
from borutalite._importance.estimator.preset import MaxGainLightGBM
from borutalite._importance.estimator.settings import EstimatorSettings
from borutalite._importance.estimator.splitting import split_train_test
from borutalite._importance.estimator.storage import to_float32_matrix

FOREST = ensemble.RandomForestClassifier(20, max_depth=4)
MODELS = {
    "forest": FOREST,
    "extra_trees": ensemble.ExtraTreesRegressor(20, max_depth=4),
    "tree": DecisionTreeClassifier(max_depth=5),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=20),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=20, max_depth=3, max_bins=16),
    "logistic": LogisticRegression(),
    "linear": LinearRegression(),
    "pipeline": make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
    # LightGBM ignores OMP_NUM_THREADS, and is very slow if one of its cores is busy.
    "lightgbm": LGBMClassifier(n_estimators=20, num_leaves=8, n_jobs=1),
    "xgboost": XGBClassifier(n_estimators=20, max_depth=3),
    "catboost": OptionalEstimator("catboost.CatBoostClassifier", iterations=30, depth=3),
    "catboost_regressor": OptionalEstimator(
        "catboost.CatBoostRegressor", n_estimators=30, depth=3, verbose=5, random_state=1
    ),
    "preset": "lightgbm",
}


@pytest.fixture
def mixed_data(rng):
    """Only "number", "text" and "flag" are relevant."""
    z = rng.normal(size=(600, 9))
    frame = pd.DataFrame(z[:, 3:], columns=list("uvwxyz"))
    frame["number"] = np.where(rng.random(600) < 0.05, np.nan, 1e12 + z[:, 0])
    frame["text"] = np.array(list("qwert"))[np.digitize(z[:, 1], [-1, -0.3, 0.3, 1])]
    frame["flag"] = z[:, 2] > 0
    frame["noise_text"] = rng.choice(list("abcd"), 600)
    frame.loc[::50, "u"] = np.inf
    return frame.assign(empty=np.nan), sample_labels(
        rng, 2 * z[:, 0] + 2 * z[:, 1] + 2 * np.sign(z[:, 2])
    )


@pytest.mark.parametrize("name", MODELS)
def test_estimator_scores_mixed_types_silently_and_is_not_mutated(
    mixed_data, name, capfd, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model = build_estimator(MODELS[name])
    before = pickle.dumps(model)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        confirmed = get_confirmed(
            *mixed_data,
            estimator=model,
            n_estimators=None,
            sample_weight=1 + np.arange(600) % 2,
            random_state=np.random.RandomState(0),
            n_jobs=2,
        )
    assert confirmed == {"number", "text", "flag"}
    assert pickle.dumps(model) == before
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "importance"),
    [
        *((name, "permutation") for name in ["forest", "lightgbm", "pipeline", "linear", "preset"]),
        *((name, "contribution") for name in ["forest", "xgboost", "logistic", "preset"]),
        *((name, "shap") for name in ["lightgbm", "xgboost", "catboost", "preset"]),
    ],
)
def test_importance_measure_confirms_the_relevant_columns(mixed_data, name, importance):
    options = {
        "estimator": build_estimator(MODELS[name]),
        "n_estimators": None,
        "importance": importance,
    }
    assert get_confirmed(*mixed_data, **options) == {"number", "text", "flag"}


@pytest.mark.parametrize(
    ("name", "importance"),
    [
        ("logistic", "auto"),
        ("forest", "contribution"),
        *((name, "shap") for name in ["lightgbm", "xgboost", "catboost"]),
    ],
)
def test_class_count_equal_to_column_count(rng, name, importance):
    X, y = rng.normal(size=(600, 4)), rng.integers(0, 8, 600)  # eight columns with the shadows
    X[:, 3] += y
    options = {
        "estimator": build_estimator(MODELS[name]),
        "n_estimators": None,
        "importance": importance,
    }
    assert get_confirmed(X, y, **options) == {3}


def record_importance_calls(X, y, estimator, **parameters):
    """Return the arguments of the `importance` callable in each round."""
    calls = []

    def importance(model, X, y):
        calls.append((model, X, y))
        return np.arange(X.shape[1], 0, -1)

    fit(X, y, estimator=estimator, importance=importance, **{"max_iter": 3, **parameters})
    return calls


def test_each_round_gets_a_new_clone_an_integer_seed_and_the_tree_count(binary_data):
    models = [model for model, *_ in record_importance_calls(*binary_data, FOREST, n_estimators=3)]
    assert len({model.random_state for model in models}) == 3
    assert all(type(model.random_state) is int and len(model) == 3 for model in models)
    assert len(record_importance_calls(*binary_data, FOREST, n_estimators=None)[0][0]) == 20
    assert (
        record_importance_calls(*binary_data, LGBMClassifier(n_jobs=1), rule="classic")[0][
            0
        ].n_estimators
        == 40
    )


def test_parallel_rounds_limit_the_estimator_to_one_thread(binary_data):
    model = ensemble.RandomForestClassifier(2, n_jobs=-1)
    assert (
        record_importance_calls(*binary_data, model, n_estimators=None, n_jobs=2)[0][0].n_jobs == 1
    )
    assert record_importance_calls(*binary_data, model, n_estimators=None)[0][0].n_jobs == -1


def test_nan_and_categories_are_passed_through_if_supported(mixed_data):
    frame, y = mixed_data
    _, X, _ = record_importance_calls(frame, y, MODELS["lightgbm"])[0]
    real, shadow = X.iloc[:, :11], X.iloc[:, 11:]
    assert real.dtypes.tolist() == shadow.dtypes.tolist()
    assert (real.dtypes == "category").sum() == 2
    assert (
        real.iloc[:, 6].isna().sum()
        == shadow.iloc[:, 6].isna().sum()
        == frame["number"].isna().sum()
    )


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": LogisticRegression()},
        {"estimator": FOREST, "rule": "classic", "max_iter": 12},
        {"estimator": LogisticRegression(), "importance": "permutation"},
        {"estimator": MODELS["lightgbm"], "importance": "shap"},
        {"estimator": "lightgbm"},
    ],
)
def test_sparse_input_stays_sparse(binary_data, options):
    X, y = sparse.csr_matrix(binary_data[0].clip(0)), binary_data[1]
    assert get_confirmed(X, y, **options) >= {6, 7}
    assert sparse.issparse(record_importance_calls(X, y, options["estimator"])[0][1])


def test_lightgbm_importance_is_gain(rng):
    X = np.column_stack([rng.random(500) < 0.5, rng.normal(size=(500, 5))])
    model = LGBMRegressor(n_estimators=30, n_jobs=1)
    selector = fit(X, 3 * X[:, 0] + rng.normal(size=500), estimator=model)
    assert (selector.importance_history_[0, 0] > 10 * selector.importance_history_[0, 1:]).all()


def test_linear_importance_is_scale_invariant_and_robust_to_collinearity():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    unscaled, scaled = (
        fit(X * k, y, estimator=LinearRegression()) for k in (1, np.logspace(-5, 5, 10))
    )
    np.testing.assert_allclose(unscaled.importance_history_, scaled.importance_history_, rtol=1e-6)
    assert {"bmi", "bp", "s5"} <= set(unscaled.get_feature_names_out())
    assert "age" not in unscaled.get_feature_names_out()


def test_class_weight_can_refer_to_original_labels(binary_data):
    X, y = binary_data
    model = LogisticRegression(class_weight={"no": 1, "yes": 2})
    assert get_confirmed(X, np.array(["no", "yes"])[y], estimator=model) == {6, 7}


def test_multiple_outputs_have_equal_weight(rng):
    X = rng.normal(size=(300, 6))
    y = (X[:, :2] + rng.normal(size=(300, 2))) * [1e6, 1e-6]
    assert get_confirmed(X, y, estimator=LinearRegression()) == {0, 1}


def test_unusable_estimator_raises_an_error_with_the_cause(binary_data):
    with pytest.raises(ValueError, match="importance='permutation'") as exc_info:
        fit(*binary_data, estimator=KNeighborsClassifier())
    assert isinstance(exc_info.value.__cause__, AttributeError)
    with pytest.raises(ValueError, match=r"could not be fitted.*max_depth") as exc_info:
        fit(*binary_data, estimator=DecisionTreeClassifier(max_depth=-3), n_jobs=2)
    assert "max_depth" in str(exc_info.value.__cause__)
    with pytest.raises(ValueError, match="step 'pca' mixes"):
        fit(*binary_data, estimator=make_pipeline(make_pipeline(PCA()), LogisticRegression()))
    with pytest.raises(ValueError, match="importance='shap' needs"):
        fit(*binary_data, estimator=FOREST, importance="shap")
    with pytest.raises(ValueError, match="one score for each"):
        fit(*binary_data, estimator=FOREST, importance=lambda *_: [1.0])
    model = KNeighborsClassifier(15)
    assert get_confirmed(*binary_data, estimator=model, importance="permutation") == {6, 7}


def test_train_test_splits_vary_and_respect_groups_and_time(rng):
    output, groups = Output(np.arange(200.0) // 196, "classification"), np.arange(200) % 20
    for arguments in [(None, None), (groups, None), (None, rng.permutation(200))]:
        splits = [split_train_test(output, *arguments, rng) for _ in range(5)]
        assert len({tuple(test) for _, test in splits}) > 3
        for train, test in splits:
            assert not set(train) & set(test)
            if arguments[0] is not None:
                assert not set(groups[train]) & set(groups[test])
            elif (time := arguments[1]) is not None:
                assert time[train].max() < time[test].min()
            else:
                assert output.values[train].any()
                assert output.values[test].any()


def test_forest_confirms_binary_features_among_high_cardinality_noise():
    recall, n_false_positives = measure_quality(
        lambda seed: datasets.make("cardinality", seed), 1, estimator=FOREST
    )
    assert recall >= 0.8
    assert n_false_positives <= 1


def test_estimator_uses_block_permutation_and_innovations():
    for name in ("drift", "walks"):
        X, y, relevant = datasets.make(name, 0)
        support = fit(X, y, estimator=LinearRegression()).support_
        assert support[relevant].all()
        assert support[~relevant].sum() <= 1


def test_preset_confirms_redundant_features(rng):
    X = rng.normal(size=(600, 20))
    X[:, 1], X[:, 2] = X[:, 0], X[:, 0] + 0.7 * rng.normal(size=600)
    assert get_confirmed(X, sample_labels(rng, 3 * X[:, 0]), estimator="lightgbm") == {0, 1, 2}
    for name in ("cardinality", "genes"):
        X, y, relevant = datasets.make(name, 0)
        assert fit(X, y, estimator="lightgbm", n_jobs=2).support_[relevant].mean() >= 0.9


# Randomized trees would not rank a spuriously correlated column first in every round, and so would
# pass without the permutation test.
LOW_VARIANCE_FOREST = ensemble.RandomForestClassifier(
    2, max_depth=2, max_features=0.7, bootstrap=False
)


@pytest.mark.parametrize(
    "model, n_trees",
    [(LOW_VARIANCE_FOREST, None), ("lightgbm", 3), (LogisticRegression(), None)],
    ids=["forest", "preset", "logistic"],
)
def test_error_rate_holds_under_the_global_null(model, n_trees):
    def make_null_data(rng):
        return rng.normal(size=(60, 15)), rng.integers(0, 2, 60)

    assert_error_rate_holds(make_null_data, 60, estimator=model, n_estimators=n_trees)


@pytest.mark.parametrize("n_columns", [4, 30])
def test_single_feature_is_confirmed_if_all_shadows_score_zero(rng, n_columns):
    X = rng.normal(size=(200, n_columns))
    y = 3 * X[:, 0] + rng.normal(size=200)
    assert fit(X, y, estimator=Lasso()).get_support(indices=True).tolist() == [0]
    assert audit(Lasso(), X, y, random_state=0).table["significant"].iloc[0]


class RidgeSubclass(Ridge):
    pass


FOREST_REGRESSOR = ensemble.RandomForestRegressor(10, max_depth=3)


@pytest.mark.parametrize(
    ("model", "distort"),
    [
        (make_pipeline(SimpleImputer(), Ridge()), lambda x, y: (x * 1e-3, y)),
        (RidgeSubclass(), lambda x, y: (x * 1e-3, y)),
        (Ridge(), lambda x, y: (np.where(x > 0, np.nan, 1), y)),
        (FOREST_REGRESSOR, lambda x, y: (np.append(-3.4e38, x[1:]), y)),
        (FOREST_REGRESSOR, lambda x, y: (np.append(0, x[1:] + 1e9), y)),
        (FOREST_REGRESSOR, lambda x, y: (x * 1e300, y * 1e-9)),
        (LGBMRegressor(n_estimators=10, n_jobs=1), lambda x, y: (x, y + 1e9)),
        ("lightgbm", lambda x, y: (np.append(9.97e36, x[1:]), y)),
    ],
)
def test_extreme_scales_offsets_and_fill_values_are_cleaned(rng, model, distort):
    X = rng.normal(size=(200, 4))
    X[:, 0], y = distort(X[:, 0], 3 * X[:, 0] + rng.normal(size=200))
    assert get_confirmed(X, y, estimator=model, n_estimators=None) == {0}


def test_sparse_columns_with_tiny_or_missing_values_are_cleaned(rng):
    X = rng.normal(size=(300, 5)).clip(0)
    y = X[:, 0] + (X[:, 1] > 0) + 0.3 * rng.normal(size=300)
    X[:, 0], X[:, 1] = X[:, 0] * 1e-9, np.where(X[:, 1] > 0, np.nan, 0)
    assert get_confirmed(
        sparse.csr_matrix(X), y, estimator=FOREST_REGRESSOR, n_estimators=None
    ) == {0, 1}


WEIGHTED_CATBOOST = OptionalEstimator(
    "catboost.CatBoostClassifier", 10, depth=2, class_weights=[1, 2]
)


@pytest.mark.parametrize(
    ("model", "in_pipeline"),
    [
        (WEIGHTED_CATBOOST, False),
        (WEIGHTED_CATBOOST, True),
        (XGBClassifier(n_estimators=10, max_depth=2, tree_method="exact"), False),
    ],
)
def test_unusual_parameters_work_with_metadata_routing_enabled(mixed_data, model, in_pipeline):
    model = build_estimator(model)
    model = make_pipeline(SimpleImputer(), model) if in_pipeline else model
    with config_context(enable_metadata_routing=True):
        assert "number" in get_confirmed(
            *mixed_data, estimator=model, sample_weight=1 + np.arange(600) % 2
        )


def test_sparse_coefficients_aliases_and_constant_tables(binary_data, capfd):
    X, y = binary_data
    classes = y + (X[:, 7] > 1)
    assert 7 in get_confirmed(sparse.csr_matrix(X), classes, estimator=SVC(kernel="linear"))
    model = record_importance_calls(
        X, y, LGBMClassifier(num_iterations=1, n_jobs=1), n_estimators=5
    )[0][0]
    assert model.booster_.num_trees() == 5
    assert not get_confirmed(X * 0, y, estimator="lightgbm")
    assert capfd.readouterr() == ("", "")


def test_split_by_group_ignores_absent_group_codes(rng):
    """The training rows of one split lack some groups, and may be split again."""
    output = Output(rng.normal(size=40), "regression")
    for _ in range(10):
        train, test = split_train_test(output, np.arange(40) % 4 * 25, None, rng)
        assert (len(train), len(test)) == (30, 10)
    train, test = split_train_test(output, np.full(40, 7), None, rng)
    assert (len(train), len(test)) == (40, 0)


def make_settings(model, is_classic=False, **fields):
    return EstimatorSettings(model, "auto", "auto", is_classic, single_threaded=True, **fields)


def assign_strata(X, model, **fields):
    return null_strata.assign_null_strata(read_table(X), make_settings(model, **fields)).tolist()


def test_automatic_tree_count():
    assert make_settings(FOREST).choose_tree_count(36, 64) == 62
    assert make_settings(FOREST).choose_tree_count(2, 2) == 32
    assert make_settings(FOREST, is_classic=True).choose_tree_count(50, 64) == 250
    assert make_settings(MODELS["lightgbm"]).choose_tree_count(36, 64) is None


def test_null_strata_of_trees_follow_cardinality(rng):
    X = pd.DataFrame({f"{n} values": rng.integers(n, size=400) for n in (2, 5, 12, 13, 300, 200)})
    X["30 levels"], X["constant"] = pd.Categorical(rng.integers(30, size=400)), 1.0
    assert assign_strata(X, FOREST) == [2, 1, 1, 0, 0, 0, 3, 0]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_null_strata_of_linear_models_separate_collinear_columns(rng, container):
    X = rng.normal(size=(200, 6))
    X[:, 1], X[:, 3] = X[:, 0] + X[:, 1] / 10, X[:, 2]  # an exact duplicate inflates nothing
    assert assign_strata(container(X), Ridge()) == [1, 1, 0, 0, 0, 0]
    assert assign_strata(container(X[:11]), Ridge()) == [0] * 6


def test_null_strata_of_one_hot_pipelines_count_dummy_variables(rng):
    X = pd.DataFrame({f"{n} levels": pd.Categorical(rng.integers(n, size=400)) for n in (2, 8, 30)})
    assert assign_strata(X, Ridge(), needs_raw_input=True) == [0, 1, 2]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_variance_inflation_of_a_wide_table_is_computed_in_blocks(rng, monkeypatch, container):
    monkeypatch.setattr(null_strata, "_MAX_BLOCK_WIDTH", 10)
    X = rng.normal(size=(200, 20))
    X[:, 19] = X[:, 18] + X[:, 19] / 10
    assert assign_strata(container(X), Ridge()) == [0] * 18 + [1, 1]


def test_cleaning_keeps_ordinary_values_and_imputes_by_model_type():
    values = np.arange(9.0)
    np.testing.assert_array_equal(clean_column(values), values)
    column = np.append(values, [np.inf, -np.inf, np.nan])
    np.testing.assert_array_equal(clean_column(column)[-3:], [9, -1, np.nan])
    assert clean_column(column, keep_nan=False)[-1] == -2
    standardised = clean_column(column, keep_nan=False, standardise=True)
    assert standardised[-1] == standardised[4]
    assert standardised.std() == pytest.approx(1)
    assert abs(clean_column(np.append(values, -1e300))).max() < np.finfo(np.float32).max


def test_float32_matrix_preserves_the_order_of_values():
    X = pd.DataFrame({"offset": 1e12 + np.arange(9), "text": list("aabbbcccc")})
    dense = to_float32_matrix(read_table(X))
    assert dense.T.tolist() == [list(range(-4, 5)), [3, 3, 2, 2, 2, 1, 1, 1, 1]]
    matrix = to_float32_matrix(read_table(sparse.csr_array(np.arange(9.0)[:, None] * 1e-60)))
    assert (dense.dtype, matrix.dtype, matrix.format) == (np.float32, np.float32, "csc")
    assert (np.diff(matrix.toarray()[:, 0]) > 0).all()


def compute_preset_gains(X, y, **parameters):
    return MaxGainLightGBM(**parameters).fit(X, y).feature_importances_


@pytest.mark.parametrize("n_columns", [20, 300])
def test_preset_stumps_score_duplicate_columns_equally(rng, n_columns):
    X = rng.normal(size=(100, n_columns))
    X[:, :8] = X[:, [0]]
    gains = compute_preset_gains(X, X[:, 0] + X[:, 8] / 10)[:8]
    assert np.median(gains) == pytest.approx(gains.max(), rel=0.01)
    assert gains.max() > 50


def test_preset_residual_stumps_find_a_column_masked_by_a_strong_one(rng):
    X = rng.normal(size=(100, 200))  # too wide for boosting
    y = 6 * (X[:, 0] > 0) + X[:, 1]
    assert compute_preset_gains(X, y, rank_transform=False)[1] > 25


def test_preset_boosting_finds_an_interaction(rng):
    X = rng.normal(size=(600, 6))
    gains = compute_preset_gains(X, (X[:, 0] * X[:, 1] > 0).astype(int))
    assert gains[:2].min() > 3 * gains[2:].max()


def test_preset_penalty_keeps_boosting_from_inflating_null_gains(rng):
    X, y = rng.normal(size=(300, 40)), rng.normal(size=300)
    boosted, unboosted = (compute_preset_gains(X, y, n_estimators=n).mean() for n in (40, 1))
    assert boosted < 1.2 * unboosted


def test_preset_is_invariant_to_a_monotone_transform_of_the_target(rng):
    X, y = rng.normal(size=(100, 4)), rng.normal(size=100)
    np.testing.assert_array_equal(compute_preset_gains(X, y), compute_preset_gains(X, np.exp(y)))


@pytest.mark.parametrize(("n_columns", "max_trees"), [(300, 602), (1500, 2002)])
def test_preset_bounds_its_work_on_a_wide_table(rng, monkeypatch, n_columns, max_trees):
    boosters = []

    class RecordingBooster(lightgbm.Booster):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            boosters.append(self)

    monkeypatch.setattr(lightgbm, "Booster", RecordingBooster)
    X = rng.normal(size=(60, n_columns))
    assert compute_preset_gains(X, X[:, -1]).argmax() == n_columns - 1
    (booster,) = boosters
    assert booster.num_feature() == min(n_columns, 1000)
    assert booster.num_trees() <= max_trees


def test_preset_scores_a_column_that_separates_any_class(rng):
    X, y = rng.normal(size=(240, 8)), np.arange(240) % 3
    X[:, :3] += 9 * np.eye(3)[y]
    assert compute_preset_gains(X, y)[:3].min() > 150
