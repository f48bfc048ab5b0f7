"""Input that exceeds a size limit raises before memory is allocated for it."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from borutalite import BorutaLite, add_shadows, audit

ZEROS = np.broadcast_to(0.0, (10**6, 10_002))
SMALL_TABLE = np.arange(20.0).reshape(10, 2)
MAX_PEAK_BYTES = 2**25


class ArrayOnDisk:
    """A stub of an HDF5 or Zarr array."""

    shape = ZEROS.shape

    def __array__(self, dtype=None, copy=None):
        raise AssertionError("ArrayOnDisk must not be loaded.")


TABLES = {
    "frame": lambda: pd.DataFrame(ZEROS, copy=False).add_prefix("v"),
    "masked array": lambda: np.ma.masked_array(ZEROS),
    "text array": lambda: np.broadcast_to("a", ZEROS.shape),
    "list of rows": lambda: [ZEROS[0]] * len(ZEROS),
    "array on disk": ArrayOnDisk,
    "sparse columns": lambda: sparse.csr_array((10, 2**30)),
}
LAZY_TABLES = {
    "dask rows": lambda: da.zeros((10**9, 2), chunks=(10**7, 2)),
    "dask columns": lambda: da.zeros((10, 10**9), chunks=(10, 10**7)),
    "polars rows": lambda: pl.LazyFrame().select(pl.repeat(0, 10**9).alias("a")),
}


def assert_raises_before_allocating(function, *arguments, match="past the size limit", **keywords):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=match):
            function(*arguments, **keywords)
        assert tracemalloc.get_traced_memory()[1] < MAX_PEAK_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", [*TABLES, *LAZY_TABLES])
def test_oversized_table_raises(name):
    X, y = (TABLES | LAZY_TABLES)[name](), da.zeros(10**9, chunks=10**7)
    assert_raises_before_allocating(BorutaLite().fit, X, "v5" if name == "frame" else y)
    assert_raises_before_allocating(audit, Ridge(), X, y)
    if name in TABLES:
        assert_raises_before_allocating(add_shadows, X)


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups", "covariates"])
def test_oversized_argument_raises(name):
    for values, message in [
        (da.zeros(10**10, chunks=10**8), f"the length of {name} is"),
        (range(10**10), f"the length of {name} is"),
        (sparse.csr_array((10, 2**30)), f"{name} has .* past the size limit"),
    ]:
        arguments = {"y": SMALL_TABLE[:, 0], name: values}
        assert_raises_before_allocating(BorutaLite().fit, SMALL_TABLE, match=message, **arguments)
