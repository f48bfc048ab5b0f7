"""A binned table in memory, with a code for every cell."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.constants import golden

from ...._data.column import ColumnKind
from ...._data.table import Table
from ...._dependence.permutation import Permutation
from ...._threads import map_in_threads
from ..binning import N_EDGES, append_missing_indicators, bin_columns, find_bin_edges
from ..blocks import BLOCK_WIDTH, Blocks, FeatureInfo
from ..categorical_test import list_levels
from ..counting import FULL_MASK
from ..histograms import Histograms, accumulate_blocks, allocate_chunks
from ..target_bins import TargetBins, list_paired_rows
from .base import BinnedTable, RowPairing

_MIN_EDGE_SAMPLE = 1024  # rows; six of them lie beyond the outermost edge
_ROWS_PER_EDGE_SAMPLE = 64  # in taller tables; sorting the sample then costs as much as coding
_CELLS_PER_THREAD = 2**19  # fewer are binned before another thread has started
_MAX_UNSORTED_ROWS = 2**17  # more rows are faster to sort than to fetch in random order


@dataclass(frozen=True)
class DenseBinnedTable(BinnedTable):
    """Its `levels` hold an int32 code for each row."""

    codes: np.ndarray

    can_permute_columns = True

    def compute_histograms(
        self, pairing: RowPairing, target: TargetBins, categorical_features: list[int]
    ) -> Histograms:
        permutation = pairing.all_rows
        if len(permutation) > _MAX_UNSORTED_ROWS:
            target = target._replace(rows=np.concatenate(list_paired_rows(target, permutation)))
            permutation = self.identity.all_rows

        def fill_chunk(first: int, chunk: np.ndarray) -> np.ndarray:
            codes, cuts = self.codes[first:], self.cuts[first:]
            accumulate_blocks(codes, FULL_MASK, cuts, permutation, target, chunk)
            return chunk

        return Histograms(
            target,
            (fill_chunk(*chunk) for chunk in allocate_chunks(len(self.codes), target)),
            (list_levels(self.levels[j], permutation, target) for j in categorical_features),
        )

    def sample_dense(self, features: np.ndarray) -> tuple[Blocks, np.ndarray]:
        return Blocks(self.info, self.codes).compact(features)

    def select(self, features: np.ndarray) -> tuple[BinnedTable, np.ndarray]:
        blocks, indices = self.sample_dense(features)
        if blocks.codes is self.codes:
            return self, indices
        return self._replace_blocks(blocks, features), indices

    def permute_columns(
        self, features: np.ndarray, slots: np.ndarray, rng: np.random.Generator
    ) -> BinnedTable:
        blocks = Blocks(self.info, self.codes).take(features)
        copy, order = self._replace_blocks(blocks, features), np.argsort(slots, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(slots[order])) + 1):
            permutation = self.draw_permutation(rng)
            for j in group.tolist():
                codes = blocks.get_codes(j)
                codes[:] = codes[permutation]
                if j in copy.levels:
                    copy.levels[j] = copy.levels[j][permutation]
        return copy

    def _replace_blocks(self, blocks: Blocks, features: np.ndarray) -> DenseBinnedTable:
        """Return the table of `blocks`, which is a copy of those `features`."""
        categorical = np.flatnonzero(np.isin(features, list(self.levels))).tolist()
        levels = {i: self.levels[features[i]] for i in categorical}
        return replace(self, info=blocks.info, codes=blocks.codes, levels=levels)


def bin_dense_table(table: Table, permutation: Permutation, n_threads: int = 1) -> DenseBinnedTable:
    n_threads = min(n_threads, 1 + table.n_rows * table.n_columns // _CELLS_PER_THREAD)
    sample = _sample_edge_rows(table)
    codes, has_missing = bin_columns(
        table, lambda columns: find_bin_edges(table.read(sample, columns), table.n_rows), n_threads
    )
    levels = {}
    for j in np.flatnonzero(table.kinds == ColumnKind.CATEGORY).tolist():
        level_codes = table.encode_levels(j)
        codes[j // BLOCK_WIDTH, :, j % BLOCK_WIDTH] = _bin_levels(level_codes)
        has_missing[j] = False  # missing is a level
        if np.ptp(level_codes) >= 2:
            levels[j] = level_codes

    incomplete = np.flatnonzero(has_missing)
    codes = append_missing_indicators(codes, table, incomplete)
    limits = map_in_threads(
        lambda reduce: reduce(codes, axis=1).ravel(), [np.min, np.max], n_threads
    )
    info = FeatureInfo(np.concatenate([np.arange(table.n_columns), incomplete]), *limits)
    return DenseBinnedTable(info, table, permutation, levels, codes)


def _sample_edge_rows(table: Table) -> slice | np.ndarray:
    """Return one row from each interval of the table, at offsets that alias no season."""
    size = max(_MIN_EDGE_SAMPLE, table.n_rows // _ROWS_PER_EDGE_SAMPLE)
    if table.n_rows <= size:
        return slice(None)
    offsets = np.arange(size) * golden % 1
    return ((np.arange(size) + offsets) * (table.n_rows / size)).astype(np.intp)


def _bin_levels(level_codes: np.ndarray) -> np.ndarray:
    """Return bin codes that divide the range of a numeric feature among levels, by frequency."""
    counts = np.bincount(level_codes)
    midpoints = (np.cumsum(counts) - counts / 2) / len(level_codes)
    return (midpoints * (N_EDGES + 1)).astype(np.uint8)[level_codes]
