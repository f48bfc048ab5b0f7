"""Test each feature conditionally on others, in the nodes of randomized trees. That finds
interactions, subgroups, and small effects beside large ones.

A tree is grown level by level on a sample of rows. Each node compares its rows of low target with
those of high target, at one random cut of *every* feature, real and shadow. A level then gives each
feature three tests: its best node, the sum of its chi-squared statistics, and the
Cochran-Mantel-Haenszel test over the nodes. One block is scored at a time, to stay in the cache.

Features are numbered through the real blocks, and on through the shadow blocks.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._jit import helper, kernel
from .bayes_factors import compute_squared_z, reduce_chi_squared, to_bayes_factor
from .blocks import BLOCK_WIDTH
from .counting import FULL_MASK, make_counter
from .nodes import find_tertiles, sample_rows, split_node
from .target_bins import TargetBins

# How a tree chooses its splits.
RANDOMIZED = 0  # any real feature, so that it can meet a pair that matters only together
# The root takes the feature with the highest Bayes factor that has not been a root yet. Other nodes
# take the best of a random subset of features, real or shadow.
GREEDY = 1

MAX_DEPTH = 6  # deeper nodes of a usual sample are too small to show anything
MAX_NODES = 1 << MAX_DEPTH
# Feature subsampling: each feature has a key, and each node offers a random window of the keys.
N_KEYS = 256
_MIN_NODE_ROWS = 8  # not even a perfect split of fewer rows is significant

_F, _I = np.float32, np.int32
_count_left = make_counter(1)

# Uniform random numbers for a node: two rows to cut between, and the start of its window.
NODE_DRAWS = np.dtype([("first_row", float), ("second_row", float), ("window", float)])
TREE_PLAN = np.dtype(
    [
        ("kind", np.intp),
        ("depth", np.intp),
        ("window_size", np.intp),  # in keys
        ("offset", float),  # in [0, 1): the start of its systematic sample of rows
        ("weights", float, MAX_DEPTH),  # of each level's Bayes factors
    ]
)
_RANGE = np.dtype([("start", _I), ("stop", _I)])
_NODE = np.dtype(
    [
        ("start", _I),  # its low rows are members[start:low_stop]
        ("low_stop", _I),
        ("high_start", _I),  # and its high rows are members[high_start:stop]
        ("stop", _I),
        ("first_row", _I),  # each feature is cut midway between these two members
        ("second_row", _I),
        ("window_start", _I),
        ("best_priority", _I),  # this and `best_feature` are -1 until a feature is offered
        ("best_feature", _I),
    ]
)
# For each feature of one block, aggregates over the nodes of one level.
LEVEL_SUMS = np.dtype(
    [
        (name, _F, BLOCK_WIDTH)
        for name in ("best", "total", "n_terms", "deviation", "variance", "third")
    ]
)


class TreeInput(NamedTuple):
    real_codes: np.ndarray
    shadow_codes: np.ndarray  # target row i is paired with their row `permutation[i]`
    permutation: np.ndarray
    min_cuts: np.ndarray
    max_cuts: np.ndarray
    keys: np.ndarray  # a feature with a negative key never splits a node
    random_features: np.ndarray  # randomized splits take these in turn


@kernel
def score_trees(
    inputs: TreeInput,
    target: TargetBins,
    max_rows: int,
    plans: np.ndarray,
    is_high: np.ndarray,
    draws: np.ndarray,
    bayes_factors: np.ndarray,
) -> None:
    """Grow a tree for each TREE_PLAN, on up to `max_rows` rows, and add to the `bayes_factors`.

    For each tree, `is_high` masks the target bins that count as high, and `draws` has NODE_DRAWS
    for each node.
    """
    real, shadow, permutation, min_cuts, max_cuts, keys, random_features = inputs
    real_rows, shadow_rows = np.empty(max_rows, _I), np.empty(max_rows, _I)
    ranks, members, buffer = np.empty(max_rows, _I), np.empty(max_rows, _I), np.empty(max_rows, _I)
    ranges, nodes = np.empty(MAX_NODES, _RANGE), np.empty(MAX_NODES, _NODE)
    level_sums, was_root = np.zeros(2, LEVEL_SUMS), np.empty(len(bayes_factors), _I)
    cuts = np.empty(BLOCK_WIDTH, np.uint8)
    low, high = np.empty(BLOCK_WIDTH, _I), np.empty(BLOCK_WIDTH, _I)
    for feature in range(len(bayes_factors)):
        was_root[feature] = keys[feature] < 0
    n_rows = n_random_splits = 0

    for tree in range(len(plans)):
        plan = plans[tree]
        needs_sample = n_rows < len(target.rows)  # all rows serve again, if the same bins are high
        for k in range(is_high.shape[1]):
            needs_sample |= is_high[tree, k] != is_high[tree - 1, k]
        if needs_sample:
            n_rows = sample_rows(target, is_high[tree], max_rows, plan.offset, real_rows, ranks)
            for i in range(n_rows):
                shadow_rows[i] = permutation[np.uint32(real_rows[i])]
        for i in range(n_rows):
            members[i] = i
        ranges[0].start, ranges[0].stop, n_ranges = 0, n_rows, min(n_rows, 1)

        for depth in range(plan.depth):
            level_draws = draws[tree, (1 << depth) - 1 :]
            n_nodes = _create_nodes(ranges, n_ranges, ranks, members, level_draws, nodes)
            if n_nodes == 0:
                break
            if depth > 0:  # the marginal tests have covered the root
                for offset in range(0, len(bayes_factors), BLOCK_WIDTH):
                    codes, rows, block = _locate(offset, real, real_rows, shadow, shadow_rows)
                    level_sums[0] = level_sums[1]  # which stays zero
                    sums = level_sums[0]
                    for k in range(n_nodes):
                        node = nodes[k]
                        first, second = rows[node.first_row], rows[node.second_row]
                        for j in range(np.uintp(len(cuts))):
                            limits = min_cuts[np.uintp(offset) + j], max_cuts[np.uintp(offset) + j]
                            cuts[j] = _choose_cut(codes, block, first, second, j, limits)
                            low[j] = high[j] = 0
                        start, low_stop = node.start, node.low_stop
                        high_start, stop = node.high_start, node.stop
                        _count_left(
                            codes, block, FULL_MASK, rows, members, start, low_stop, cuts, low
                        )
                        _count_left(
                            codes, block, FULL_MASK, rows, members, high_start, stop, cuts, high
                        )
                        sizes = low_stop - start, stop - high_start
                        window = node.window_start, plan.window_size
                        priority = score_node(low, high, sizes, sums, keys, offset, window)
                        if priority > node.best_priority:
                            node.best_priority = priority
                            node.best_feature = offset + priority % BLOCK_WIDTH
                    _score_level(sums, n_nodes, plan.weights[depth], bayes_factors, offset)
            if depth == plan.depth - 1:
                break

            for k in range(n_nodes):
                node = nodes[k]
                feature = int(np.intp(node.best_feature))
                if plan.kind == GREEDY and depth == 0:
                    feature = _choose_root(bayes_factors, was_root)
                if plan.kind == RANDOMIZED or feature < 0:
                    feature = random_features[n_random_splits % len(random_features)]
                    n_random_splits += 1
                codes, rows, block = _locate(feature, real, real_rows, shadow, shadow_rows)
                index, limits = (
                    np.uintp(feature % BLOCK_WIDTH),
                    (min_cuts[feature], max_cuts[feature]),
                )
                cut = _choose_cut(
                    codes, block, rows[node.first_row], rows[node.second_row], index, limits
                )
                start, stop = node.start, node.stop
                middle = split_node(codes, block, index, cut, rows, members, start, stop, buffer)
                left, right = ranges[2 * k], ranges[2 * k + 1]
                left.start, left.stop, right.start, right.stop = start, middle, middle, stop
            n_ranges = 2 * n_nodes


@helper
def _locate(
    feature: int,
    real: np.ndarray,
    real_rows: np.ndarray,
    shadow: np.ndarray,
    shadow_rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the codes, the sampled rows and the block of a real or shadow `feature`."""
    block = feature // BLOCK_WIDTH
    if block < len(real):
        return real, real_rows, block
    return shadow, shadow_rows, block - len(real)


@helper
def _create_nodes(
    ranges: np.ndarray,
    n_ranges: int,
    ranks: np.ndarray,
    members: np.ndarray,
    draws: np.ndarray,
    nodes: np.ndarray,
) -> int:
    """Fill in a node for each range with enough rows and more than one target. Returns how many."""
    n_nodes = 0
    for k in range(n_ranges):
        start, stop = np.intp(ranges[k].start), np.intp(ranges[k].stop)
        if stop - start < _MIN_NODE_ROWS:
            continue
        low_stop, high_start = find_tertiles(ranks, members, start, stop)
        if start < low_stop and high_start < stop:
            node, draw = nodes[n_nodes], draws[n_nodes]
            node.start, node.low_stop, node.high_start, node.stop = (
                start,
                low_stop,
                high_start,
                stop,
            )
            node.first_row = members[start + int(draw.first_row * (stop - start))]
            node.second_row = members[start + int(draw.second_row * (stop - start))]
            node.window_start = int(draw.window * N_KEYS)
            node.best_priority = node.best_feature = -1
            n_nodes += 1
    return n_nodes


@helper
def _choose_cut(
    codes: np.ndarray, block: int, first_row: int, second_row: int, j: int, limits: tuple[Any, Any]
) -> np.uint8:
    """Return the code midway between two rows, within the `limits` of feature `j` of the block."""
    min_cut, max_cut = limits
    total = np.uint8(codes[block, first_row, j] + codes[block, second_row, j])
    return max(min(np.uint8(total >> 1), max_cut), min_cut)


@helper
def score_node(
    low: np.ndarray,
    high: np.ndarray,
    sizes: tuple[int, int],
    sums: Any,
    keys: np.ndarray,
    offset: int,
    window: tuple[int, int],
) -> int:
    """Add each feature's two-by-two test to the level's `sums`, from its `low` and `high` counts.

    Returns the highest split priority in the `window`, or -1. A priority is one integer, so that
    the maximum vectorizes: the statistic's top bits, the feature's key to break ties, and its
    index.
    """
    (n_low, n_high), (window_start, window_size) = sizes, window
    n = _F(n_low + n_high)
    inverse_n = _F(1) / n
    high_share = _F(n_high) / n
    variance_factor = high_share * (_F(1) - high_share) / (n - _F(1))
    target_skew = _F(1) - _F(2) * high_share
    best = _I(-1)
    for j in range(len(low)):
        n_left = _F(low[j]) + _F(high[j])
        deviation = _F(high[j]) - n_left * high_share
        variance = n_left * (n - n_left) * variance_factor
        skew = target_skew * (_F(1) - _F(2) * n_left * inverse_n)
        statistic = _F(compute_squared_z(deviation, variance, skew)) if variance > 0 else _F(0)
        sums.best[j] = max(sums.best[j], statistic)
        sums.total[j] += statistic
        sums.n_terms[j] += _F(variance > 0)
        sums.deviation[j] += deviation
        sums.variance[j] += variance
        sums.third[j] += variance * skew

        key = keys[np.uintp(offset + j)]
        priority = _I(_F(statistic).view(_I) & -(N_KEYS * BLOCK_WIDTH) | key * BLOCK_WIDTH | j)
        is_offered = _I((key - window_start) & (N_KEYS - 1)) < _I(window_size)
        best = max(best, priority if is_offered else _I(-1))
    return int(best)


@helper
def _score_level(
    sums: Any, n_nodes: int, weight: float, bayes_factors: np.ndarray, offset: int
) -> None:
    """Add the mean Bayes factor of a level's three tests, for the block at `offset`."""
    for j in range(BLOCK_WIDTH):
        variance = sums.variance[j]
        skew = sums.third[j] / (variance + _F(1e-6))
        stratified = compute_squared_z(sums.deviation[j], variance, skew) if variance > 0 else _F(0)
        bayes_factors[np.uintp(offset + j)] += (weight / 3) * (
            to_bayes_factor(sums.best[j]) * (1 / n_nodes)
            + to_bayes_factor(reduce_chi_squared(sums.total[j], sums.n_terms[j]))
            + to_bayes_factor(stratified)
        )


@helper
def _choose_root(bayes_factors: np.ndarray, was_root: np.ndarray) -> int:
    """Return and mark the best feature that has not been the root of a greedy tree, or -1."""
    best_feature, best_value = -1, 0.0
    for feature in range(len(bayes_factors)):
        if bayes_factors[feature] > best_value and not was_root[feature]:
            best_feature, best_value = feature, bayes_factors[feature]
    if best_feature >= 0:
        was_root[best_feature] = 1
    return best_feature
