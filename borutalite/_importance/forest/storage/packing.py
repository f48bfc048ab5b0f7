"""Four bits a cell, for partitions. Their histograms need only the bins between the cuts.

A 4-bit *coarse code* stands for the four bin codes between two cuts. That would make 17, so the two
in the middle, where neighbouring cuts say much the same, are merged.

Blocks are packed in pairs: an even block in the low bits, and the next in the high bits. The top
bit is flipped, so that each masked half is in order as a signed byte, which is how counting reads
it.
"""

import numpy as np

from ..blocks import BLOCK_WIDTH

_MERGED_CODE = 32  # the last bin code of the lower of the two merged coarse codes
_MASKS = 0x0F, 0xF0
_SIGN_BIT = np.uint8(0x80)


def pack_codes(codes: np.ndarray) -> np.ndarray:
    """Return (pairs of blocks, rows, BLOCK_WIDTH)."""
    packed = _coarsen(codes[::2])
    packed[: len(codes) // 2] |= _shift_to_high_bits(_coarsen(codes[1::2]))
    return packed


def get_packed_block(
    packed: np.ndarray, block: int, cuts: np.ndarray
) -> tuple[np.ndarray, int, np.ndarray]:
    """Return the codes, mask and cuts with which `accumulate_blocks` counts one `block`."""
    coarse_cuts = _coarsen(np.maximum(cuts, 1) - np.uint8(1))
    coarse_cuts = _shift_to_high_bits(coarse_cuts) if block % 2 else coarse_cuts
    return packed[block // 2][None], _MASKS[block % 2], coarse_cuts[None]


def unpack_feature(packed: np.ndarray, feature: int, rows: slice | np.ndarray) -> np.ndarray:
    """Return the coarse codes of one feature."""
    block = feature // BLOCK_WIDTH
    pairs = packed[block // 2, rows, feature % BLOCK_WIDTH]
    return (pairs ^ _SIGN_BIT) >> 4 if block % 2 else pairs & _MASKS[0]


def _coarsen(codes: np.ndarray) -> np.ndarray:
    """Bin code 0 has a coarse code to itself, so that a binary feature keeps its two values."""
    coarse = codes + np.uint8(3)
    coarse >>= 2
    coarse -= codes > _MERGED_CODE
    return coarse


def _shift_to_high_bits(coarse: np.ndarray) -> np.ndarray:
    return coarse * np.uint8(16) ^ _SIGN_BIT
