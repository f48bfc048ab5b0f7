"""Binarize features to one bit a row, and scan the products of all pairs of those bits."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..._jit import kernel
from .blocks import BLOCK_WIDTH, Blocks

WORD_BITS = 64  # rows in a machine word
MIN_BALANCE = 0.1  # share of the rows on a bit's smaller side; rarer bits hardly coincide
_PROBE_ROWS = 256  # enough to place a cut, and their sum of codes fits in 16 bits
_TILE_BITS = 512  # bits that are compared with one other at a time, and stay in the L1 cache


def _type_popcount(typing: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_type_popcount)


class Binarization(NamedTuple):
    """Each bit says whether a feature's code lies in a range."""

    blocks: Blocks
    min_codes: np.ndarray  # the range, for each feature of `blocks`
    max_codes: np.ndarray
    indices: np.ndarray  # of each bit's feature in `blocks`
    sources: np.ndarray  # of each bit's feature among those that were given to `binarize`

    def pack(self, rows: np.ndarray) -> np.ndarray:
        """Return (words, bits) of those `rows`, which fill whole words."""
        packed = np.empty((len(rows) // WORD_BITS, len(self.min_codes), 8), np.uint8)
        _pack_bits(self.blocks.codes, rows, self.min_codes, self.max_codes, packed)
        return np.ascontiguousarray(packed.view(np.uint64)[:, self.indices, 0])


def binarize(blocks: Blocks, features: np.ndarray) -> Binarization:
    """Cut each of the `features` at its mean code. The bits keep their order.

    A feature of three values, such as a genotype, gets a second bit for the middle value.
    """
    probe = blocks.codes[:, :: -(-blocks.codes.shape[1] // _PROBE_ROWS)]
    lowest = blocks.info.min_codes.reshape(-1, 1, BLOCK_WIDTH)
    highest = blocks.info.max_codes.reshape(-1, 1, BLOCK_WIDTH)
    inner = probe * ((probe != lowest) & (probe != highest))
    middle = inner.max(axis=1, keepdims=True)
    is_ternary = ((inner == middle) | (inner == 0)).all(axis=1).ravel() & (middle.ravel() > 0)
    mean = (probe.sum(axis=1, keepdims=True, dtype=np.uint16) // probe.shape[1]).astype(np.uint8)
    n_set = np.array([probe <= mean, probe == middle]).sum(axis=2, dtype=np.uint16).reshape(2, -1)
    is_usable = np.abs(n_set / probe.shape[1] - 0.5) <= 0.5 - MIN_BALANCE
    is_usable[1] &= is_ternary
    sources, is_middle = np.nonzero(is_usable[:, features].T)
    indices = features[sources]
    ranges = np.array([[lowest, middle], [mean, middle]]).reshape(2, 2, -1)[:, is_middle, indices]
    if is_middle.any():  # two bits of one feature need two copies of it
        blocks, indices = blocks.take(indices), np.arange(len(indices))
    min_codes, max_codes = np.zeros((2, blocks.info.n_padded), np.uint8)
    min_codes[indices], max_codes[indices] = ranges
    return Binarization(blocks, min_codes, max_codes, indices, sources)


def unpack_signs(bits: np.ndarray) -> np.ndarray:
    """Return (bits, rows) of -1 and 1, from (words, bits)."""
    flags = np.unpackbits(np.ascontiguousarray(bits.T).view(np.uint8), axis=1, bitorder="little")
    return 2 * flags.astype(np.float32) - 1


@kernel
def _pack_bits(
    codes: np.ndarray, rows: np.ndarray, low: np.ndarray, high: np.ndarray, packed: np.ndarray
) -> None:
    """Fill `packed`, of (words, features, 8) bytes, with whether each code is in [low, high]."""
    byte = np.empty(BLOCK_WIDTH, np.uint8)
    for block in range(len(codes)):
        offset = np.uintp(block * BLOCK_WIDTH)
        for first in range(0, len(rows), 8):
            for j in range(len(byte)):
                byte[j] = 0
            for shift in range(8):
                row, bit = np.uintp(rows[first + shift]), np.uint8(1 << shift)
                for j in range(np.uintp(len(byte))):
                    code = codes[block, row, j]
                    is_in_range = (low[offset + j] <= code) & (code <= high[offset + j])
                    byte[j] |= bit if is_in_range else np.uint8(0)
            word, byte_index = np.uintp(first // WORD_BITS), np.uintp(first // 8 % 8)
            for j in range(np.uintp(len(byte))):
                packed[word, offset + j, byte_index] = byte[j]


@kernel
def scan_pairs(
    bits: np.ndarray,
    targets: np.ndarray,
    first_bits: np.ndarray,
    threshold: float,
    best: np.ndarray,
) -> None:
    """Test the product of every two `bits` against each of the `targets`, all read as -1 and 1.

    Target t covers the bits from `first_bits[t]` on. `best[t, i]` becomes the squared z and the
    index of bit i's best later partner, if that exceeds `threshold`. The main effects are removed
    first.
    """
    n_words, n_bits = bits.shape
    n_rows = np.float32(WORD_BITS * n_words)
    means, main_effects = np.empty(n_bits, np.float32), np.empty(n_bits, np.float32)
    variances, squares = np.empty(n_bits, np.float32), np.empty(_TILE_BITS, np.float32)
    n_differing = np.empty(_TILE_BITS, np.int64)
    for t in range(len(targets)):
        for j in range(first_bits[t], n_bits):
            n_ones = n_mismatches = 0
            for w in range(n_words):
                n_ones += _popcount(bits[w, j])
                n_mismatches += _popcount(bits[w, j] ^ targets[t, w])
            means[j], main_effects[j] = 2 * n_ones / n_rows - 1, n_rows - 2 * n_mismatches
            variances[j] = 1 - means[j] * means[j]
        target_sum = -n_rows
        for w in range(n_words):
            target_sum += np.float32(2 * _popcount(targets[t, w]))
        for tile in range(first_bits[t], n_bits, _TILE_BITS):
            for i in range(first_bits[t], min(tile + _TILE_BITS, n_bits) - 1):
                first = np.uintp(max(tile, i + 1))
                width = np.uintp(min(tile + _TILE_BITS, n_bits)) - first
                for k in range(width):
                    n_differing[k] = 0
                for w in range(n_words):
                    word = bits[w, i] ^ targets[t, w]
                    for k in range(width):
                        n_differing[k] += _popcount(word ^ bits[w, first + k])
                mean, centred_effect = means[i], main_effects[i] - means[i] * target_sum
                limit, n_above = np.float32(threshold) * n_rows * variances[i], np.int32(0)
                for k in range(width):
                    product = np.float32(2 * np.int32(n_differing[k])) - n_rows
                    product -= mean * main_effects[first + k] + centred_effect * means[first + k]
                    squares[k] = product * product
                    n_above += np.int32(squares[k] > limit * variances[first + k])
                for k in range(width if n_above else np.uintp(0)):
                    statistic = squares[k] / (n_rows * variances[i] * variances[first + k])
                    if statistic > max(threshold, best[t, i, 0]):
                        best[t, i, 0], best[t, i, 1] = statistic, first + k
