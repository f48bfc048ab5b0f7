"""Decisions do not depend on how a table is stored, and every parameter has an effect."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import fit, make_survival_target
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

SEEDS = st.integers(0, 2**32 - 1)
TARGETS = {
    "continuous": lambda signal: signal,
    "binary": lambda signal: signal > np.median(signal),
    "multiclass": lambda signal: np.array(list("abc"))[pd.qcut(signal, 3, labels=False)],
    "survival": lambda signal: make_survival_target(np.arange(len(signal)) % 4 > 0, np.exp(signal)),
}
TARGET_NAMES = st.sampled_from(list(TARGETS))
CONTAINERS = {
    "fortran": np.asfortranarray,
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy polars": lambda X: pl.DataFrame(X).lazy(),
    "arrow": lambda X: pa.table(pd.DataFrame(X)),
    "csr": sparse.csr_array,
    "coo": sparse.coo_array,
    "float32": lambda X: X.astype("f4"),
    "int16": lambda X: X.astype("i2"),
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "text": lambda X: pd.DataFrame(X).astype(str),
}


def make_data(seed, target):
    """Return whole numbers, half of them zero. Columns 0 and 1 are clearly relevant."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(300, 12)) * 50).round().clip(0)
    return X, TARGETS[target]((X[:, 0] - X[:, 1]) / 25 + rng.normal(size=300))


def assert_same_clear_decisions(first, second, order=slice(None)):
    """Borderline columns may differ by Monte Carlo error, and no other."""
    is_clear = (first.qvalues_ < 0.005) | (first.qvalues_ > 0.5)
    assert first.support_[:2].all()
    np.testing.assert_array_equal(first.support_[is_clear], second.support_[order][is_clear])


@settings(max_examples=60)
@given(SEEDS, TARGET_NAMES, st.sampled_from(list(CONTAINERS)))
def test_container_and_dtype_do_not_change_the_scores(seed, target, container):
    X, y = make_data(seed, target)
    expected, actual = fit(X, y), fit(CONTAINERS[container](X), y)
    np.testing.assert_array_equal(actual.importance_history_, expected.importance_history_)


@given(SEEDS, TARGET_NAMES, st.sampled_from(["strata", "covariates"]))
def test_sparse_table_is_adjusted_as_a_dense_one(seed, target, argument):
    X, y = make_data(seed, target)
    arguments = {argument: np.arange(300) % 3 + 0.5}
    expected, actual = fit(X, y, **arguments), fit(sparse.csr_array(X), y, **arguments)
    np.testing.assert_allclose(actual.importance_history_, expected.importance_history_)


@given(SEEDS, TARGET_NAMES)
def test_sparse_binning_gives_the_decisions_of_dense_binning(seed, target):
    X, y = make_data(seed, target)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("borutalite._data.storage.sparse._MIN_DENSE_CELLS", 0)
        patch.setattr("borutalite._data.storage.sparse._CELLS_PER_STORED_VALUE", 1)
        actual = fit(sparse.csr_array(X), y)
    assert_same_clear_decisions(fit(X, y), actual)


@given(SEEDS, TARGET_NAMES, st.permutations(range(12)))
def test_column_order_does_not_change_clear_decisions(seed, target, order):
    X, y = make_data(seed, target)
    assert_same_clear_decisions(fit(X, y), fit(X[:, order], y), np.argsort(order))


@given(
    SEEDS, st.lists(st.text(min_size=1).map("_{}_".format), min_size=12, max_size=12, unique=True)
)
def test_column_names_do_not_change_the_scores(seed, names):
    X, y = make_data(seed, "continuous")
    expected, actual = fit(X, y), fit(pd.DataFrame(X, columns=names), y)
    np.testing.assert_array_equal(actual.importance_history_, expected.importance_history_)


@given(SEEDS, TARGET_NAMES, st.sampled_from([{}, {"strata": np.arange(300) % 3}]))
def test_nearly_equal_weights_give_the_unweighted_scores(seed, target, arguments):
    X, y = make_data(seed, target)
    weights = 1 + 1e-7 * np.random.default_rng(seed).random(300)
    expected, actual = (fit(X, y, sample_weight=w, **arguments) for w in (None, weights))
    np.testing.assert_allclose(
        actual.importance_history_[:8], expected.importance_history_[:8], rtol=0.01
    )


def test_random_state_seeds_the_draws_outside_the_rounds():
    """The report's effects come from one thinning of the rows, before any round."""
    X, y = make_data(0, "continuous")
    weights = np.random.default_rng(0).random(300)
    first, repeated, other = (
        fit(X, y, sample_weight=weights, random_state=seed).report()["effect"]["x0"]
        for seed in (1, 1, 2)
    )
    assert first == repeated != other


PARAMETER_CHANGES = [
    {"alpha": 0.2},
    {"perc": 60},
    {"two_step": False},
    {"max_iter": 9},
    {"early_stopping": True, "n_iter_no_change": 2},
    {"n_estimators": 100},
    {"importance": "contribution", "max_iter": 20},
    {"shuffle": "blocks"},
    {"feature_groups": {"pair": [0, 50]}},
    {"task": "regression"},
]


@pytest.mark.parametrize("rule", ["calibrated", "fdr", "classic"])
@pytest.mark.parametrize("change", PARAMETER_CHANGES, ids=lambda change: next(iter(change)))
def test_parameter_has_an_effect_under_each_rule(rng, rule, change):
    X = rng.normal(size=(200, 60))
    y = np.array(list("012"))[np.digitize(X[:, :20] @ np.linspace(1, 0, 20), [-1, 1])]
    default, changed = (
        fit(X, y, rule=rule, **{"max_iter": 20} | options).report() for options in ({}, change)
    )
    assert not changed.equals(default)
