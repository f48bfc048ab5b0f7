"""The rows of a lazy table stay paired with their targets, or the fit raises."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from helpers import fit, get_confirmed

from borutalite._data.dataset import read_dataset

FEATURES = ["a", "b", "key"]


@pytest.fixture(params=[1000, 8000], ids=["collected", "partitioned"])
def frame(request, rng):
    """The target equals the column `a`."""
    frame = pd.DataFrame(rng.normal(size=(request.param, 2)), columns=["a", "b"])
    return frame.assign(key=rng.permutation(len(frame)), y=frame["a"])


@pytest.fixture
def directory(frame, tmp_path):
    for k, rows in enumerate(np.split(np.arange(len(frame)), 4)):
        frame.iloc[rows].to_parquet(tmp_path / f"{k}.parquet", index=False)
    return tmp_path


def assert_paired(X, y):
    dataset = read_dataset(X, y)
    np.testing.assert_array_equal(dataset.table.read_column(0), dataset.outputs[0].values)


def assert_paired_or_raises(X, y):
    try:
        assert_paired(X, y)
    except ValueError as error:
        assert "order" in str(error)


POLARS_QUERIES = {
    "left join": lambda X: X.join(X.select("key", extra="b").head(300), "key", "left"),
    "inner join": lambda X: X.join(X.select("key", extra="b").sort("extra"), "key"),
    "unique": lambda X: X.unique("key"),
    "group_by": lambda X: X.group_by("key").first().select(*FEATURES, "y"),
}
DASK_QUERIES = {
    "shuffle": lambda X: X.shuffle("key"),
    "merge": lambda X: X.merge(X[["key"]].assign(extra=1), on="key"),
    "drop_duplicates": lambda X: X.drop_duplicates("key"),
    "groupby": lambda X: X.groupby("key").mean(),
}


@pytest.mark.parametrize("name", POLARS_QUERIES)
def test_polars_query_without_a_row_order(directory, name):
    X = POLARS_QUERIES[name](pl.scan_parquet(directory))
    assert_paired_or_raises(X, "y")
    assert_paired_or_raises(X, pl.col("y"))
    for y in (X.select("y"), X.select("y").collect()):
        assert_paired_or_raises(X.drop("y"), y)
    assert_paired(X.sort("key").drop("y"), X.sort("key").select("y").collect())


def test_separate_target_needs_a_join_that_maintains_the_order(directory):
    X = pl.scan_parquet(directory)
    lookup, y = X.select("key", extra="b").head(300), X.select("y").collect()
    assert_paired(X.drop("y").join(lookup, "key", "left", maintain_order="left"), y)
    with pytest.raises(ValueError, match="row order"):
        read_dataset(X.drop("y").join(lookup, "key", "left"), y)


@pytest.mark.parametrize("name", DASK_QUERIES)
def test_dask_query_without_a_row_order(directory, name):
    X = DASK_QUERIES[name](dd.read_parquet(directory))
    assert_paired_or_raises(X, "y")
    for y in (X["y"], X["y"].to_dask_array(), X["y"].compute().to_numpy()):
        assert_paired_or_raises(X.drop(columns="y"), y)


@pytest.mark.parametrize(
    "query",
    [
        lambda X: X.repartition(partition_size="100kB"),
        lambda X: X.sort_values("key"),
        lambda X: X.set_index("key"),
        lambda X: X[X["b"] > -2],
    ],
    ids=["repartition", "sort_values", "set_index", "filter"],
)
def test_dask_query_with_a_row_order(directory, query):
    X = query(dd.read_parquet(directory))
    assert_paired(X, "y")
    for y in (X["y"], X["y"].compute(), X["y"].to_dask_array()):
        assert_paired(X.drop(columns="y"), y)


def test_dask_target_from_before_a_reordering_raises(frame):
    X = dd.from_pandas(frame, npartitions=3)
    lookup = dd.from_pandas(frame[["key"]].assign(extra=1), npartitions=2)
    merged = X.merge(lookup, on="key", how="left", shuffle_method="tasks")
    for query in (merged, X.sort_values("b"), X.set_index("b")):
        with pytest.raises(ValueError, match="y cannot be paired with X"):
            fit(query.drop(columns="y"), X["y"])


def test_row_order_that_depends_on_the_projection(frame):
    def read_partition(rows, columns=None):
        partition = frame.iloc[rows][columns or list(frame)]
        return partition[::-1] if partition.shape[1] == 1 else partition

    X = dd.from_map(read_partition, np.split(np.arange(len(frame)), 2), meta=frame[:0])
    assert get_confirmed(X, "y") == {"a"}
    with pytest.raises(ValueError, match=r"y cannot be paired with X.*row order"):
        fit(X[FEATURES], X["y"].compute().to_numpy())


def test_rows_sorted_by_from_pandas_are_paired_by_label_or_raise(frame):
    train = frame.sample(frac=0.9, random_state=0)
    X = dd.from_pandas(train, npartitions=2)
    for pair in [(X[FEATURES], train["y"]), (train[FEATURES], X["y"])]:
        with pytest.warns(UserWarning, match="another order. Rows are paired by label"):
            assert_paired(*pair)
    for pair in [
        (X[FEATURES], train["y"].to_numpy()),
        (train[FEATURES].to_numpy(), X["y"]),
        (X[FEATURES], da.from_array(train["y"].to_numpy())),
        (X[FEATURES], dd.from_pandas(train["y"].reset_index(drop=True), 2)),
    ]:
        with pytest.raises(ValueError, match=r"from_pandas .* changed the row order"):
            fit(*pair)
    assert_paired(X[FEATURES], X["y"])
    assert_paired(X[FEATURES], X["y"].to_dask_array())
    for query in (X, X.sort_values("key"), X.reset_index(drop=True)):
        assert_paired(query[FEATURES], query["y"].compute())
    assert_paired(dd.from_pandas(train[FEATURES], 2, sort=False), train["y"].to_numpy())


@pytest.mark.parametrize(
    "y",
    [pl.col(["y"]), pl.last(), pl.nth(3) * 1, pl.col("^y.*$"), cs.starts_with("y"), [pl.col("y")]],
    ids=["list", "last", "nth", "pattern", "selector", "expressions"],
)
def test_target_expression_is_removed_from_the_features(frame, y):
    for X in (pl.from_pandas(frame), pl.from_pandas(frame).lazy()):
        assert read_dataset(X, y).table.labels == FEATURES
        assert_paired(X, y)


def test_expression_of_several_columns_or_an_unknown_column(frame):
    X = pl.from_pandas(frame).lazy()
    dataset = read_dataset(X, pl.col("b", "y") > pl.col("y").median())
    assert (dataset.table.labels, len(dataset.outputs)) == (["a", "key"], 2)
    assert dataset.outputs[1].values.mean() == 0.5
    assert fit(X, "y", groups=pl.col("key") // 2).structure_.n_subjects == len(frame) // 2
    assert fit(X, "y", time=pl.int_range(pl.len())).structure_.time == "time="
    with pytest.raises(ValueError, match="y names a column that X does not have"):
        fit(X, pl.col("z") > 0)


def test_stored_pandas_index_is_not_a_feature(frame, tmp_path):
    by_class = frame.assign(y=frame["y"] > 0).sort_values("y", ignore_index=True)
    by_class = by_class.sample(frac=1, random_state=0)
    by_class.to_parquet(unnamed_path := tmp_path / "unnamed.parquet")
    by_class.rename_axis("row").to_parquet(named_path := tmp_path / "named.parquet")
    pandas_selector = fit(by_class, "y")
    for X in (ds.dataset(unnamed_path), pl.scan_parquet(unnamed_path), pq.read_table(named_path)):
        assert fit(X, "y").feature_names_in_.tolist() == FEATURES
    assert pandas_selector.transform(pq.read_table(named_path)).column_names == ["a"]
    assert "row" in fit(ds.dataset(named_path), "y", time="row").feature_names_in_


def test_stored_date_index_orders_the_rows(frame, tmp_path):
    dates = pd.date_range("2000", periods=len(frame), freq="h", name="date")
    frame.cumsum().set_axis(dates).sample(frac=1, random_state=0).to_parquet(tmp_path / "0.parquet")
    assert fit(ds.dataset(tmp_path), "y").structure_.time == "the index"


@pytest.mark.parametrize("keys", [["label", "year"], ["year", "label"], ["label", "year", "shop"]])
def test_null_hive_partition_key_is_not_confirmed(frame, rng, tmp_path, keys):
    labels = np.where(frame["a"] + rng.normal(size=len(frame)) > 0, "high", "low")
    year, shop = rng.integers(2000, 2003, len(frame)), rng.choice(list("pqr"), len(frame))
    frame = frame[["a", "b"]].assign(label=labels, year=year, shop=shop)
    frame.to_parquet(tmp_path, partition_cols=keys, index=False)
    for X in (pl.scan_parquet(tmp_path), ds.dataset(tmp_path, partitioning="hive")):
        assert get_confirmed(X, "label") == {"a"}
    assert get_confirmed(dd.read_parquet(tmp_path), "label") == {"a"}
