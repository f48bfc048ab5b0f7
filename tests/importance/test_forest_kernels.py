"""Each fast kernel against a naive version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy.stats import chi2_contingency

from borutalite._data.dataset import read_dataset
from borutalite._data.table import read_table
from borutalite._importance.forest import bayes_factors, nodes, trees
from borutalite._importance.forest.binning import N_EDGES, find_bin_edges
from borutalite._importance.forest.bits import scan_pairs, unpack_signs
from borutalite._importance.forest.blocks import BLOCK_WIDTH, Blocks, allocate_codes
from borutalite._importance.forest.categorical_test import list_levels, score_levels
from borutalite._importance.forest.counting import FULL_MASK, make_counter
from borutalite._importance.forest.feature_set import FeatureSet
from borutalite._importance.forest.histograms import N_CUTS
from borutalite._importance.forest.storage.base import RowPairing
from borutalite._importance.forest.storage.dense import bin_dense_table
from borutalite._importance.forest.targets import make_targets

SEEDS = st.integers(0, 2**32 - 1)


def draw_codes(rng, n_rows, n_blocks=1):
    codes = allocate_codes(n_blocks * BLOCK_WIDTH, n_rows)
    codes[:] = rng.integers(0, N_EDGES + 1, codes.shape)
    return codes


def bin_array(X):
    binned = bin_dense_table(read_table(X), None)
    return Blocks(binned.info, binned.codes)


def bin_target(X, y, task="auto"):
    return make_targets(read_dataset(X, y, task=task))[0].marginal.bins


def compute_damped_z2(deviation, variance, skew):
    return deviation**2 / (variance + np.maximum(deviation * skew, 0) / 3 + 1e-6)


def compute_score_statistic(x, y):
    x, y, n = x - x.mean(), y - y.mean(), len(x)
    if not x.any():
        return 0.0
    skew = np.mean(x**3) / x.var() * np.mean(y**3) / y.var()
    return compute_damped_z2(x @ y, x.var() * y.var() * n * n / (n - 1), skew)


def reduce_sum(total, n_terms):
    excess = np.maximum(total - n_terms, 0)
    return excess**2 / (2 * n_terms + excess + 1e-6)


def compute_bayes_factor(statistic):
    return (1 + np.asarray(statistic, dtype=float) / 64) ** 32 - 1


count_two_cuts = make_counter(2)


@njit
def call_counter(codes, block, permutation, rows, start, stop, cuts, counts):
    count_two_cuts(codes, block, FULL_MASK, permutation, rows, start, stop, cuts, counts)


@given(SEEDS, st.integers(0, 700), st.integers(0, 700))
def test_counting(seed, start, length):
    rng = np.random.default_rng(seed)
    codes = draw_codes(rng, 1400, 2)
    permutation, rows = (rng.permutation(1400).astype(np.int32) for _ in range(2))
    cuts = rng.integers(0, N_EDGES + 1, 2 * BLOCK_WIDTH, dtype=np.uint8)
    cuts[BLOCK_WIDTH] = N_EDGES  # every row counts, which overflows a byte
    counts = np.ones(2 * BLOCK_WIDTH, dtype=np.int32)
    call_counter(codes, 1, permutation, rows, start, start + length, cuts, counts)
    counted = codes[1, permutation[rows[start : start + length]]]
    np.testing.assert_array_equal(counts, 1 + (np.tile(counted, 2) <= cuts).sum(axis=0))


@given(SEEDS, st.integers(6, 300), st.integers(1, 140), st.sampled_from(["f4", "f8"]))
def test_binning(seed, n_rows, n_columns, dtype):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(n_rows, n_columns)), 1).astype(dtype)
    X[rng.random(X.shape) < 0.02] = np.nan
    blocks = bin_array(X)
    for j, (*edges, median) in enumerate(find_bin_edges(X, n_rows)):
        filled = np.where(np.isnan(X[:, j]), median, X[:, j])
        np.testing.assert_array_equal(blocks.get_codes(j), (filled[:, None] > edges).sum(axis=1))
    for j, column in enumerate(blocks.info.columns[n_columns:], start=n_columns):
        np.testing.assert_array_equal(blocks.get_codes(j), np.isnan(X[:, column]))
    features = rng.integers(0, n_columns, 70)
    subset = blocks.take(features)
    for k, j in enumerate(features):
        np.testing.assert_array_equal(subset.get_codes(k), blocks.get_codes(j))


@pytest.mark.parametrize("common_value", [0, 1])
def test_binning_keeps_a_rare_value_that_its_sample_missed(common_value):
    X = np.full((100_000, 1), float(common_value))
    X[[5, 77_777]] = 1 - common_value
    codes = bin_array(X).get_codes(0)
    assert np.flatnonzero(codes != codes[0]).tolist() == [5, 77_777]


@pytest.mark.parametrize("kind", ["binary", "continuous", "multiclass"])
def test_marginal_tests(rng, kind):
    n = 600
    X = np.column_stack([rng.normal(size=(n, 3)), rng.random(n) < 0.03, rng.poisson(1, n)])
    signal = X[:, 0] + X[:, 3] + 2 * rng.normal(size=n)
    y = {"binary": signal > 2, "continuous": signal, "multiclass": np.digitize(signal, [-1, 0, 2])}
    target = bin_target(X, y[kind], "regression" if kind == "continuous" else "classification")
    binned, permutation = bin_dense_table(read_table(X), None), np.arange(n, dtype=np.int32)
    permutation[:100] = permutation[99::-1]
    features = FeatureSet.create(binned, np.arange(5))
    actual, summaries = features.run_marginal_tests(RowPairing(permutation, None), target, True)
    assert summaries["is_binary"].tolist() == [False, False, False, True, False]
    assert summaries["balance"][3] == X[:, 3].mean()

    bins = np.repeat(np.arange(len(target.values)), np.diff(target.bounds))
    contrasts = [
        target.values[bins] * (target.contrasts[bins] == q) for q in range(len(target.moments))
    ]
    weights = [bayes_factors.CUTS_WEIGHT / N_CUTS] * N_CUTS
    weights += [
        bayes_factors.TREND_WEIGHT,
        bayes_factors.QUADRATIC_WEIGHT,
        bayes_factors.OMNIBUS_WEIGHT,
    ]
    for j in range(X.shape[1]):
        codes = binned.codes[0, permutation[target.rows], j]
        is_left = (codes <= binned.cuts[0, j::BLOCK_WIDTH, None]).astype(float)
        in_bin = [indicator for indicator in np.diff(is_left, axis=0) if indicator.any()]
        trend, quadratic = is_left.sum(axis=0), is_left[:8].sum(axis=0) - is_left[8:].sum(axis=0)
        statistics = []
        for contrast in contrasts:
            centred = contrast - contrast.mean()
            scale, skew = centred.var() * n * n / (n - 1), np.mean(centred**3) / centred.var()
            omnibus = sum(compute_damped_z2(b @ centred, b.mean() * scale, skew) for b in in_bin)
            linear = [compute_score_statistic(x, contrast) for x in [*is_left, trend, quadratic]]
            statistics.append([*linear, reduce_sum(omnibus, len(in_bin))])
        by_test = compute_bayes_factor(statistics).mean(axis=0)
        if len(contrasts) > 1:
            joint = np.array([1 - c.mean() for c in contrasts]) @ np.array(statistics)[:, :-1]
            by_test *= 0.7
            by_test[:-1] += 0.3 * compute_bayes_factor(reduce_sum(joint, len(contrasts) - 1))
        expected = by_test @ weights
        if kind == "continuous":
            statistic = compute_score_statistic(trend, np.abs(contrasts[0] - contrasts[0].mean()))
            expected += bayes_factors.DISPERSION_WEIGHT * compute_bayes_factor(statistic)
        assert actual[j] == pytest.approx(expected, rel=1e-3)


def test_node_statistic_is_pearsons_without_skew():
    low, high = np.full(BLOCK_WIDTH, 30, np.int32), np.full(BLOCK_WIDTH, 12, np.int32)
    sums, keys = np.zeros(1, trees.LEVEL_SUMS), np.zeros(BLOCK_WIDTH, np.int32)
    njit(trees.score_node.py_func)(low, high, (50, 50), sums[0], keys, 0, (0, 1))
    pearson = chi2_contingency([[30, 20], [12, 38]], correction=False).statistic
    assert sums["best"][0, 0] == pytest.approx(pearson * 99 / 100, rel=1e-5)


@pytest.mark.parametrize("kind", [trees.RANDOMIZED, trees.GREEDY])
def test_tree(rng, kind):
    n, max_depth, n_features = 400, 4, 2 * BLOCK_WIDTH
    real, shadow = draw_codes(rng, n), draw_codes(rng, n)
    permutation, y = rng.permutation(n).astype(np.int32), np.arange(n) >= 150
    table = np.hstack([real[0], shadow[0, permutation]]).astype(int)
    draws, random_features = rng.random((1, 3 * trees.MAX_NODES)), rng.permutation(BLOCK_WIDTH)
    weights, root = rng.random(trees.MAX_DEPTH), 1
    actual, expected = np.zeros((2, n_features))
    actual[root] = expected[root] = 1
    keys = rng.permutation(trees.N_KEYS)[:n_features].astype(np.int32)
    keys[::3] = -1
    limits = np.repeat(np.array([[0], [N_EDGES - 1]], np.uint8), n_features, axis=1)
    inputs = trees.TreeInput(real, shadow, permutation, *limits, keys, random_features)
    plans = np.array([(kind, max_depth, 100, 0, weights)], trees.TREE_PLAN)
    is_high, node_draws = np.array([[False, True]]), draws.view(trees.NODE_DRAWS)
    trees.score_trees(inputs, bin_target(table, y), n, plans, is_high, node_draws, actual)

    level, next_features = [np.arange(n)], iter(random_features)
    for depth in range(max_depth):
        node_results, children = [], []
        for rows in level:
            m, share = len(rows), y[rows].mean() if len(rows) else 0
            if m < 8 or share in (0, 1):
                continue
            first, second, window = draws[0, 3 * (2**depth - 1 + len(node_results)) :][:3]
            cuts = (table[rows[int(first * m)]] + table[rows[int(second * m)]]) // 2
            is_left = table[rows] <= np.minimum(cuts, N_EDGES - 1)
            deviation, n_left = (y[rows] - share) @ is_left, is_left.sum(axis=0)
            variance = n_left * (m - n_left) * share * (1 - share) / (m - 1)
            skew = (1 - 2 * share) * (1 - 2 * n_left / m)
            statistic = compute_damped_z2(deviation, variance, skew)
            node_results.append((statistic, deviation, variance, variance * skew))
            is_offered = (keys >= 0) & ((keys - int(window * 256)) % 256 < 100)
            best = np.lexsort((keys, statistic.round(4) * is_offered))[-1] if depth else root
            feature = next(next_features) if kind == trees.RANDOMIZED else best
            children += [rows[is_left[:, feature]], rows[~is_left[:, feature]]]
        level = children
        if depth > 0:
            statistics, _, variances, _ = by_node = np.array(node_results).transpose(1, 0, 2)
            total, deviation, variance, third = by_node.sum(axis=1)
            stratified = compute_damped_z2(deviation, variance, third / (variance + 1e-6))
            omnibus = reduce_sum(total, (variances > 0).sum(axis=0))
            best_node = compute_bayes_factor(statistics.max(axis=0)) / len(statistics)
            others = compute_bayes_factor([omnibus, stratified]).sum(axis=0)
            expected += weights[depth] * (best_node + others) / 3
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_node_omits_its_middle_third_and_keeps_ties_together():
    members, find_tertiles = np.arange(9, dtype=np.int32), njit(nodes.find_tertiles.py_func)
    assert find_tertiles(members, members, 0, 9) == (4, 5)
    for ranks, expected in [([0] * 8 + [1], (8, 8)), ([0] + [1] * 8, (1, 1))]:
        assert find_tertiles(np.array(ranks, np.int32), members, 0, 9) == expected


@pytest.mark.parametrize("n_classes", [2, 4])
def test_categorical_test(rng, n_classes):
    n = 150
    levels = rng.integers(0, 12, n).astype(np.int32)
    y = np.where(rng.random(n) < 0.4, levels % n_classes, rng.integers(0, n_classes, n))
    target = bin_target(levels[:, None], y, "classification")
    actual = score_levels(list_levels(levels, np.arange(n, dtype=np.int32), target), target)[0]

    shares, sizes, is_pair = np.bincount(y) / n, np.bincount(levels), ~np.eye(n, dtype=bool)
    similarity = (y[:, None] == y) / shares[y] - 1
    weights = ((levels[:, None] == levels) & is_pair) / sizes[levels]
    excess = (weights * (similarity - similarity[is_pair].mean())).sum()
    variance = 2 * (n_classes - 1) * ((sizes - 1) / sizes).sum()
    third = (1 - 2 * shares[0]) ** 2 / shares.prod() if n_classes == 2 else (1 / shares).sum()
    skew = 3 + 4 * third * ((sizes - 1) / sizes**2).sum() / variance
    statistic = compute_damped_z2(excess, variance, skew)
    assert statistic > 5
    assert actual == pytest.approx(
        bayes_factors.TREND_WEIGHT * compute_bayes_factor(statistic), rel=1e-4
    )


@pytest.mark.parametrize("first_bit", [0, 70])
def test_pair_scan(rng, first_bit):
    bits = rng.integers(0, 2**64, (3, 600), np.uint64) | rng.integers(0, 2**64, (3, 600), np.uint64)
    target, actual = rng.integers(0, 2**64, (3, 1), np.uint64), np.zeros((1, 600, 2))
    scan_pairs(bits, target.T.copy(), np.array([first_bit]), 5.0, actual)
    signs = unpack_signs(bits).astype(float)
    signs = (signs - signs.mean(axis=1, keepdims=True)) / signs.std(axis=1, keepdims=True)
    best = np.triu(((signs * unpack_signs(target)) @ signs.T) ** 2 / 192, 1).max(axis=1)
    expected = np.where((best > 5) & (np.arange(600) >= first_bit), best, 0)
    np.testing.assert_allclose(actual[0, :, 0], expected, rtol=1e-3)


def test_score_of_a_single_test_is_its_statistic():
    statistics = np.array([0, 1, 20, 1e7])
    np.testing.assert_allclose(bayes_factors.to_score(compute_bayes_factor(statistics)), statistics)
