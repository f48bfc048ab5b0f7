"""Plan and grow the trees of one round."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .bayes_factors import TREES_WEIGHT
from .blocks import Blocks
from .target_bins import TargetBins
from .trees import (
    GREEDY,
    MAX_DEPTH,
    MAX_NODES,
    N_KEYS,
    NODE_DRAWS,
    RANDOMIZED,
    TREE_PLAN,
    TreeInput,
    score_trees,
)

DEFAULT_TREES = 32  # their randomized splits try about 140 features a round
MIN_TREES = 4  # for each target: enough for two of each kind

_KIND_CYCLE = np.array([GREEDY, RANDOMIZED, RANDOMIZED, GREEDY, *[RANDOMIZED] * 3, GREEDY])
# The weight of each level. A tree ends at its last weighted level. Randomized splits halve a pair's
# statistic with each level, and a greedy tree finds the partners of its root at level 1.
_LEVEL_WEIGHTS = np.zeros((2, MAX_DEPTH))
_LEVEL_WEIGHTS[RANDOMIZED] = 0, 1, 0.5, 0.25, 0, 0
_LEVEL_WEIGHTS[GREEDY] = 0, 3, 1, 1, 1, 1
_DEPTHS = 1 + np.count_nonzero(_LEVEL_WEIGHTS, axis=1)
# With more features, a randomized tree costs more and is less likely to split on a given one. So
# beyond this many, the number of such trees falls with the square of the features.
_FULL_RANDOMIZATION_FEATURES = 640
# Half of the trees offer a node only this share of the features, so that the best cannot take all
# splits.
_NARROW_WINDOW = 1 / 6

# The rows of one tree.
_MIN_TREE_ROWS = 2048  # leaves 64 for a node of the last level
_USUAL_TREE_ROWS = 8192  # half a megabyte a block, which stays in the L2 cache
_MAX_TREE_CELLS = 2**24  # about the last-level cache
_TREE_ROWS_PER_SQRT_ROW = 40  # so that taller tables show weaker interactions


class TreeFeatures(NamedTuple):
    """The real or the shadow features that trees are grown on."""

    blocks: Blocks
    indices: np.ndarray  # of the features in `blocks`, which may hold others too
    can_split: np.ndarray | slice  # selects those of them that may split a node


def get_rows_per_tree(n_rows: int, n_features: int) -> int:
    """Return the largest sample of a tree. The marginal tests see all rows, so it can be small."""
    preferred = max(_USUAL_TREE_ROWS, int(_TREE_ROWS_PER_SQRT_ROW * n_rows**0.5))
    return max(_MIN_TREE_ROWS, min(preferred, _MAX_TREE_CELLS // max(n_features, 1)))


def add_tree_tests(
    real: TreeFeatures,
    shadow: TreeFeatures,
    permutation: np.ndarray,
    target: TargetBins,
    n_rows: int,
    n_trees: int,
    rng: np.random.Generator,
    bayes_factors: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `bayes_factors` of the real and the shadow features, plus those from the trees.

    `permutation` pairs the shadows with the `target`, which may be a sample of the table's
    `n_rows`.
    """
    if not len(real.indices):
        return bayes_factors
    n_real, n_shadows = real.blocks.info.n_padded, shadow.blocks.info.n_padded
    shadow_indices = n_real + shadow.indices
    splitters = np.concatenate([real.indices[real.can_split], shadow_indices[shadow.can_split]])
    rng.shuffle(splitters)
    keys = np.full(n_real + n_shadows, -1, dtype=np.int32)
    keys[splitters] = np.arange(0, len(splitters) * N_KEYS, N_KEYS) // len(splitters)

    randomized_share = min(1, (_FULL_RANDOMIZATION_FEATURES / len(real.indices)) ** 2)
    plans = _plan_trees(n_trees, round(randomized_share * n_trees)).copy()
    draws = rng.random((len(plans), 3 * MAX_NODES)).view(NODE_DRAWS)
    unused_draws = draws[:, -1]  # no tree has a last node
    narrow_window = int(N_KEYS * max(_NARROW_WINDOW, 2 / len(splitters)))
    plans["window_size"] = np.where(unused_draws["window"] < 0.5, N_KEYS, narrow_window)
    plans["offset"] = unused_draws["first_row"]

    limits = np.concatenate([real.blocks.info.cut_limits, shadow.blocks.info.cut_limits], axis=1)
    codes = real.blocks.codes, shadow.blocks.codes
    inputs = TreeInput(
        *codes, permutation, limits[0], limits[1], keys, splitters[splitters < n_real]
    )
    totals = np.zeros(len(keys))
    totals[real.indices], totals[shadow_indices] = bayes_factors
    is_high = _choose_high_bins(target, len(plans), rng)
    score_trees(inputs, target, get_rows_per_tree(n_rows, n_shadows), plans, is_high, draws, totals)
    return totals[real.indices], totals[shadow_indices]


@cache
def _plan_trees(n_trees: int, randomized_until: int) -> np.ndarray:
    """Return TREE_PLANs, without the randomized ones among the trees from `randomized_until` on."""
    kinds = _KIND_CYCLE[np.arange(n_trees) % len(_KIND_CYCLE)]
    kinds = kinds[(kinds != RANDOMIZED) | (np.arange(n_trees) < randomized_until)]
    plans, weights = np.zeros(len(kinds), TREE_PLAN), _LEVEL_WEIGHTS[kinds]
    plans["kind"], plans["depth"] = kinds, _DEPTHS[kinds]
    plans["weights"] = weights * (TREES_WEIGHT / weights.sum())
    return plans


def _choose_high_bins(target: TargetBins, n_trees: int, rng: np.random.Generator) -> np.ndarray:
    """Return a (trees, bins) mask. Of unordered classes, a tree takes one or a random half."""
    if target.is_ordered:
        return (target.values > target.moments["mean"])[None].repeat(n_trees, axis=0)
    n_classes = len(target.values)
    ranks = rng.random((n_trees, n_classes)).argsort(axis=1)
    return ranks < np.where(rng.random((n_trees, 1)) < 0.5, 1, n_classes // 2)
