"""The supported containers, column dtypes and targets, and the errors for invalid ones."""

import copy
import datetime as dt
import time
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import fit, get_confirmed, sample_labels
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from borutalite import BorutaLite
from borutalite._data.column import ColumnKind, read_column

COLUMN_NAMES = list("abcdefgh")
CONTAINERS = {
    "numpy": lambda X: X,
    "fortran": np.asfortranarray,
    "list": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "pandas": lambda X: pd.DataFrame(X, columns=COLUMN_NAMES),
    "nullable": lambda X: pd.DataFrame(X, columns=COLUMN_NAMES).convert_dtypes(),
    "arrow_backed": lambda X: pd.DataFrame(X).convert_dtypes(dtype_backend="pyarrow"),
    "sparse_frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(X, schema=COLUMN_NAMES),
    "arrow": lambda X: pa.table(dict(zip(COLUMN_NAMES, X.T, strict=True))),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_container_gives_the_same_scores_and_is_preserved_by_transform(binary_data, name):
    X, y = binary_data
    X = np.where(X < -0.5, 0, X)
    X[::9, 2] = np.nan
    expected, container = fit(X, y), CONTAINERS[name](X)
    selector = fit(container, y)
    np.testing.assert_array_equal(selector.importance_history_, expected.importance_history_)
    selected = selector.transform(container)
    assert type(selected) is (np.ndarray if name == "list" else type(container))
    assert selected.shape == (400, 2)


def to_epoch_milliseconds(z):
    return (1.7e12 + 1000 * z).astype(np.int64)


def to_dates(z):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(90 * z), unit="D")


def insert_missing(values, marker):
    return np.where(np.arange(len(values)) % 17 == 0, marker, np.asarray(values, dtype=object))


COLUMN_ENCODERS = {
    "integer": lambda z: (10 * z).astype(np.int8),
    "boolean": lambda z: z > 0,
    "boolean_with_missing": lambda z: insert_missing(z > 0, None),
    "nullable_boolean": lambda z: pd.array(insert_missing(z > 0, None), dtype="boolean"),
    "nullable_integer": lambda z: pd.array(
        insert_missing((9 * z).astype(int), None), dtype="Int64"
    ),
    "float16": lambda z: z.astype(np.float16),
    "decimal": lambda z: [Decimal(f"{v:.3f}") for v in z],
    "huge": lambda z: z * 1e300,
    "tiny": lambda z: z * 1e-300,
    "offset": lambda z: z + 1e12,
    "epoch_milliseconds": to_epoch_milliseconds,
    "inexact_as_float": lambda z: 2**62 + (10 * z).astype(np.int64),
    "infinities": lambda z: np.where(np.abs(z) > 1, np.inf * z, z),
    "informative_missingness": lambda z: np.where(z > 0, np.nan, np.sin(1e4 * z)),
    "constant_or_missing": lambda z: np.where(z > 0, np.nan, 1.0),
    "date": to_dates,
    "date_with_zone": lambda z: to_dates(z).tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "date_with_missing": lambda z: to_dates(z).where(z < 2),
    "date_objects": lambda z: to_dates(z).date,
    "time_objects": lambda z: [dt.time(12 + int(3 * v), int(v * 1e4) % 60) for v in z.clip(-3, 3)],
    "period": lambda z: to_dates(z).to_period("D"),
    "duration": lambda z: pd.to_timedelta(z, unit="h"),
    "category": lambda z: pd.Categorical(np.where(z > 0, "high", "low"), ["x", "low", "high"]),
    "intervals": lambda z: pd.cut(z, 5),
    "text": lambda z: np.array(list("qwertyu"))[np.digitize(z, np.linspace(-1, 1, 6))],
    "text_and_numbers": lambda z: [1 if v > 0 else "none" for v in z],
    "numbers_with_blanks": lambda z: insert_missing([f"{v:.6f}" for v in z], " "),
    "numbers_with_markers": lambda z: insert_missing([f"{v:.6f}" for v in z], "?"),
    "bytes": lambda z: z.astype("S12"),
    "extreme_dates": lambda z: np.where(z > 0, "9999-12-31", "2020-01-01"),
    "extreme_date_objects": lambda z: [dt.date.max if v > 0 else dt.date.min for v in z],
    "nanosecond_dates_centuries_apart": lambda z: np.where(z > 0, "2250", "1700").astype("M8[ns]"),
    "arrow_dates": lambda z: pd.array(
        insert_missing(to_dates(z).date, None), dtype="date32[pyarrow]"
    ),
    "prices": lambda z: [f"${9000 + 2000 * v:,.2f}" for v in z],
    "decimal_commas": lambda z: [f"{v:.5f}".replace(".", ",") for v in z],
    "iso_dates": lambda z: (to_dates(z) + pd.to_timedelta(z, unit="h")).strftime(
        "%Y-%m-%d %H:%M:%S"
    ),
    "day_first_dates": lambda z: (to_dates(z) + pd.to_timedelta(z, unit="h")).strftime(
        "%d/%m/%Y %H:%M"
    ),
}
UNSUPPORTED_BY_ARROW = {"float16", "period", "intervals", "text_and_numbers"}


@pytest.mark.parametrize("name", COLUMN_ENCODERS)
def test_signal_is_confirmed_in_every_column_dtype(rng, name):
    signal, irrelevant = rng.normal(size=(2, 500))
    frame = pd.DataFrame(
        {"irrelevant": COLUMN_ENCODERS[name](irrelevant), "signal": COLUMN_ENCODERS[name](signal)}
    )
    frame = frame.assign(noise=rng.normal(size=500), constant=3, empty=np.nan, nothing=None)
    frame.index = rng.permutation(500) + 1000
    y = sample_labels(rng, 3 * signal)
    assert get_confirmed(frame, y) == {"signal"}
    pd.testing.assert_frame_equal(fit(frame, y, alpha=0.01).transform(frame), frame[["signal"]])
    if name not in UNSUPPORTED_BY_ARROW:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        assert get_confirmed(table, y) == get_confirmed(pl.from_arrow(table), y) == {"signal"}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1", " 2.5 ", "", "-3e2"], [1, 2.5, np.nan, -300]),
        (["1,234.5", "$7", "12%"], [1234.5, 7, 12]),
        (["1.234,5", "0,25", "7"], [1234.5, 0.25, 7]),
        (["1970-01-02", "1970-01-01T00:01"], [86400e6, 60e6]),
        (["13/01/1970", "2/1/1970"], [12 * 86400e6, 86400e6]),
    ],
)
def test_text_is_parsed_as_numbers_or_dates(texts, expected):
    np.testing.assert_array_equal(read_column(pd.Series(texts), "x").values, expected)


@pytest.mark.parametrize(
    "texts", [["0", "1", "2", "3+"], ["1,2,3", "4,5,6"], ["A1", "B2", "3"], ["007", "07"]]
)
def test_non_numeric_text_is_categorical(texts):
    assert read_column(pd.Series(texts), "x").kind == ColumnKind.CATEGORY


@pytest.mark.parametrize("texts", [["01/02/2024", "02/01/2024"], ["1,234", "987"]])
def test_ambiguous_text_warns_with_the_column_name(texts):
    with pytest.warns(UserWarning, match="Column 'due' is text that can be read with"):
        read_column(pd.Series(texts), "Column 'due'")


@pytest.mark.parametrize("task", ["binary", "continuous", "multiclass"])
def test_high_cardinality_category_is_confirmed(rng, task):
    signal, irrelevant = rng.integers(0, 3000, (2, 12_000))
    effect = rng.normal(size=3000)[signal] + 1.5 * rng.normal(size=12_000)
    y = {"binary": effect > 0, "continuous": effect, "multiclass": np.digitize(effect, [-1, 0, 1])}[
        task
    ]
    frame = "shop " + pd.DataFrame({"signal": signal, "irrelevant": irrelevant}).astype(str)
    assert get_confirmed(frame.assign(noise=rng.normal(size=12_000)), y) == {"signal"}


def test_identifiers_are_not_confirmed_even_if_the_table_is_sorted_by_class(rng):
    y, rows = np.repeat([0, 1], 150), np.arange(300)
    frame = pd.DataFrame({"n": rows + 1, "CustomerId": 7 * rows, "name": [f"p{i}" for i in rows]})
    frame["signal"] = y + rng.normal(size=300)
    assert get_confirmed(frame, y) == {"signal"}
    with pytest.warns(UserWarning, match="identifiers.*: 'n', 'CustomerId'"):
        fit(frame.iloc[:, :3], y).transform(frame.iloc[:, :3])


TARGET_ENCODERS = {
    "text": lambda y: np.array(["no", "yes"])[y],
    "boolean": lambda y: y.astype(bool),
    "list": lambda y: y.tolist(),
    "categorical": lambda y: pd.Series(pd.Categorical.from_codes(y, ["no", "yes", "unused"])),
    "nullable": lambda y: pd.array(y, dtype="Int64"),
    "one_column_frame": lambda y: pd.DataFrame({"y": y}),
    "column_vector": lambda y: y[:, None],
    "polars": lambda y: pl.Series(np.array(["no", "yes"])[y], dtype=pl.Categorical),
    "polars_frame": lambda y: pl.DataFrame({"y": y}),
    "arrow": pa.array,
    "arrow_chunks": lambda y: pa.chunked_array([y]),
}


@pytest.mark.parametrize("name", TARGET_ENCODERS)
def test_target_container_gives_the_same_hits(binary_data, name):
    X, y = binary_data
    np.testing.assert_array_equal(fit(X, TARGET_ENCODERS[name](y)).hits_, fit(X, y).hits_)


@pytest.mark.parametrize("labels", [["01", "1"], ["250.01", "401.9"], [*"123456", "other"]])
def test_numeric_text_labels_are_classes(rng, labels):
    X = rng.random((300, 3))
    y = np.array(labels)[(X[:, 0] * len(labels)).astype(int)]
    assert (fit(X, y).task_, get_confirmed(X, y)) == ("classification", {0})
    assert fit(X, X[:, 0].astype(str)).task_ == "regression"


def test_sparse_frame_with_boolean_and_float_columns(binary_data):
    X, y = binary_data
    columns = {
        "flag": pd.arrays.SparseArray(X[:, 6] > 0),
        "x": pd.arrays.SparseArray(X[:, 7], fill_value=0),
    }
    assert get_confirmed(pd.DataFrame(columns), y) == {"flag", "x"}


def test_several_outputs_on_different_scales(rng):
    X = rng.normal(size=(500, 8))
    noisy = X[:, :3] + rng.normal(size=(500, 3))
    y = pd.DataFrame({"a": 1e9 * noisy[:, 0], "b": 1e-9 * noisy[:, 1]})
    assert get_confirmed(X, y.assign(c=np.where(noisy[:, 2] > 0, "up", "down"))) == {0, 1, 2}


def test_task_is_inferred_for_integer_targets(rng):
    X = rng.normal(size=(2000, 6))
    prices, counts = (2e5 + 3e4 * X[:, 0]).astype(int), rng.poisson(np.exp(1.5 + 0.5 * X[:, 0]))
    labels = rng.permutation(40)[X[:, 0].argsort().argsort() // 50]
    for y, task in [(prices, "regression"), (counts, "regression"), (labels, "classification")]:
        assert fit(X, y).task_ == task
        assert get_confirmed(X, y) == {0}
    assert fit(X, counts, task="classification").task_ == "classification"
    assert fit(X, labels, task="regression").task_ == "regression"


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda X, y: (X, y * 0), "target y is constant"),
        (lambda X, y: (X, np.where(y, np.nan, 1)), "target y has .* missing"),
        (lambda X, y: (X, np.where(y, None, "a")), "target y has .* missing"),
        (lambda X, y: (X, np.column_stack([y, y * np.nan])), "Column 1 of the target"),
        (lambda X, y: (X, [f"row {i}" for i in range(400)]), "400 classes in 400 rows"),
        (lambda X, y: (X, None), "target y is None"),
        (lambda X, y: (X, y[1:]), "400 rows and the length of the target y is 399"),
        (lambda X, y: (X[:0], y[:0]), "X is empty"),
        (lambda X, y: (X[:, :0], y), "X is empty"),
        (lambda X, y: (pd.DataFrame(), y), "X is empty"),
        (lambda X, y: (X[:, 0], y), "rows and columns"),
        (lambda X, y: ([[1, 2], [3]], y), "same length"),
        (lambda X, y: (X[:4], [0, 1, 0, 1]), "Too few rows"),
        (
            lambda X, y: (pd.DataFrame(X, columns=list("abcdefga")), y),
            "duplicate column names: 'a'",
        ),
        (lambda X, y: (pa.table(list(X.T[:2]), names=["a", "a"]), y), "duplicate column names"),
        (lambda X, y: (pd.DataFrame({"z": X[:, 0] * 1j}), y), "Column 'z' holds complex"),
        (lambda X, y: (pd.DataFrame({"tags": [["a"]] * 400}), y), "Column 'tags' holds"),
        (lambda X, y: (pl.DataFrame({"tags": [["a"]] * 400}), y), "Column 'tags' holds"),
    ],
)
def test_invalid_input_raises_a_specific_error(binary_data, corrupt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(*corrupt(*binary_data))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": -np.ones(400)}, "sample_weight"),
        ({"sample_weight": np.zeros(400)}, "sample_weight is zero"),
        ({"sample_weight": np.ones(3)}, "sample_weight is 3"),
        ({"groups": np.zeros(400)}, "groups has only one group"),
        ({"groups": np.full(400, np.nan)}, "groups has a missing value"),
        ({"groups": np.arange(400) // 4, "shuffle": "rows"}, "would ignore groups"),
        ({"strata": np.arange(400)}, "strata gives each row its own"),
    ],
)
def test_invalid_row_argument_raises_with_its_name(binary_data, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(*binary_data, **arguments)


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_transform_raises_on_missing_or_reordered_columns(binary_data, library):
    X, y = binary_data
    frame = CONTAINERS[library](X)
    select_columns = (lambda names: frame[names]) if library == "pandas" else frame.select
    selector = fit(frame, y)
    with pytest.raises(ValueError, match="missing: 'a'"):
        selector.transform(select_columns(COLUMN_NAMES[1:]))
    with pytest.raises(ValueError, match="in another order: 'b', 'a'"):
        selector.transform(select_columns(["b", "a", *COLUMN_NAMES[2:]]))


def test_transform_preserves_missing_values(binary_data):
    X, y = binary_data
    X[::5, 7] = np.nan
    np.testing.assert_array_equal(fit(X, y, alpha=0.01).transform(X), X[:, 6:])


@pytest.mark.parametrize("low_weight", [0, 1e-4])
def test_signal_in_low_weight_rows_is_not_confirmed(rng, low_weight):
    X, has_full_weight = rng.normal(size=(1000, 6)), rng.random(1000) < 0.5
    y = np.where(has_full_weight, X[:, 0], 3 * X[:, 1]) + 0.5 * rng.normal(size=1000)
    assert get_confirmed(X, y) == {0, 1}
    assert get_confirmed(X, y, sample_weight=np.where(has_full_weight, 1, low_weight)) == {0}


def test_scores_are_invariant_to_the_scale_of_weights(binary_data, rng):
    weights = rng.integers(1, 4, 400)
    original, scaled = (fit(*binary_data, sample_weight=weights * factor) for factor in (1, 1024))
    np.testing.assert_array_equal(original.importance_history_, scaled.importance_history_)


def test_tiny_table_confirms_a_perfect_predictor_or_warns(rng):
    X = rng.normal(size=(20, 3))
    assert fit(X, X[:, 0]).support_.tolist() == [True, False, False]
    with pytest.warns(UserWarning, match="8 rows are too few"):
        fit(X[:8], rng.normal(size=8)).transform(X)


def test_oversized_table_raises_immediately():
    X, start_time = np.broadcast_to(0.0, (2_000_000, 2_000_000)), time.monotonic()
    with pytest.raises(ValueError, match="size limit of 10,000,000,000"):
        BorutaLite().fit(X, np.arange(2_000_000) % 2)
    assert time.monotonic() - start_time < 5


def test_sparse_input_is_not_densified(rng):
    X = sparse.random_array((10_000, 3000), density=0.01, format="csr", random_state=rng)
    y = X[:, [0]].toarray()[:, 0] + 0.2 * rng.normal(size=10_000)
    fit(X[:100], y[:100])  # excludes compilation from the measurement
    tracemalloc.start()
    selector = fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.support_[0]
    assert peak < 2.5 * 10_000 * 3000


@given(
    st.integers(0, 1000),
    st.permutations(range(6)),
    st.sampled_from([-1, 1e-6, -1e6]),
    st.sampled_from([0, 1e6]),
    st.sampled_from([np.asarray, pd.DataFrame, pl.DataFrame]),
)
def test_selection_is_invariant_to_affine_maps_and_inputs_are_not_modified(
    seed, order, scale, shift, container
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 6))
    X[:, 1] = X[:, 1] > 0.5
    y, weights = X[:, 0] + 2 * X[:, 1] + X[:, 2] ** 2 + rng.normal(size=400), 1 + rng.random(400)
    X[rng.random(X.shape) < 0.03] = np.nan
    arguments = container((X[:, order] + shift) * scale), y, weights
    originals = copy.deepcopy(arguments)
    support = BorutaLite(alpha=0.001, random_state=seed).fit(*arguments).support_
    assert set(np.array(order)[support]) == {0, 1, 2}
    for argument, original in zip(arguments, originals, strict=True):
        np.testing.assert_array_equal(np.asarray(argument), np.asarray(original))


def test_empty_column_name_marks_an_identifier_but_an_array_column_does_not(rng):
    values = rng.permutation(100)[:, None]
    assert fit(values, values[:, 0] / 2).support_.all()
    assert fit(pd.DataFrame(values, columns=[""]), values[:, 0] / 2).identifiers_.all()
