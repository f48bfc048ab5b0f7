"""A binned sparse table: a code for each stored value, and one for each feature's zeros."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...._data.table import Table
from ...._dependence.permutation import Permutation
from ...._jit import kernel
from ..binning import EDGE_QUANTILES, N_EDGES
from ..blocks import BLOCK_WIDTH, Blocks, FeatureInfo, allocate_codes, count_blocks, pad_codes
from ..histograms import CUTS_PER_BLOCK, Histograms, allocate_chunks
from ..target_bins import TargetBins
from .base import BinnedTable, RowPairing

# The features that trees see are expanded anew in each round, within these limits.
_MAX_TREE_CELLS, _MAX_TREE_FEATURES = 2**24, 1024


@dataclass(frozen=True)
class SparseBinnedTable(BinnedTable):
    starts: np.ndarray  # feature j has the entries from starts[j] to starts[j + 1]
    rows: np.ndarray  # of each entry
    codes: np.ndarray  # of each entry, ascending within a feature
    zero_codes: np.ndarray  # of each feature's other rows

    @property
    def max_tree_features(self) -> int:
        return int(np.clip(_MAX_TREE_CELLS // self.sample.n_rows, BLOCK_WIDTH, _MAX_TREE_FEATURES))

    def compute_histograms(
        self, pairing: RowPairing, target: TargetBins, categorical_features: list[int]
    ) -> Histograms:
        # What each table row adds to the sums: nothing if it is thinned out, more if it repeats.
        sizes = np.diff(target.bounds)
        by_bin = np.zeros((len(sizes), len(target.moments) + 2))
        by_bin[np.arange(len(sizes)), target.contrasts] = target.values
        by_bin[:, -2], by_bin[:, -1] = target.dispersions, 1
        membership = sparse.csc_array(
            (np.ones(len(target.rows)), pairing.all_rows[target.rows], target.bounds),
            (self.sample.n_rows, len(sizes)),
        )
        by_row = membership.tocsr() @ sparse.csr_array(by_bin)
        increments = by_row.indptr.astype(np.uint32), by_row.indices.astype(np.uint32), by_row.data
        totals = sizes @ by_bin

        def fill_chunk(first_block: int, chunk: np.ndarray) -> np.ndarray:
            first = first_block * BLOCK_WIDTH
            entries = self.starts[first:], self.rows, self.codes, self.zero_codes[first:]
            _accumulate_entries(entries, self.cuts[first_block:], increments, totals, chunk)
            return chunk

        chunks = (fill_chunk(*chunk) for chunk in allocate_chunks(len(self.cuts), target))
        return Histograms(target, chunks, [])

    def sample_dense(self, features: np.ndarray) -> tuple[Blocks, np.ndarray]:
        codes = allocate_codes(len(features), self.sample.n_rows)
        codes[:] = pad_codes(self.zero_codes[features]).reshape(-1, 1, BLOCK_WIDTH)
        sizes = self.starts[features + 1] - self.starts[features]
        indices = np.repeat(np.arange(len(features)), sizes)
        offsets = self.starts[features] - (np.cumsum(sizes) - sizes)
        entries = np.arange(len(indices)) + offsets[indices]
        blocks, offsets = np.divmod(indices, BLOCK_WIDTH)
        codes[blocks, self.rows[entries], offsets] = self.codes[entries]
        return Blocks(self.info.take(features), codes), np.arange(len(features))


def bin_sparse_table(table: Table, permutation: Permutation) -> SparseBinnedTable:
    """Codes follow the mid-ranks, as in a dense table. A missing value gets the code of zero."""
    matrix, n_rows, n_columns = table.to_matrix(), table.n_rows, table.n_columns
    is_missing = np.isnan(matrix.data)
    is_nonzero = (matrix.data != 0) & ~is_missing
    columns = np.repeat(np.arange(n_columns), np.diff(matrix.indptr))
    incomplete, indicators = np.unique(columns[is_missing], return_inverse=True)
    features = np.append(columns[is_nonzero], n_columns + indicators)
    values = np.append(matrix.data[is_nonzero], np.ones(len(indicators), matrix.dtype))
    rows = np.append(matrix.indices[is_nonzero], matrix.indices[is_missing]).astype(np.int32)
    del matrix, columns  # the sort below needs the memory
    n_padded = count_blocks(n_columns + len(incomplete)) * BLOCK_WIDTH
    sizes = np.bincount(features, minlength=n_padded)
    n_negative = np.bincount(features[values < 0], minlength=n_padded)
    starts = np.append(0, np.cumsum(sizes))
    zero_codes = _find_codes((n_negative + (n_rows - sizes) / 2) / n_rows).clip(1, N_EDGES - 1)

    # One sort ranks the values of all features. The features are in ascending order already.
    keys = features << 32 | pd.factorize(values, sort=True)[0]
    order = np.argsort(keys)
    run_starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    run_lengths, run_features = np.diff(run_starts, append=len(keys)), features[run_starts]
    is_positive, run_zeros = values[order[run_starts]] > 0, zero_codes[run_features]
    n_zeros_below = is_positive * (n_rows - sizes[run_features])
    run_codes = _find_codes(
        (run_starts - starts[run_features] + run_lengths / 2 + n_zeros_below) / n_rows
    )
    # No stored value shares the code of zero, however rare it is.
    run_codes = np.where(
        is_positive, np.maximum(run_codes, run_zeros + 1), np.minimum(run_codes, run_zeros - 1)
    )
    codes = np.repeat(run_codes, run_lengths)

    min_codes, max_codes, is_used = zero_codes.copy(), zero_codes.copy(), sizes > 0
    min_codes[is_used] = np.minimum(zero_codes[is_used], codes[starts[:-1][is_used]])
    max_codes[is_used] = np.maximum(zero_codes[is_used], codes[starts[1:][is_used] - 1])
    info = FeatureInfo(np.append(np.arange(n_columns), incomplete), min_codes, max_codes)
    return SparseBinnedTable(info, table, permutation, {}, starts, rows[order], codes, zero_codes)


def _find_codes(quantiles: np.ndarray) -> np.ndarray:
    return np.searchsorted(EDGE_QUANTILES, quantiles).astype(np.uint8)


@kernel
def _accumulate_entries(
    entries: Any, cuts: np.ndarray, increments: Any, totals: np.ndarray, histograms: np.ndarray
) -> None:
    """Merge each feature's ascending entries with its cuts. Its zeros hold the rest of `totals`."""
    (starts, rows, codes, zero_codes), (row_starts, sum_indices, amounts) = entries, increments
    running = np.zeros(len(totals))
    for feature in range(len(histograms) * BLOCK_WIDTH):
        block, j, i = feature // BLOCK_WIDTH, feature % BLOCK_WIDTH, starts[feature]
        # One step beyond the last cut takes in the values above all cuts.
        for cut in range(j, CUTS_PER_BLOCK + BLOCK_WIDTH, BLOCK_WIDTH):
            is_beyond = cut >= CUTS_PER_BLOCK
            while i < starts[feature + 1] and (is_beyond or codes[i] <= cuts[block, cut]):
                row = np.uintp(rows[i])
                for k in range(row_starts[row], row_starts[row + np.uintp(1)]):
                    running[sum_indices[k]] += amounts[k]
                i += 1
            for q in range(0 if is_beyond else len(totals)):
                histograms[block, q, cut] = running[q]
        for q in range(len(totals)):
            for cut in range(j, CUTS_PER_BLOCK, BLOCK_WIDTH):
                has_zeros = zero_codes[feature] <= cuts[block, cut]
                histograms[block, q, cut] += (totals[q] - running[q]) * has_zeros
            running[q] = 0
