"""The built-in forest on the bins of a partitioned table."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Future
from helpers import get_confirmed
from hypothesis import given
from hypothesis import strategies as st

from borutalite._data.dataset import read_dataset
from borutalite._dependence.design import make_design
from borutalite._importance.forest.blocks import BLOCK_WIDTH, FeatureInfo
from borutalite._importance.forest.histograms import (
    N_CUTS,
    accumulate_blocks,
    allocate_histograms,
    choose_cuts,
)
from borutalite._importance.forest.scorer import ForestScorer
from borutalite._importance.forest.storage import partitioned
from borutalite._importance.forest.storage.packing import (
    get_packed_block,
    pack_codes,
    unpack_feature,
)
from borutalite._importance.forest.targets import make_targets
from borutalite._importance.scores import RoundSpec


def to_dask_frame(X):
    return dd.from_pandas(pd.DataFrame(X).add_prefix("x"), npartitions=4)


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_packed_codes_give_the_counts_of_their_coarse_bins(seed, n_blocks):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 64, (n_blocks, 300, BLOCK_WIDTH), dtype=np.uint8)
    target = make_targets(read_dataset(np.ones((300, 1)), rng.random(300)))[0].marginal.bins
    info = FeatureInfo(np.arange(BLOCK_WIDTH), *np.uint8([[0] * BLOCK_WIDTH, [63] * BLOCK_WIDTH]))
    cuts, rows, packed = choose_cuts(info)[0], np.arange(300, dtype=np.int32), pack_codes(codes)
    coarse_cuts = np.array([0, 4, 8, 12, 16, 20, 24, 28, 36, 36, 40, 44, 48, 52, 56, 60])
    for block, block_codes in enumerate(codes):
        histograms = allocate_histograms(1, target)
        accumulate_blocks(*get_packed_block(packed, block, cuts), rows, target, histograms)
        expected = (block_codes <= coarse_cuts[:, None, None]).sum(axis=1)
        np.testing.assert_array_equal(histograms[0, -1].reshape(N_CUTS, -1), expected)
        coarse = unpack_feature(packed, block * BLOCK_WIDTH + 5, slice(None))
        np.testing.assert_array_equal(
            coarse, np.searchsorted(np.unique(coarse_cuts), block_codes[:, 5])
        )


def test_categorical_effect_equals_that_in_memory(rng):
    X = pd.DataFrame({"a": rng.choice(list("abcdefg"), 6000)})
    y = rng.integers(0, 4, 6000).astype(str).astype(object) + np.where(X["a"] == "a", "", "x")
    designs = (make_design(read_dataset(table, y), "rows") for table in (X, to_dask_frame(X)))
    expected, actual = (ForestScorer(design.null_models[0]).effects.sizes[0] for design in designs)
    assert actual == pytest.approx(expected) and expected > 0.3


def test_marginal_tests_count_every_row(rng, monkeypatch):
    """No sample of this size could show the effect."""
    monkeypatch.setattr(partitioned, "get_rows_per_tree", lambda *_: 64)
    X = rng.normal(size=(100_000, 4))
    assert get_confirmed(to_dask_frame(X), 0.02 * X[:, 0] + rng.normal(size=len(X))) == {"x0"}


def test_round_transfers_histograms_and_no_rows(client):
    X = da.random.default_rng(0).normal(size=(400_000, 3), chunks=(100_000, -1))
    null_model = make_design(read_dataset(X, X[:, 0] > 0), "auto").null_models[0]
    forest, columns, bytes_per_job = ForestScorer(null_model), np.arange(3), []
    source = null_model.dataset.table.storage.source
    map_persisted = source.map_persisted

    def record_transfer(jobs, partitions, has_large_payload):
        results = map_persisted(jobs, partitions, has_large_payload)
        bytes_per_job.append(len(pickle.dumps([jobs, results])) / len(jobs))
        assert all(isinstance(partition, Future) for partition in partitions)
        return results

    source.map_persisted = record_transfer
    forest(RoundSpec(columns, columns, np.random.SeedSequence(0)))
    assert 0 < max(bytes_per_job) < 30_000
