"""The building blocks of the test design, against naive versions and their invariants."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import f_oneway

from borutalite._data.dataset import read_dataset
from borutalite._data.row_arguments import RowArguments
from borutalite._data.table import read_table
from borutalite._dependence.adjustment.conditioning_sets import EarlierRows, NearestRows
from borutalite._dependence.adjustment.group_means import average_groups
from borutalite._dependence.adjustment.prewhitening import Prewhitening
from borutalite._dependence.design_effect import Hierarchy
from borutalite._dependence.detection.neighbours import search_neighbours
from borutalite._dependence.layout import find_period
from borutalite._dependence.permutation import BlockPermutation, RowPermutation
from borutalite._dependence.scores import make_indicators

seeds = st.integers(0, 1000)


def prewhiten(values):
    n_rows, n_columns = values.shape
    sets = [EarlierRows(np.arange(n_rows), np.zeros(n_rows, int))]
    return Prewhitening(sets, np.ones(n_columns, bool), 0).apply(values, slice(None), slice(None))


@given(seeds)
def test_intraclass_correlation_matches_analysis_of_variance(seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(60) % 12
    values = rng.normal(size=12)[codes] + rng.normal(size=60)
    ratio = f_oneway(*(values[codes == k] for k in range(12))).statistic
    expected = max(0, (ratio - 1) / (ratio - 1 + 5))
    assert Hierarchy.from_groups(codes).correlate(values[None])[0, 0] == pytest.approx(expected)


def test_design_effect_predicts_the_variance_of_chance_correlations(rng):
    codes = np.arange(2000) // 10
    series = (rng.normal(size=(401, 200))[:, codes] + rng.normal(size=(401, 2000))) / 2**0.5
    hierarchy = Hierarchy.from_groups(codes)
    predicted = 1 + hierarchy.compute_inflation(series[:1]) * hierarchy.correlate(series[1:]).mean()
    assert np.var(series[1:] @ series[0]) / 2000 == pytest.approx(predicted[0], rel=0.2)


@given(seeds)
def test_regressors_are_means_of_the_subjects_earlier_rows(seed):
    rng = np.random.default_rng(seed)
    time, subject, values = rng.permutation(90), rng.integers(0, 4, 90), rng.normal(size=90)
    rows = EarlierRows(time, subject)
    regressors = np.vstack(list(rows.generate_regressors(values[None, rows.order], slice(None))))
    for index, row in enumerate(rows.order):
        earlier = np.flatnonzero((subject == subject[row]) & (time < time[row]))
        earlier = earlier[np.argsort(-time[earlier])]
        assert rows.counts[index] == len(earlier)
        if len(earlier):
            expected = [values[earlier[:window]].mean() for window in (1, 2, 3, 6)]
            np.testing.assert_allclose(regressors[:4, index], expected)


def test_nearest_neighbours_match_brute_force(rng):
    points = rng.random((300, 2))
    distances = cdist(points, points)
    earlier = np.where(np.tri(300, k=-1), distances, np.inf).argsort(axis=1)
    neighbours = NearestRows(points, np.arange(300)).neighbours
    np.testing.assert_array_equal(neighbours[50:, :4], earlier[50:, :4])
    ((_, nearest, _),) = search_neighbours(points, rng)
    np.testing.assert_array_equal(nearest[:, :5], distances.argsort(axis=1)[:, 1:6])


def test_random_projection_trees_find_nearly_all_near_pairs(rng):
    points = np.tile(rng.normal(size=(5000, 20)), (2, 1)) + 0.1 * rng.normal(size=(10_000, 20))
    is_found = np.zeros(10_000, dtype=bool)
    for rows, nearest, _ in search_neighbours(points.astype(np.float32), rng):
        is_found[rows] |= nearest[:, 0] % 5000 == rows % 5000
    assert is_found.mean() > 0.995


@given(seeds, st.sampled_from([np.asarray, sparse.csr_array, pd.DataFrame]))
def test_group_means_of_each_storage_match_pandas(seed, container):
    rng = np.random.default_rng(seed)
    codes, values = rng.permutation(40) % 13, rng.choice([0, 0, 1.5, -2, np.nan], (40, 5))
    averaging = make_indicators(codes, 1 / np.bincount(codes)[codes]).T.tocsr()
    means = read_table(container(values)).storage.average(averaging).read(slice(None), slice(None))
    np.testing.assert_allclose(means, pd.DataFrame(values).groupby(codes).mean(), atol=1e-12)


def test_standardized_group_means_have_one_variance_at_any_size(rng):
    codes = np.repeat(np.arange(1000), np.tile([1, 30], 500))
    values = 0.5 * rng.normal(size=(1000, 2))[codes] + rng.normal(size=(len(codes), 2))
    means = average_groups(read_dataset(values[:, :1], values[:, 1]), codes, np.array([0.2]))
    for series in means.table.read_column(0), means.outputs[0].values:
        assert series[::2].std() / series[1::2].std() == pytest.approx(1, abs=0.15)


@given(seeds)
def test_permutations_stay_within_strata(seed):
    rng = np.random.default_rng(seed)
    strata, time = rng.permutation(200) % 3, rng.permutation(200)
    dataset = read_dataset(np.eye(200, 1), time / 2, RowArguments(strata=strata, time=time))
    for permutation in RowPermutation(dataset)(rng), BlockPermutation(dataset)(rng):
        np.testing.assert_array_equal(strata[permutation], strata)
        assert sorted(permutation) == list(range(200))


def test_block_permutation_keeps_most_rows_adjacent(rng):
    dataset = read_dataset(np.eye(200, 1), rng.random(200), RowArguments(time=np.arange(200)))
    assert 0 < np.count_nonzero(np.diff(BlockPermutation(dataset)(rng)) != 1) <= 8


@pytest.mark.parametrize("period", [2, 7, 12, 365])
def test_period_is_found_and_not_its_multiple(rng, period):
    series = 2 * rng.permutation(period) / period * 3
    assert find_period((np.resize(series, 4000) + rng.normal(size=4000))[None]) == period


def test_faint_long_period_and_random_walks_have_no_period(rng):
    faint = 0.35 * np.tile(rng.normal(size=6000), 4)[:-1] + rng.normal(size=23_999)
    assert find_period(faint[None]) is None
    assert sum(bool(find_period(rng.normal(size=(1, 300)).cumsum(1))) for _ in range(100)) <= 3


def test_innovations_of_a_random_walk_are_its_steps_at_any_scale(rng):
    steps = rng.normal(size=1000)
    walks = steps.cumsum()[:, None] * [1, 1e-200, 1e100] + [0, 0, 1e103]
    walks[500] = np.nan
    innovations = prewhiten(walks)
    assert np.isnan(innovations).sum() == 3
    for series in innovations.T:
        assert np.corrcoef(series[1:500], steps[1:500])[0, 1] > 0.95


@pytest.mark.parametrize(
    "transform",
    [lambda walks: walks > 0, lambda walks: np.exp(0.03 * walks + 0.02 * np.arange(400)[:, None])],
    ids=["binary", "exponential"],
)
def test_innovations_of_independent_nonlinear_series_are_uncorrelated(rng, transform):
    innovations = prewhiten(1.0 * transform(rng.normal(size=(800, 200)).cumsum(axis=0)[400:]))
    innovations = innovations[1:, np.ptp(innovations, axis=0) > 0]
    assert np.mean(np.triu(np.corrcoef(innovations.T), 1) ** 2) * 2 * 400 < 1.5
