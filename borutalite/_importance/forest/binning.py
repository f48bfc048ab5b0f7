"""Find the bin edges of dense columns, and assign each cell its bin code.

Feature j holds column j. Missing values get the median's code, and an indicator feature after
those of the columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from ..._data.table import Table
from ..._jit import kernel
from ..._threads import map_in_threads
from .blocks import BLOCK_WIDTH, allocate_codes, count_blocks

N_EDGES = 63  # the sum of two codes then fits in a signed byte
# Evenly spaced normal scores: fine in the tails, and a code is nearly linear in a normal column.
EDGE_QUANTILES = ndtr(np.linspace(-2.5, 2.5, N_EDGES))

# Among very few rows, chance puts some columns in perfect order, and only the size of a gap tells
# them from real effects. The weight of values beside ranks falls to 0 over this range of rows.
_SMALL_SAMPLE_ROWS = (32, 48)
_MAX_UNIFORM_SHARE = 0.75  # of the edges; the quantiles among them resist outliers
_TILE_CELLS = 2**19  # floats that are binned at once, and stay in the cache
_UNROLLED_EDGES = 9  # divides N_EDGES; unrolling lets the loop over features vectorize


def get_small_sample_weight(n_rows: int) -> float:
    """Return how much values count beside ranks: 1 for very few rows, falling to 0."""
    return float(np.interp(n_rows, _SMALL_SAMPLE_ROWS, (1, 0)))


def find_bin_edges(sample: np.ndarray, n_rows: int) -> np.ndarray:
    """Return (columns, N_EDGES + 1): the edges, then the median, from a `sample` of `n_rows` rows.

    A value's code is the number of edges below it.
    """
    ordered = np.array(sample.T, order="C")
    ordered.sort(axis=1)  # NaN goes last
    if n_uniform := int(_MAX_UNIFORM_SHARE * N_EDGES * get_small_sample_weight(n_rows)):
        halves = np.where(np.isfinite(ordered), ordered, np.nan) / 2  # so that no range overflows
        low, high = (extreme.reduce(halves, axis=1)[:, None] for extreme in (np.fmin, np.fmax))
        uniform = 2 * (low + (high - low) * _get_midpoints(n_uniform).astype(ordered.dtype))
        levels = np.append(_get_midpoints(N_EDGES - n_uniform), 0.5)
        return np.hstack([uniform, _take_quantiles(ordered, levels)])
    edges = _take_quantiles(ordered, np.append(EDGE_QUANTILES, 0.5))
    # Every second edge moves just below its quantile, so that a tied value is separated on both
    # sides and no rare binary column is lost.
    with np.errstate(all="ignore"):
        edges[:, 1:N_EDGES:2] = np.nextafter(edges[:, 1:N_EDGES:2], edges.dtype.type(-np.inf))
    return edges


def _get_midpoints(n_intervals: int) -> np.ndarray:
    return (np.arange(n_intervals) + 0.5) / n_intervals


def _take_quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return those quantiles of each sorted row, without its NaN."""
    quantiles = ordered.take((ordered.shape[1] * levels).astype(np.intp), axis=1)
    incomplete = np.flatnonzero(np.isnan(ordered[:, -1]))
    n_observed = np.count_nonzero(~np.isnan(ordered[incomplete]), axis=1, keepdims=True)
    quantiles[incomplete] = ordered[incomplete[:, None], (n_observed * levels).astype(np.intp)]
    return quantiles


def bin_columns(
    table: Table, get_edges: Callable[[slice], np.ndarray], n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes, and the mask of the columns with missing values.

    `get_edges(columns)` returns what `find_bin_edges` does for those columns.
    """
    codes = allocate_codes(table.n_columns, table.n_rows)
    has_missing = np.zeros(table.n_columns, dtype=bool)
    width = BLOCK_WIDTH * max(1, _TILE_CELLS // (BLOCK_WIDTH * table.n_rows))
    height = _TILE_CELLS // width

    def bin_strip(first_column: int) -> None:
        columns = slice(first_column, first_column + width)
        edges, strip = _arrange_in_blocks(get_edges(columns)), codes[first_column // BLOCK_WIDTH :]
        for first_row in range(0, table.n_rows, height):
            tile = table.read(slice(first_row, first_row + height), columns)
            tile = np.require(tile, requirements=["C", "W"])  # one signature to compile
            _assign_codes(tile, edges, strip, first_row, has_missing[columns])

    map_in_threads(bin_strip, range(0, table.n_columns, width), n_threads)
    return codes, has_missing


def _arrange_in_blocks(edges: np.ndarray) -> np.ndarray:
    """Return (blocks, N_EDGES + 1, BLOCK_WIDTH)."""
    padded = np.zeros((count_blocks(len(edges)) * BLOCK_WIDTH, N_EDGES + 1), edges.dtype)
    padded[: len(edges)] = edges
    return np.ascontiguousarray(padded.reshape(-1, BLOCK_WIDTH, N_EDGES + 1).transpose(0, 2, 1))


def append_missing_indicators(codes: np.ndarray, table: Table, columns: np.ndarray) -> np.ndarray:
    """Return `codes` with one more feature for each of the `columns`: 1 where it is missing."""
    n_features = table.n_columns + len(columns)
    if count_blocks(n_features) > len(codes):
        value_codes, codes = codes, allocate_codes(n_features, table.n_rows)
        codes[: len(value_codes)] = value_codes
    step = max(1, _TILE_CELLS // table.n_rows)
    for start in range(0, len(columns), step):
        is_missing = np.isnan(table.read(columns=columns[start : start + step]))
        features = table.n_columns + start + np.arange(is_missing.shape[1])
        codes[features // BLOCK_WIDTH, :, features % BLOCK_WIDTH] = is_missing.T
    return codes


@kernel
def _assign_codes(
    tile: np.ndarray, edges: np.ndarray, codes: np.ndarray, first_row: int, has_missing: np.ndarray
) -> None:
    """Write the codes of `tile` into `codes` from `first_row` on, and flag columns with NaN."""
    values, n_below = np.zeros(BLOCK_WIDTH, tile.dtype), np.zeros(BLOCK_WIDTH, np.int32)
    for block in range(len(edges)):
        offset = np.uintp(block * BLOCK_WIDTH)
        width = np.uintp(min(BLOCK_WIDTH, tile.shape[1] - block * BLOCK_WIDTH))
        saw_nan = np.zeros(BLOCK_WIDTH, np.int32)  # local, or threads would share a cache line
        for row in range(len(tile)):
            for j in range(width):
                value = tile[row, offset + j]
                saw_nan[j] |= value != value
                values[j] = value if value == value else edges[block, N_EDGES, j]
                n_below[j] = 0
            for edge in range(0, N_EDGES, _UNROLLED_EDGES):
                for j in range(width):
                    code = n_below[j]
                    for step in range(_UNROLLED_EDGES):
                        code = np.int32(code + (values[j] > edges[block, edge + step, j]))
                    n_below[j] = code
            for j in range(width):
                codes[block, np.uintp(first_row + row), j] = n_below[j]
        for j in range(width):
            has_missing[offset + j] |= saw_nan[j] > 0
