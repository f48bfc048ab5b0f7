"""Each dtype gives the same values in every container, also where partitions start with nulls."""

import datetime
import decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from helpers import fit

from borutalite._data.column import ColumnKind
from borutalite._data.dataset import read_dataset
from borutalite._data.partitioned.storage import PartitionedStorage

ROW_COUNT, NULL_COUNT, LEVELS = 12_000, 8300, range(40)
RANKS = np.arange(ROW_COUNT) * 7 % len(LEVELS)
Y = np.random.default_rng(0).normal(RANKS)

# The values of each array and series are ascending.
ARROW_ARRAYS = {
    "time64": (pa.array([k * 10**9 + 5 for k in LEVELS], pa.time64("ns")), ColumnKind.NUMBER),
    "date32": (pa.array(LEVELS, pa.date32()), ColumnKind.TIME),
    "duration": (pa.array(LEVELS, pa.duration("ns")), ColumnKind.NUMBER),
    "zoned": (pa.array(LEVELS, pa.timestamp("s", "Europe/Paris")), ColumnKind.TIME),
    "large int64": (pa.array([2**60 + k for k in LEVELS]), ColumnKind.NUMBER),
    "large uint64": (pa.array([2**63 + k for k in LEVELS], pa.uint64()), ColumnKind.NUMBER),
    "decimal": (pa.array([decimal.Decimal(k) / 4 for k in LEVELS]), ColumnKind.NUMBER),
    "undecodable bytes": (pa.array([b"caf\xe9 %02d" % k for k in LEVELS]), ColumnKind.CATEGORY),
    "dictionary": (pa.array([f"a{k:02}" for k in LEVELS]).dictionary_encode(), ColumnKind.CATEGORY),
    "zero-padded": (pa.array([f"{k:05}" for k in LEVELS]), ColumnKind.CATEGORY),
    "ISO duration": (pa.array([f"P{k + 1}M" for k in LEVELS]), ColumnKind.NUMBER),
}
WEEKS = pd.period_range("2020", periods=len(LEVELS), freq="W")
SURROGATES = [(b"caf\xe9 %02d" % k).decode(errors="surrogateescape") for k in LEVELS]
PANDAS_SERIES = {
    "period": (pd.Series(WEEKS), ColumnKind.TIME),
    "period objects": (pd.Series(WEEKS, dtype=object), ColumnKind.TIME),
    "period levels": (pd.Series(WEEKS, dtype="category"), ColumnKind.TIME),
    "surrogates": (pd.Series(SURROGATES, dtype=object), ColumnKind.CATEGORY),
    "large Int64": (pd.Series([2**60 + k for k in LEVELS], dtype="Int64"), ColumnKind.NUMBER),
    "time objects": (pd.Series([datetime.time(1, k) for k in LEVELS]), ColumnKind.NUMBER),
}


def split_frame(frame):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(frame, npartitions=3)


def assert_same_ordered_values(containers, kind):
    reference, *others = (read_dataset(X, "y").table for X in containers)
    values = reference.read_column(0)
    assert np.isnan(values[:NULL_COUNT]).all()
    ranks = np.unique(values[NULL_COUNT:], return_inverse=True)[1]
    np.testing.assert_array_equal(ranks, RANKS[NULL_COUNT:])
    assert isinstance(others[-1].storage, PartitionedStorage)
    for table in (reference, *others):
        assert table.kinds[0] == kind
        np.testing.assert_array_equal(table.read_column(0), values)


@pytest.mark.parametrize("name", ARROW_ARRAYS)
def test_arrow_type_reads_the_same_in_every_container(name):
    levels, kind = ARROW_ARRAYS[name]
    column = levels.take(pa.array(RANKS, mask=np.arange(ROW_COUNT) < NULL_COUNT))
    table = pa.table({"column": column, "y": Y})
    frame, polars_frame = table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table)
    lazy_tables = [polars_frame.lazy(), split_frame(frame), ds.dataset(table)]
    assert_same_ordered_values([table, frame, polars_frame, *lazy_tables], kind)


@pytest.mark.parametrize("name", PANDAS_SERIES)
def test_pandas_dtype_reads_the_same_in_partitions(name):
    levels, kind = PANDAS_SERIES[name]
    column = levels.take(RANKS).reset_index(drop=True).mask(np.arange(ROW_COUNT) < NULL_COUNT)
    frame = pd.DataFrame({"column": column, "y": Y})
    assert_same_ordered_values([frame, split_frame(frame)], kind)
    assert fit(frame, "y", shuffle="rows").report()["selected"].all()


@pytest.mark.parametrize("row_count", [1000, ROW_COUNT], ids=["collected", "partitioned"])
def test_dask_column_names_with_lone_surrogates(row_count):
    names = ["caf\udce9", "\ud800", "target\udce9"]
    values = np.column_stack([RANKS, np.random.default_rng(1).normal(size=ROW_COUNT), Y])[
        :row_count
    ]
    X = split_frame(pd.DataFrame(values, columns=pd.Index(names, dtype=object)))
    for y in (names[2], Y[:row_count]):
        selector = fit(X, y, shuffle="rows", alpha=0.01)
        assert selector.support_[:2].tolist() == [True, False]
        assert selector.transform(X).compute().columns[0] == names[0]


def test_arrow_string_view_and_interval_levels():
    texts = pa.array([f"a{k:02}" for k in RANKS], pa.string_view())
    table = pa.table(pd.DataFrame({"band": pd.cut(RANKS, 8), "y": Y})).append_column("text", texts)
    for X in (table, ds.dataset(table)):
        assert fit(X, "y", shuffle="rows").support_.all()


@pytest.mark.parametrize(
    "columns",
    [
        [np.full(4000, np.nan), np.resize(["p", "q", "r"], 4000)],
        [np.resize([1.5, 2, 7, 8, 9], 4000), np.resize(["3.5", "n.d."], 4000)],
        [np.resize([True, False], 4000), np.resize([True, None], 4000)],
        [np.full(4000, None), pd.date_range("2020", periods=4000)],
        [np.arange(4000, dtype="f4"), 0.1 + np.arange(4000)],
    ],
    ids=["null and text", "numbers and text", "booleans", "null and dates", "precision"],
)
def test_partitions_of_different_dtypes_read_as_their_concatenation(columns):
    partitions = [pd.DataFrame({"column": column, "y": Y[:4000]}) for column in columns]
    options = {"meta": partitions[0][:0], "enforce_metadata": False}
    with dask.config.set({"dataframe.convert-string": False}):
        X = dd.from_map(partitions.__getitem__, [0, 1], **options)
    table, expected = (
        read_dataset(container, "y").table for container in (X, pd.concat(partitions))
    )
    assert table.kinds[0] == expected.kinds[0]
    np.testing.assert_array_equal(table.read_column(0), expected.read_column(0))
