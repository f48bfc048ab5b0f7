"""The rows of a tree and of its nodes.

A tree's sample of `rows` is sorted by target, with ascending `ranks`. A node is a range of
`members`, which are indices into that sample and stay in ascending order when the node is split.
"""

import numpy as np

from ..._jit import helper
from .target_bins import TargetBins

_MAX_IMBALANCE = 4  # rows of the larger side beyond this ratio add little
_MIN_SIDE_ROWS = 256  # but this many cost next to nothing


@helper
def sample_rows(
    target: TargetBins,
    is_high: np.ndarray,
    max_rows: int,
    offset: float,
    rows: np.ndarray,
    ranks: np.ndarray,
) -> int:
    """Fill `rows` with a systematic sample, low bins first, and `ranks` with their target's ranks.

    `is_high` masks the high bins, and `offset` in [0, 1) starts the sample. Returns its size.
    """
    all_rows, all_ranks, bounds = target.rows, target.ranks, target.bounds
    n_high = 0
    for k in range(len(is_high)):
        n_high += is_high[k] * (bounds[k + 1] - bounds[k])
    n_taken = 0
    for side in range(2):
        n_side = n_high if side else len(all_rows) - n_high
        n_other = len(all_rows) - n_side
        balanced = max(_MAX_IMBALANCE * n_other, _MIN_SIDE_ROWS)
        quota = min(n_side, max_rows - min(n_other, max_rows // 2), balanced)
        stride = n_side / max(quota, 1)
        position, limit = offset * stride, n_taken + quota
        for k in range(len(is_high)):
            if is_high[k] == side:
                bin_size = bounds[k + 1] - bounds[k]
                while position < bin_size and n_taken < limit:
                    i = np.uintp(bounds[k] + int(position))
                    rows[n_taken] = all_rows[i]
                    ranks[n_taken] = all_ranks[i] + side
                    n_taken += 1
                    position += stride
                position -= bin_size
    return n_taken


@helper
def _bisect_right(ranks: np.ndarray, members: np.ndarray, start: int, stop: int, rank: int) -> int:
    """Return the first index of a node with a rank above `rank`, by a branchless search."""
    length = stop - start
    while length > 1:
        half = length // 2
        start += half * (ranks[np.uint32(members[np.uintp(start + half - 1)])] <= rank)
        length -= half
    return start + (ranks[members[start]] <= rank)


@helper
def find_tertiles(ranks: np.ndarray, members: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """Return where a node's low rows end and where its high rows start.

    The middle third carries little information. Ties stay together, so two classes are divided at
    their boundary.
    """
    third = (stop - start) // 3
    low, high = ranks[members[start + third]], ranks[members[stop - 1 - third]]
    low_stop = _bisect_right(ranks, members, start, stop, low)
    high_start = _bisect_right(ranks, members, start, stop, high - 1)
    if low < high:
        return low_stop, high_start
    boundary = low_stop if stop - low_stop > high_start - start else high_start
    return boundary, boundary


@helper
def split_node(
    codes: np.ndarray,
    block: int,
    feature: int,
    cut: int,
    rows: np.ndarray,
    members: np.ndarray,
    start: int,
    stop: int,
    buffer: np.ndarray,
) -> int:
    """Stably move the members at or below `cut` to the front of the node. Returns their end."""
    left_stop, n_right = np.uintp(start), np.uintp(0)
    for i in range(np.uintp(start), np.uintp(stop)):
        member = members[i]
        is_left = codes[np.uintp(block), np.uint32(rows[np.uint32(member)]), feature] <= cut
        members[left_stop] = buffer[n_right] = member  # a branch here would be mispredicted
        left_stop += np.uintp(is_left)
        n_right += np.uintp(not is_left)
    for i in range(n_right):
        members[left_stop + i] = buffer[i]
    return int(np.intp(left_stop))
