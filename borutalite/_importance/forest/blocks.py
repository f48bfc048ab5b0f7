"""Binned features at one byte a cell, in blocks that match a machine vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._jit import kernel

BLOCK_WIDTH = 64  # features in a block: one row of it is one vector and one cache line
_ROWS_PER_COPY = 128  # rows that stay in the cache while their features are copied


@dataclass(frozen=True)
class FeatureInfo:
    """What is known about each feature, however its bin codes are stored."""

    columns: np.ndarray  # the input column of each feature
    min_codes: np.ndarray  # these two are padded with zeros to whole blocks
    max_codes: np.ndarray

    @property
    def n_padded(self) -> int:
        return len(self.min_codes)

    @cached_property
    def cut_limits(self) -> np.ndarray:
        """(2, n_padded): the lowest and the highest cut that leave rows on both sides."""
        return np.array([self.min_codes, np.maximum(self.max_codes, self.min_codes + 1) - 1])

    def take(self, features: np.ndarray) -> FeatureInfo:
        limits = pad_codes(self.min_codes[features]), pad_codes(self.max_codes[features])
        return FeatureInfo(self.columns[features], *limits)


@dataclass(frozen=True)
class Blocks:
    info: FeatureInfo
    codes: np.ndarray  # (blocks, rows, BLOCK_WIDTH) uint8, zero in the padding

    def take(self, features: np.ndarray) -> Blocks:
        """Return a copy of those `features`, in as few blocks as hold them."""
        codes = allocate_codes(len(features), self.codes.shape[1])
        _copy_features(self.codes, features, codes)
        return Blocks(self.info.take(features), codes)

    def compact(self, features: np.ndarray) -> tuple[Blocks, np.ndarray]:
        """Return blocks that hold the `features`, and the indices of those in them.

        It copies them only if that at least halves the number of blocks.
        """
        if 2 * count_blocks(len(features)) > len(self.codes):
            return self, features
        return self.take(features), np.arange(len(features))

    def get_codes(self, feature: int) -> np.ndarray:
        return self.codes[feature // BLOCK_WIDTH, :, feature % BLOCK_WIDTH]


def count_blocks(n_features: int) -> int:
    return -(-n_features // BLOCK_WIDTH)


def pad_codes(codes: np.ndarray) -> np.ndarray:
    """Pad one code for each feature with zeros, to whole blocks."""
    padded = np.zeros(count_blocks(len(codes)) * BLOCK_WIDTH, np.uint8)
    padded[: len(codes)] = codes
    return padded


def allocate_codes(n_features: int, n_rows: int) -> np.ndarray:
    """Return zeroed blocks that start on a cache line, so that no row straddles two."""
    size = count_blocks(n_features) * n_rows * BLOCK_WIDTH
    buffer = np.zeros(size + BLOCK_WIDTH, dtype=np.uint8)
    start = -buffer.ctypes.data % BLOCK_WIDTH
    return buffer[start : start + size].reshape(-1, n_rows, BLOCK_WIDTH)


@kernel
def _copy_features(source: np.ndarray, features: np.ndarray, destination: np.ndarray) -> None:
    n_rows = source.shape[1]
    for first_row in range(0, n_rows, _ROWS_PER_COPY):
        for i, j in enumerate(features):
            for row in range(
                np.uintp(first_row), np.uintp(min(first_row + _ROWS_PER_COPY, n_rows))
            ):
                code = source[j // BLOCK_WIDTH, row, j % BLOCK_WIDTH]
                destination[i // BLOCK_WIDTH, row, i % BLOCK_WIDTH] = code
