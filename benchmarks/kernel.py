"""The inner loop's speed, beside what memory can deliver. A cell is one byte."""

from argparse import Namespace

import numpy as np
from numba import njit

from borutalite._importance.forest.blocks import BLOCK_WIDTH, allocate_codes
from borutalite._importance.forest.counting import FULL_MASK, make_counter

from .measure import measure_median_seconds, print_header, print_row

CELLS = 2**31
count_left = make_counter(1)


@njit
def count_all(codes: np.ndarray, permutation: np.ndarray, n_passes: int) -> np.ndarray:
    rows = np.arange(len(permutation), dtype=np.int32)
    cuts, counts = np.zeros(BLOCK_WIDTH, np.uint8), np.zeros(BLOCK_WIDTH, np.int32)
    for _ in range(n_passes):
        for block in range(len(codes)):
            count_left(codes, block, FULL_MASK, permutation, rows, 0, len(rows), cuts, counts)
    return counts


def measure_throughput(options: Namespace) -> None:
    print_header("one core", "billion cells or bytes a second")
    for n_rows, n_columns in [(2000, 256), (2000, 200_000), (1_000_000, 256)]:
        codes = allocate_codes(n_columns, n_rows)
        codes[:] = 1
        permutation = np.random.default_rng(0).permutation(n_rows).astype(np.int32)
        n_passes = CELLS // codes.size
        rate = (
            n_passes * codes.size / measure_median_seconds(count_all, codes, permutation, n_passes)
        )
        print_row(f"kernel, {n_rows:,} shuffled rows of {n_columns:,} columns", rate / 1e9)
    memory = np.ones(2**27)
    print_row(
        "memory, reading 1 GB in order", memory.nbytes / measure_median_seconds(memory.max) / 1e9
    )
