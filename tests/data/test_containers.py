"""Input and output in each frame library, and the memory that a frame needs."""

import tracemalloc

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from helpers import fit, get_confirmed
from sklearn.compose import ColumnTransformer

from borutalite import BorutaLite, add_shadows
from borutalite._data.containers import concatenate_columns

FRAME_CONVERTERS = {"pandas": pd.DataFrame, "polars": polars.from_pandas, "arrow": pyarrow.table}


@pytest.fixture
def regression_data(rng):
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdef"))
    return X, 2 * X["a"] + 0.7 * rng.normal(size=400)


@pytest.mark.parametrize("library", FRAME_CONVERTERS)
def test_null_category_is_read_as_missing(regression_data, library):
    X, y = regression_data
    X["a"] = pd.Categorical(np.where(y > 0, None, "yes"))
    assert get_confirmed(FRAME_CONVERTERS[library](X), y) == {"a"}
    with pytest.raises(ValueError, match="missing"):
        fit(X, FRAME_CONVERTERS[library](X)["a"])


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_reordered_index_warns_with_the_argument_name(regression_data, name):
    X, y = regression_data
    arguments = {"y": y, "sample_weight": 1 + y.abs(), "groups": pd.Series(np.arange(400) // 2)}
    arguments[name] = arguments[name][::-1]
    with pytest.warns(UserWarning, match=f"index of {name}") as records:
        BorutaLite(random_state=0).fit(X, **arguments)
    assert records[0].filename == __file__


@pytest.mark.parametrize("second_dtype", [float, int])
def test_column_names_with_lone_surrogates(regression_data, second_dtype):
    X, y = regression_data
    names = ["caf\udce9", "\ud800", *"cdef"]
    X = X.astype({"b": second_dtype}).set_axis(pd.Index(names, dtype=object), axis=1)
    selector = fit(X, y, alpha=0.01, covariates=names[1])
    selected = selector.transform(X)
    assert list(selected.columns) == list(selector.get_feature_names_out()) == names[:1]
    assert list(selector.inverse_transform(selected).columns) == names
    assert list(add_shadows(X).columns) == [*names, *(f"shadow_{name}" for name in names)]
    assert concatenate_columns([X, X]).shape == (400, 12)


def test_numeric_column_label_preserves_string_labels(regression_data):
    X, y = regression_data
    assert get_confirmed(X.set_axis(["age", 2019, *"bcde"], axis=1), y) == {"age"}


@pytest.mark.parametrize("library", FRAME_CONVERTERS)
@pytest.mark.parametrize("output_library", ["pandas", "polars"])
def test_set_output_preserves_dtypes(regression_data, library, output_library):
    X, y = regression_data
    X = X.assign(side=np.where(y > 0, "up", "down"), count=y.round().astype(int))
    selector = BorutaLite(random_state=0).set_output(transform=output_library)
    selected = selector.fit_transform(FRAME_CONVERTERS[library](X), y)
    assert type(selected).__module__.startswith(output_library)
    assert [np.asarray(selected[name]).dtype.kind for name in ("a", "count")] == ["f", "i"]
    assert list(selected["side"]) == list(X["side"])


@pytest.mark.parametrize("library", FRAME_CONVERTERS)
def test_inverse_transform_accepts_the_output_of_transform(regression_data, library):
    X, y = regression_data
    X.iloc[0, 0] = np.nan
    selector = fit(frame := FRAME_CONVERTERS[library](X), y, alpha=0.01)
    restored = selector.inverse_transform(selector.transform(frame))
    assert type(restored) is type(frame)
    np.testing.assert_array_equal(restored["a"], X["a"])
    np.testing.assert_array_equal(restored["b"], 0)


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_empty_selection_inside_a_column_transformer(regression_data, library):
    X, y = regression_data
    selector = BorutaLite(alpha=0.01, random_state=0)
    transformer = ColumnTransformer([("select", selector, ["e", "f"])], remainder="passthrough")
    assert transformer.fit_transform(FRAME_CONVERTERS[library](X), y).shape == (400, 4)


def test_signal_is_confirmed_despite_extreme_weights(regression_data):
    X, y = regression_data
    assert get_confirmed(X, y, sample_weight=np.r_[5000, 900, np.ones(398)]) == {"a"}


def test_signal_is_confirmed_despite_singleton_strata(regression_data):
    assert get_confirmed(*regression_data, strata=np.r_[np.arange(1, 301), np.zeros(100)]) == {"a"}


def test_constant_output_is_ignored(regression_data):
    X, y = regression_data
    assert get_confirmed(X, np.c_[y > 0, X["b"] > 0.5, np.zeros(400)].astype(int)) == {"a", "b"}


def measure_peak_memory(X, y):
    fit(X, y)  # excludes compilation from the measurement
    tracemalloc.start()
    fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.fixture(scope="module")
def array_baseline():
    """A large array, its target, and the peak memory of their fit."""
    values = np.random.default_rng(0).standard_normal((100_000, 100), np.float32)
    y = values[:, 0] > 0
    return values, y, measure_peak_memory(values, y)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_mixed_dtype_frame_needs_as_little_memory_as_an_array(array_baseline, library):
    values, y, array_peak = array_baseline
    X = pd.DataFrame(values).add_prefix("c")
    X = X.assign(c1=X["c1"] > 0, c2=X["c2"].astype(float), c3=(9 * X["c3"]).astype(int))
    X["c4"] = pd.Categorical(np.where(X["c4"] > 0, "yes", "no"))
    assert measure_peak_memory(FRAME_CONVERTERS[library](X), y) < 1.2 * array_peak
