"""Cumulative histograms: for each feature and cut, sums over the rows at or below the cut.

A block's histogram is (contrasts + 2, N_CUTS * BLOCK_WIDTH). Its rows sum each contrast of the
target, then the target's dispersion, and last count the rows. Histograms of disjoint rows add up.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..._jit import kernel
from .blocks import BLOCK_WIDTH, FeatureInfo
from .categorical_test import LevelCounts
from .counting import make_counter
from .target_bins import TargetBins

N_CUTS = 16  # every fourth bin edge; trees try those in between
CUTS_PER_BLOCK = N_CUTS * BLOCK_WIDTH
_CHUNK_VALUES = 2**17  # a megabyte of sums, which is still in the cache when it is scored

_count_below_cuts = make_counter(N_CUTS)


class Histograms(NamedTuple):
    target: TargetBins  # with the bin sizes that were counted
    chunks: Iterable[np.ndarray]  # of the histograms of consecutive blocks
    level_counts: Iterable[LevelCounts]  # of each categorical feature that was requested


def choose_cuts(info: FeatureInfo) -> np.ndarray:
    """Return (blocks, CUTS_PER_BLOCK) ascending cuts, which split their feature if any can."""
    grid = np.arange(1, 4 * N_CUTS, 4, dtype=np.uint8)[:, None]
    low, high = info.cut_limits.reshape(2, -1, 1, BLOCK_WIDTH)
    return np.maximum(np.minimum(grid, high), low).reshape(len(low), -1)


def allocate_histograms(n_blocks: int, target: TargetBins) -> np.ndarray:
    return np.zeros((n_blocks, len(target.moments) + 2, CUTS_PER_BLOCK))


def allocate_chunks(n_blocks: int, target: TargetBins) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the first block of each chunk, and zeroed histograms for the chunk."""
    step = max(1, _CHUNK_VALUES // ((len(target.moments) + 2) * CUTS_PER_BLOCK))
    for first_block in range(0, n_blocks, step):
        yield first_block, allocate_histograms(min(step, n_blocks - first_block), target)


@kernel
def accumulate_blocks(
    codes: np.ndarray,
    code_mask: int,
    cuts: np.ndarray,
    permutation: np.ndarray,
    target: TargetBins,
    histograms: np.ndarray,
) -> None:
    """Add the first blocks of `codes` to `histograms`. Target row i is paired with
    `permutation[i]`."""
    rows, _, bounds, contrasts, values, dispersions, _ = target
    counts = np.empty(CUTS_PER_BLOCK, np.int32)
    for block in range(len(histograms)):
        for k in range(len(values)):
            for i in range(CUTS_PER_BLOCK):
                counts[i] = 0
            start, stop = bounds[k], bounds[k + 1]
            _count_below_cuts(
                codes, block, code_mask, permutation, rows, start, stop, cuts[block], counts
            )
            for index, factor in ((contrasts[k], values[k]), (-2, dispersions[k]), (-1, 1.0)):
                sums = histograms[block, index]
                for i in range(CUTS_PER_BLOCK if factor else 0):
                    sums[i] += factor * counts[i]
