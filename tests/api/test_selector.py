"""The selector's parameters, its fitted attributes, and its scikit-learn compatibility."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import fit
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from borutalite import BorutaLite, datasets

EXPECTED_FAILED_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weights are not repeat counts"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks(
    [BorutaLite(), BorutaLite(rule="classic", max_iter=10)],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def frame_data(binary_data):
    X, y = binary_data
    return pd.DataFrame(X, columns=list("abcdefgh")), y


@pytest.fixture(scope="module")
def fading_data():
    return datasets.make("fading", 3)[:2]


@pytest.mark.parametrize("max_iter", [1, 9, 300])
def test_fitted_attributes_are_consistent(fading_data, max_iter):
    selector = fit(*fading_data, max_iter=max_iter)
    np.testing.assert_array_equal(selector.support_, selector.decision_ == "confirmed")
    np.testing.assert_array_equal(selector.support_weak_, selector.decision_ == "tentative")
    np.testing.assert_array_equal(selector.support_, selector.ranking_ == 1)
    assert (selector.ranking_[selector.support_weak_] == 2).all()
    assert (
        selector.ranking_[selector.decision_ == "rejected"] > 1 + selector.support_weak_.any()
    ).all()
    assert selector.importance_history_.shape == (selector.n_iter_, 200)
    np.testing.assert_array_equal(
        selector.hits_, (selector.shadow_history_ < selector.importance_history_.T).sum(axis=1)
    )
    assert (selector.qvalues_[selector.support_] <= selector.alpha).all()
    assert (
        (selector.pvalues_ > 0)
        & (selector.pvalues_ <= selector.qvalues_ + 1e-12)
        & (selector.qvalues_ <= 1)
    ).all()
    assert selector.n_features_ == selector.support_.sum()
    assert (
        selector.n_iter_ == max_iter
        if selector.stop_reason_ == "max_iter"
        else selector.n_iter_ < 80
    )


def test_stopping_rule_leaves_borderline_columns_tentative():
    selectors = [fit(*datasets.make("fading", seed)[:2]) for seed in range(5)]
    assert any(selector.support_weak_.any() for selector in selectors)
    for selector in selectors:
        assert selector.stop_reason_ == (
            "settled" if selector.support_weak_.any() else "all_decided"
        )


def test_report_matches_fitted_attributes(frame_data):
    selector = fit(*frame_data, keep=["a"])
    report = selector.report()
    assert sorted(report.index) == list("abcdefgh")
    assert set(report.index[:2]) == {"g", "h"}
    assert report["rank"].is_monotonic_increasing
    assert set(report.index[report["selected"]]) == {"a", "g", "h"}
    assert (report["decided_in"].isna() == (report["decision"] == "tentative")).all()
    rejected = report[report["decision"] == "rejected"]
    assert rejected["rounds"].tolist() == rejected["decided_in"].tolist()
    top_row = report.loc["h"]
    assert top_row["hits"] == top_row["rounds"] == selector.n_iter_
    assert top_row["mean_importance"] == pytest.approx(selector.importance_history_[:, 7].mean())
    assert (top_row["pvalue"], top_row["qvalue"]) == (selector.pvalues_[7], selector.qvalues_[7])


def test_selection_parameters_extend_the_support_without_changing_decisions(
    frame_data, fading_data
):
    for keep in (["a"], [0], "a", np.arange(8) == 0):
        assert fit(*frame_data, keep=keep).get_feature_names_out().tolist() == ["a", "g", "h"]
    selector = fit(*frame_data, min_features=4)
    assert set(selector.get_feature_names_out()) == set(selector.report().index[:4])
    assert selector.n_features_ == 2
    selector = fit(*fading_data, include_tentative=True)
    np.testing.assert_array_equal(selector.get_support(), selector.decision_ != "rejected")


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 8},
        {"rule": "classic", "max_iter": 20},
        {"alpha": 0.001},
        {"perc": 90},
        {"two_step": False},
        {"early_stopping": True, "n_iter_no_change": 3},
        {"task": "regression"},
        {"shuffle": "blocks"},
        {"random_state": 1},
    ],
)
def test_each_parameter_changes_the_importance_history(fading_data, parameters):
    assert not np.array_equal(
        fit(*fading_data, **parameters).importance_history_,
        fit(*fading_data).importance_history_,
        equal_nan=True,
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"estimator": "forest"},
        {"estimator": DecisionTreeClassifier},
        {"n_estimators": 0},
        {"n_estimators": 9, "estimator": LogisticRegression()},
        {"importance": "gain"},
        {"rule": None},
        {"alpha": 1.5},
        {"alpha": float("nan")},
        {"perc": 0},
        {"two_step": "yes"},
        {"max_iter": 2.5},
        {"n_iter_no_change": 5},
        {"max_time": -1},
        {"keep": ["unknown"]},
        {"keep": [8]},
        {"keep": iter("a")},
        {"min_features": 9},
        {"shuffle": True},
        {"task": "ranking"},
        {"task": "regression", "estimator": LogisticRegression()},
        {"n_jobs": 0},
        {"random_state": "a"},
        {"verbose": -1},
    ],
)
def test_invalid_parameter_is_named_in_the_error(frame_data, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        fit(*frame_data, **parameters)


def test_empty_selection_warns_with_the_cause(frame_data, rng):
    X, y = frame_data
    with pytest.warns(UserWarning, match="none beat the shuffled shadow columns"):
        assert fit(X, rng.permutation(y)).transform(X).shape == (400, 0)
    with pytest.warns(UserWarning, match="max_iter ended the fit after 2 round"):
        fit(X, y, max_iter=2).transform(X)


def test_progress_is_printed_only_if_verbose(binary_data, capfd):
    fit(*binary_data)
    assert capfd.readouterr() == ("", "")
    fit(*binary_data, verbose=1)
    assert "confirmed=2, tentative=" in capfd.readouterr().err


@pytest.mark.parametrize("make_generator", [np.random.RandomState, np.random.default_rng])
def test_random_state_generator_is_used_but_not_advanced(binary_data, make_generator):
    generator = make_generator(1)
    first, second = (fit(*binary_data, random_state=generator).shadow_history_ for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert generator.bytes(8) == make_generator(1).bytes(8)


def test_result_is_reproducible_across_processes():
    code = (
        "from borutalite import *; X, y, _ = datasets.make('xor', 0);"
        "print(BorutaLite(random_state=0).fit(X, y).pvalues_.tolist())"
    )
    stdout = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert stdout.strip() == str(fit(*datasets.make("xor", 0)[:2]).pvalues_.tolist())


def test_pickle_is_small_and_references_no_private_module():
    X, y, _ = datasets.make("imbalanced", 0)
    selector = fit(X, y)
    pickled = pickle.dumps(selector)
    assert len(pickled) < 60_000
    assert pickled.count(b"borutalite") == 1  # only the selector's class, by its public path
    assert b"_selector" not in pickled
    pd.testing.assert_frame_equal(pickle.loads(pickled).report(), selector.report())


def test_set_output_works_alone_and_in_a_column_transformer(frame_data):
    X, y = frame_data
    selector = BorutaLite(random_state=0).set_output(transform="polars")
    assert isinstance(selector.fit_transform(X.to_numpy(), y), pl.DataFrame)
    transformer = ColumnTransformer([("select", BorutaLite(random_state=0), list("cdgh"))])
    transformed = transformer.set_output(transform="pandas").fit_transform(X, y)
    assert transformed.columns.tolist() == ["select__g", "select__h"]


def test_metadata_is_routed_through_grid_search(frame_data, rng):
    with sklearn.config_context(enable_metadata_routing=True):
        selector = BorutaLite(random_state=0)
        selector.set_fit_request(sample_weight=True, groups=True, strata=True)
        model = LogisticRegression().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(selector, model)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=False)
        search = GridSearchCV(
            pipeline, {"borutalite__alpha": [0.01, 0.05]}, cv=GroupKFold(3), scoring=scorer
        )
        groups = np.arange(400) // 4
        search.fit(*frame_data, groups=groups, strata=groups % 2, sample_weight=1 + rng.random(400))
    assert search.best_estimator_[0].shuffle_ == "groups"
    assert search.best_score_ > 0.8


def test_constant_column_has_no_direction(rng):
    y = rng.normal(size=300)
    assert fit(np.c_[y, np.ones(300)], y).report().loc["x1", "direction"] == 0


def test_pickle_contains_no_identifier_values(rng):
    y = rng.normal(size=300)
    names = pd.DataFrame({"name": [f"patient {k}x" for k in range(300)]})
    assert b"patient" not in pickle.dumps(fit(names, y))


def test_target_and_weights_may_be_column_names(rng):
    X = pd.DataFrame(rng.random((300, 4)), columns=["w", "a", "b", "y"]).eval("y = y + 3 * b")
    by_name, by_value = fit(X, "y", sample_weight="w"), fit(X[["a", "b"]], X.y, sample_weight=X.w)
    pd.testing.assert_frame_equal(by_name.report(), by_value.report())
    assert list(by_name.transform(X)) == list(by_name.transform(X[["a", "b"]])) == ["b"]


def test_early_stopping_waits_for_the_first_test(binary_data):
    selector = fit(*binary_data, early_stopping=True, n_iter_no_change=2)
    assert selector.support_[6:].all()
