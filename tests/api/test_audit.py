"""The functions `audit` and `add_shadows`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

from borutalite import add_shadows, audit


@pytest.mark.parametrize("estimator", [LinearRegression(), Ridge(100)], ids=["linear", "ridge"])
def test_linear_audit_is_invariant_to_column_scale(estimator):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    unscaled, scaled = (
        audit(estimator, X * scale, y, random_state=0) for scale in (1, np.logspace(-6, 6, 10))
    )
    pd.testing.assert_frame_equal(unscaled.table, scaled.table)
    assert unscaled.table.loc[["bmi", "bp", "s5"], "significant"].all()
    assert not unscaled.table.loc["age", "significant"]
    assert not unscaled.overfit


def test_forest_overfits_only_a_shuffled_target(rng):
    X, y = make_friedman1(300, noise=1, random_state=0)
    original, shuffled = (
        audit(RandomForestRegressor(15), X, target, n_shuffles=8, random_state=0)
        for target in (y, rng.permutation(y))
    )
    assert not original.overfit
    significant = original.table.index[original.table["significant"]]
    assert set(significant) == {"x0", "x1", "x2", "x3", "x4"}
    assert shuffled.overfit
    assert shuffled.shadow_share == pytest.approx(0.5, abs=0.05)
    assert not shuffled.table["significant"].any()


def test_estimator_without_importances_is_audited_by_permutation(binary_data):
    table = audit(KNeighborsClassifier(15), *binary_data, random_state=0, n_jobs=2).table
    assert set(table.index[table["significant"]]) == {"x6", "x7"}


def test_invalid_argument_is_named_in_the_error(binary_data):
    with pytest.raises(ValueError, match="estimator"):
        audit("forest", *binary_data)
    with pytest.raises(ValueError, match="n_shuffles"):
        audit(Ridge(), *binary_data, n_shuffles=0)


def test_shadows_preserve_dtypes_categories_and_missing_values(rng):
    frame = pd.DataFrame(
        {
            "n": np.arange(50),
            "duplicate": np.arange(50),
            "nullable": pd.array([1, None] * 25, dtype="Int8"),
            "level": pd.Categorical(["a", "b"] * 25, categories=["c", "b", "a"]),
            "object": pd.Series(["a", "b"] * 25, dtype=object),
            "day": pd.date_range("2020", periods=50, tz="UTC"),
        }
    ).set_axis(rng.integers(0, 9, 50))
    augmented = add_shadows(frame, random_state=0)
    pd.testing.assert_frame_equal(augmented.iloc[:, :6], frame)
    for name in frame:
        shadow = augmented[f"shadow_{name}"]
        assert shadow.dtype == frame[name].dtype
        assert shadow.sort_values().tolist() == frame[name].sort_values().tolist()
    assert not augmented["shadow_n"].equals(augmented["shadow_duplicate"])
    assert add_shadows(augmented).columns.is_unique
    assert add_shadows(pd.DataFrame([[1.0], [2.0]])).columns.tolist() == ["0", "shadow_0"]


@pytest.mark.parametrize(
    "to_container",
    [np.array, pl.DataFrame, lambda X: pa.table(list(X.T), names=list("abc")), sparse.csr_matrix],
    ids=["numpy", "polars", "arrow", "sparse"],
)
def test_add_shadows_preserves_the_container_type(to_container):
    X = np.tile(np.arange(-20.0, 20).clip(0)[:, None], 3)
    augmented = add_shadows(to_container(X), random_state=0)
    assert type(augmented) is type(to_container(X))
    augmented = augmented.toarray() if sparse.issparse(augmented) else np.asarray(augmented)
    np.testing.assert_array_equal(augmented[:, :3], X)
    np.testing.assert_array_equal(np.sort(augmented[:, 3:], axis=0), X)
    assert len({tuple(column) for column in augmented.T}) == 4
