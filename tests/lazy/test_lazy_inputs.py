"""A lazy table of any type gives the values of the same table in memory."""

import pickle
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from helpers import fit, get_confirmed
from sklearn.linear_model import Ridge

from borutalite import BorutaLite, add_shadows, audit
from borutalite._data.dataset import read_dataset
from borutalite._data.partitioned import scan
from borutalite._data.partitioned.storage import PartitionedStorage
from borutalite._data.sources import streams

ROW_COUNT = 6000
RELEVANT = {"amount", "city", "price", "incomplete", "flag", "day"}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 300, ROW_COUNT), "D")
    city, price = rng.integers(0, 12, ROW_COUNT), rng.random(ROW_COUNT) * 5000
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=ROW_COUNT).astype("f4"),
            "city": np.array(list("abcdefghijkl"))[city],
            "price": [f"${value:,.2f}" for value in price],
            "incomplete": np.where(rng.random(ROW_COUNT) < 0.3, np.nan, rng.normal(size=ROW_COUNT)),
            "flag": rng.random(ROW_COUNT) < 0.4,
            "day": days.strftime("%d/%m/%Y"),
            "noise": rng.normal(size=ROW_COUNT),
            "timestamp": pd.Timestamp("2020")
            + pd.to_timedelta(rng.integers(0, 10**6, ROW_COUNT), "s"),
            "huge": 2**60 + rng.integers(0, 5, ROW_COUNT),
            "kind": rng.choice(np.array(["p", "q", "r", None]), ROW_COUNT),
            "ones": 1,
        }
    )
    signal = (
        X.amount + city % 2 + price / 5000 + X.incomplete.isna() - X.flag + days.day_of_year / 600
    )
    return X.assign(y=0.4 * signal + rng.normal(size=ROW_COUNT) / 2)


def partition_frame(frame, starts=(0, 0, 900, 905, 905, 3000)):
    """Return a Dask frame. Some partitions are empty, and each has only its own levels."""
    partitions = [frame.iloc[start:stop] for start, stop in pairwise([*starts, len(frame)])]
    return dd.from_map(lambda partition: partition, partitions, meta=frame.iloc[:0])


@pytest.fixture(scope="module")
def directory(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("partitions")
    for k, start in enumerate(range(0, ROW_COUNT, 2500)):
        frame.iloc[start : start + 2500].to_parquet(path / f"{k}.parquet", index=False)
    return path


LAZY_TABLES = {
    "dask": lambda frame, _: partition_frame(frame),
    "dask files": lambda _, directory: dd.read_parquet(directory),
    "polars files": lambda _, directory: pl.scan_parquet(directory),
    "polars query": lambda _, directory: pl.scan_parquet(directory).filter(pl.col("ones") == 1),
    "arrow": lambda _, directory: ds.dataset(directory),
}


@pytest.mark.parametrize("source_type", LAZY_TABLES)
def test_lazy_table_reads_and_selects_as_in_memory(frame, directory, source_type):
    X = LAZY_TABLES[source_type](frame, directory)
    table, expected = (read_dataset(container, "y").table for container in (X, frame))
    assert isinstance(table.storage, PartitionedStorage)
    np.testing.assert_array_equal(table.kinds, expected.kinds)
    for rows in (slice(None), np.array([5999, 3, 3, 2700]), table.sample_rows(50)):
        columns = np.array([8, 0, 1, 2, 3, 4, 5, 7, 9])
        np.testing.assert_array_equal(table.read(rows, columns), expected.read(rows, columns))

    selector = fit(X, "y", alpha=0.01)
    report = pickle.loads(pickle.dumps(selector)).report()
    assert set(report.index[report.selected]) == RELEVANT, report.to_string()
    assert report.loc["ones", "note"] == "constant"
    assert report.loc[["amount", "flag"], "direction"].tolist() == [1, -1]
    selected = selector.transform(X)
    assert type(selected) is type(X)
    assert read_dataset(selected, frame.y).table.labels == selector.get_feature_names_out().tolist()


def test_encoding_is_consistent_across_partitions(frame):
    """After this sort, partitions differ in levels, are all null, or have only ambiguous dates."""
    X = frame.assign(city=frame.city.where(frame.index > 1000), key=frame.day.str[:2])
    X = X.sort_values(["key", "city"], kind="stable").drop(columns="key").reset_index(drop=True)
    X["incomplete"] = X.incomplete.where(X.index > 1000).astype("Float64")
    lazy = partition_frame(X).astype({"city": "category", "kind": "category"})
    table, expected = read_dataset(lazy, "y").table, read_dataset(X, "y").table
    np.testing.assert_array_equal(table.read(), expected.read())
    np.testing.assert_array_equal(table.count_levels(1), expected.count_levels(1))


def test_filtered_arrow_dataset_fits_but_transform_raises(directory):
    X = ds.dataset(directory).filter(ds.field("noise") > -1)
    selector = fit(X, "y", alpha=0.01)
    assert set(selector.get_feature_names_out()) == RELEVANT
    with pytest.raises(ValueError, match="filtered by a column that is not selected"):
        selector.transform(X)


def test_small_unordered_query_stays_paired_with_its_target(frame):
    X = pl.from_pandas(frame[["amount", "noise", "y"]][:2000]).lazy().unique("noise")
    assert get_confirmed(X, pl.col("y")) == get_confirmed(X.drop("y"), X.select("y")) == {"amount"}


def test_dask_array_with_known_or_unknown_chunk_sizes(frame):
    X, y = frame[["amount", "noise", "incomplete"]].to_numpy(), frame.y.to_numpy()
    lazy = da.from_array(X, chunks=(1700, 2))
    for array in (lazy, lazy[da.from_array(y, 1700) < 99]):  # the second has unknown chunk sizes
        selector = fit(array, da.from_array(y, 999), alpha=0.01)
        assert selector.get_support(indices=True).tolist() == [0, 2]
        np.testing.assert_array_equal(selector.transform(array).compute(), X[:, [0, 2]])
    with pytest.raises(ValueError, match="3 features"):
        selector.transform(lazy[:, :2])


def test_arguments_as_names_lazy_columns_or_arrays(frame):
    X = frame[["amount", "noise", "city", "y"]].assign(w=np.arange(ROW_COUNT) % 4)
    lazy, query = partition_frame(X), pl.from_pandas(X).lazy()
    features = ["amount", "noise", "city"]
    by_name = fit(lazy, "y", sample_weight="w", strata="city")
    assert by_name.feature_names_in_.tolist() == features
    assert by_name.transform(lazy).columns.equals(by_name.transform(lazy[features]).columns)
    for y, weights in [(lazy.y, lazy.w), (X.y.to_numpy(), X.w)]:
        by_values = fit(lazy[features], y, sample_weight=weights, strata="city")
        np.testing.assert_array_equal(by_values.pvalues_, by_name.pvalues_)
    by_expression = fit(query, pl.col("y") > 0.5, sample_weight=query.select("w"))
    assert by_expression.feature_names_in_.tolist() == [*features, "w"]
    assert by_expression.task_ == "classification"


def test_small_lazy_table_gives_the_in_memory_scores(frame):
    X = frame.iloc[:1000]
    for parameters in ({}, {"estimator": Ridge(), "max_iter": 8}):
        lazy, in_memory = (
            fit(partition_frame(X, (0, 400)), "y", **parameters),
            fit(X, "y", **parameters),
        )
        np.testing.assert_array_equal(lazy.importance_history_, in_memory.importance_history_)


@pytest.mark.parametrize(
    "parameters",
    [
        {"rule": "classic", "max_iter": 12},
        {"rule": "fdr", "max_iter": 30},
        {"select": "compact"},
        {"feature_groups": {"both": ["amount", "flag"]}},
    ],
)
def test_non_default_parameters_on_a_partitioned_table(frame, parameters):
    X = partition_frame(frame[["amount", "flag", "city", "ones", "y"]])
    assert get_confirmed(X, "y", **parameters) == {"amount", "flag", "city"}


def test_progress_bar_shows_reading_before_rounds(frame, capsys):
    fit(partition_frame(frame[["amount", "y"]]), "y", verbose=1)
    output = capsys.readouterr().err
    assert 0 <= output.index("reading") < output.index("rounds")


def test_unsupported_use_raises_a_specific_error(frame):
    X = partition_frame(frame[["amount", "noise", "y"]])
    nondeterministic = X.map_partitions(lambda partition: partition.sample(frac=1))
    for call, message in [
        (lambda: fit(X, "y", estimator=Ridge()), "estimator needs all rows"),
        (lambda: fit(X, "y", importance="permutation"), "importance='permutation' needs"),
        (lambda: audit(Ridge(), X, "y"), "audit needs"),
        (lambda: add_shadows(X), "lazy DataFrame"),
        (lambda: fit(X, "z"), "y names a column that X does not have: 'z'"),
        (lambda: fit(X, pl.col("y")), "needs a polars frame"),
        (lambda: fit(X, frame.y[1:]), "inconsistent numbers of samples"),
        (lambda: fit(X[["y"]], "y"), "no columns"),
        (lambda: fit(nondeterministic, "y"), "another order of rows"),
        (lambda: fit(pl.LazyFrame({"a": [[1]] * ROW_COUNT}), frame.y), "'a' holds nested"),
        (lambda: BorutaLite().set_output(transform="pandas").fit_transform(X, "y"), "set_output"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_target_of_an_arrow_dataset_does_not_retain_its_files(rng, tmp_path, monkeypatch):
    X = pd.DataFrame(rng.normal(size=(4000, 100))).add_prefix("x")
    for k in range(20):
        X.to_parquet(tmp_path / f"{k}.parquet", use_dictionary=False, compression=None)
    allocated, concatenate_rows = [], scan.concatenate_rows

    def record_allocation(frames):
        allocated.append(pa.total_allocated_bytes())
        return concatenate_rows(frames)

    monkeypatch.setattr(scan, "concatenate_rows", record_allocation)
    monkeypatch.setattr(streams, "_PARTITION_CELLS", X.size)
    initial = pa.total_allocated_bytes()
    read_dataset(ds.dataset(tmp_path), "x0")
    assert max(allocated) - initial < 10 * X.to_numpy().nbytes
