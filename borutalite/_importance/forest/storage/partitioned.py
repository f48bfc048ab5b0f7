"""A binned table that stays in its partitions.

Each partition is binned where it is, by the edges of the whole table, and sends its histograms. The
sample for the trees and the search is gathered once.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ...._data.column import ColumnKind
from ...._data.partitioned.storage import PartitionedStorage
from ...._data.storage.base import Storage
from ...._data.table import rank_levels_by_frequency, wrap_storage
from ...._dependence.null_model import NullModel
from ...._dependence.permutation import Permutation, RowPermutation
from ..binning import append_missing_indicators, bin_columns, find_bin_edges
from ..blocks import Blocks, FeatureInfo, allocate_codes
from ..categorical_test import LevelCounts, add_level_counts, count_levels
from ..ensemble import get_rows_per_tree
from ..histograms import Histograms, accumulate_blocks, allocate_histograms
from ..target_bins import TargetBins, WeightedBins, drop_rows, list_paired_rows, take_entries
from ..targets import Target
from .base import BinnedTable, RowPairing
from .packing import get_packed_block, pack_codes, unpack_feature

_EDGE_SAMPLE = 2**15  # rows; two hundred lie beyond the outermost edge
# The sample holds the rows of up to so many trees, within so many cells. Trees that all saw the
# same rows would repeat a feature's chance association in them, and prolong the fit.
_TREES_PER_SAMPLE, _SAMPLE_CELLS = 8, 2**24


class _Partition(NamedTuple):
    packed: np.ndarray
    levels: np.ndarray  # (categorical features, rows) int32
    summary: tuple[np.ndarray, ...]  # the minimum and maximum codes, and those of the sampled rows


@dataclass(frozen=True)
class PartitionedBinnedTable(BinnedTable):
    """Its `levels` hold each categorical feature's index in a partition's `levels`.

    Its pairing of all rows is a permutation, None for the identity, or a generator. With a
    generator, each partition is told how many of its rows to assign to each target bin at random,
    so that no rows travel.
    """

    storage: PartitionedStorage
    partitions: dict[int, Any]  # those with any rows, wherever they are persisted
    sampled_rows: np.ndarray
    sample_codes: np.ndarray
    # For each row, a sampled row that the permutation keeps next to it. None if any row will do.
    nearest_sampled_rows: np.ndarray | None

    needs_threads = True

    def compute_histograms(
        self, pairing: RowPairing, target: TargetBins, categorical_features: list[int]
    ) -> Histograms:
        is_multinomial = isinstance(pairing.all_rows, np.random.Generator)
        if is_multinomial:
            assignments, sizes = self._draw_bin_sizes(pairing.all_rows, target)
        else:
            assignments, sizes = self._split_paired_rows(pairing.all_rows, target)
        target = drop_rows(target, sizes.sum(axis=0))
        count = partial(
            _count_partition, self.cuts, target, [self.levels[j] for j in categorical_features]
        )
        jobs = (partial(count, *arguments) for arguments in zip(assignments, sizes, strict=True))
        histograms, level_counts = zip(
            *self._map(jobs, has_large_payload=not is_multinomial), strict=True
        )
        by_feature = zip(*level_counts, strict=True)
        return Histograms(target, [reduce(np.add, histograms)], map(add_level_counts, by_feature))

    def sample_dense(self, features: np.ndarray) -> tuple[Blocks, np.ndarray]:
        return Blocks(self.info, self.sample_codes).compact(features)

    @cached_property
    def identity(self) -> RowPairing:
        return RowPairing(None, np.arange(len(self.sampled_rows), dtype=np.int32))

    def draw_pairing(self, rng: np.random.Generator) -> RowPairing:
        if self.nearest_sampled_rows is None:
            return RowPairing(rng, rng.permutation(len(self.sampled_rows)).astype(np.int32))
        permutation = self.draw_permutation(rng).astype(np.int32)
        return RowPairing(permutation, self.nearest_sampled_rows[permutation[self.sampled_rows]])

    def prepare_target(self, target: Target) -> Target:
        """The rows of a target are most of what the client holds, so it keeps few of them."""
        marginal, probabilities = target.marginal, target.trees.keep_probabilities
        if self.nearest_sampled_rows is None and marginal.keep_probabilities is None:
            marginal = WeightedBins(drop_rows(marginal.bins))
        is_sampled = np.zeros(self.storage.shape[0], dtype=bool)
        is_sampled[self.sampled_rows] = True
        indices = np.flatnonzero(is_sampled[target.trees.bins.rows])
        bins = take_entries(target.trees.bins, indices)
        bins = bins._replace(rows=np.searchsorted(self.sampled_rows, bins.rows).astype(np.int32))
        trees = WeightedBins(bins, None if probabilities is None else probabilities[indices])
        return Target(marginal, trees)

    def map_codes(
        self, function: Callable[[np.ndarray], np.ndarray], features: np.ndarray, rows: Any = None
    ) -> np.ndarray:
        """The `function` gets coarse codes."""
        chunks: Any = dict.fromkeys(self.partitions, slice(None))
        chunks = chunks if rows is None else self.storage.split_rows(rows)
        jobs = (partial(_map_partition, function, features, chunks[k]) for k in self.partitions)
        return np.concatenate(self._map(jobs, has_large_payload=True))

    def _draw_bin_sizes(
        self, rng: np.random.Generator, target: TargetBins
    ) -> tuple[list[Any], np.ndarray]:
        """Return a seed for each partition, and (partitions, bins) numbers of rows."""
        n_rows, sizes = self.storage.shape[0], np.diff(target.bounds)
        shares = np.append(sizes, n_rows - sizes.sum()) / n_rows  # the last is of thinned rows
        partition_sizes = np.diff(self.storage.bounds)[list(self.partitions)]
        counts = rng.multinomial(partition_sizes, shares)[:, :-1]
        return rng.integers(2**63, size=len(counts)).tolist(), counts

    def _split_paired_rows(
        self, permutation: np.ndarray | None, target: TargetBins
    ) -> tuple[list[Any], np.ndarray]:
        """Return each partition's rows in the order of their bins, and (partitions, bins) sizes."""
        by_bin = [self.storage.split_rows(rows) for rows in list_paired_rows(target, permutation)]
        sizes = np.array([[len(chunks[k]) for chunks in by_bin] for k in self.partitions])
        return [np.concatenate([chunks[k] for chunks in by_bin]) for k in self.partitions], sizes

    def _map(self, jobs: Iterable[Any], has_large_payload: bool) -> list[Any]:
        source = self.storage.source
        return source.map_persisted(list(jobs), list(self.partitions.values()), has_large_payload)


def bin_partitioned_table(
    null_model: NullModel, storage: PartitionedStorage, targets: list[Target], n_threads: int
) -> PartitionedBinnedTable:
    table, permutation = null_model.dataset.table, null_model.permutation
    is_categorical = (table.kinds == ColumnKind.CATEGORY) & ~table.identifiers
    level_counts = {j: table.count_levels(j) for j in np.flatnonzero(is_categorical).tolist()}
    level_codes = {j: rank_levels_by_frequency(counts) for j, counts in level_counts.items()}
    multilevel = [
        j for j, counts in level_counts.items() if np.ptp(level_codes[j][counts > 0]) >= 2
    ]
    storage = storage.recode_levels(level_codes)
    incomplete = np.flatnonzero(storage.has_missing & ~is_categorical & ~table.identifiers)
    edge_sample = replace(table, storage=storage).read(table.sample_rows(_EDGE_SAMPLE))
    edges = find_bin_edges(edge_sample, table.n_rows)
    del edge_sample

    sampled_rows = _sample_rows(table.n_rows, table.n_columns, targets)
    n_threads = 1 if storage.source.is_remote else n_threads
    job = partial(_bin_partition, table.identifiers, edges, incomplete, multilevel, n_threads)
    indices, sampled_chunks = storage.list_partitions(), storage.split_rows(sampled_rows)
    partitions = storage.persist({k: partial(job, sampled_chunks[k]) for k in indices})
    get_summaries: list[Any] = [attrgetter("summary")] * len(partitions)
    summaries = storage.source.map_persisted(get_summaries, partitions, True)

    min_codes, max_codes, sample_chunks = zip(*summaries, strict=True)
    columns = np.concatenate([np.arange(table.n_columns), incomplete])
    sample_codes = allocate_codes(len(columns), len(sampled_rows))
    np.concatenate(sample_chunks, axis=1, out=sample_codes)
    is_uniform = isinstance(permutation, RowPermutation) and null_model.dataset.strata is None
    return PartitionedBinnedTable(
        info=FeatureInfo(columns, np.min(min_codes, axis=0), np.max(max_codes, axis=0)),
        sample=table.take(sampled_rows),
        draw_permutation=permutation,
        levels={j: index for index, j in enumerate(multilevel)},
        storage=storage,
        partitions=dict(zip(indices, partitions, strict=True)),
        sampled_rows=sampled_rows,
        sample_codes=sample_codes,
        nearest_sampled_rows=None
        if is_uniform
        else _find_nearest_sampled_rows(permutation, sampled_rows),
    )


def _sample_rows(n_rows: int, n_columns: int, targets: list[Target]) -> np.ndarray:
    """Return evenly spaced rows of each target bin. Trees compare a rare class with as many other
    rows, so each bin gets at least half of an equal share."""
    per_tree = get_rows_per_tree(n_rows, n_columns)
    size = np.clip(_SAMPLE_CELLS // n_columns, per_tree, _TREES_PER_SAMPLE * per_tree) // len(
        targets
    )
    chunks = []
    for bins in (target.trees.bins for target in targets):
        sizes = np.diff(bins.bounds)
        shares = np.maximum(sizes / sizes.sum(), 0.5 / len(sizes))
        quotas = np.minimum(sizes, np.ceil(size * shares)).astype(np.intp)
        for start, length, quota in zip(bins.bounds[:-1], sizes, quotas, strict=True):
            chunks.append(bins.rows[start + np.arange(quota) * length // max(quota, 1)])
    return np.unique(np.concatenate(chunks))


def _find_nearest_sampled_rows(permutation: Permutation, sampled_rows: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the next sampled row in the order of `permutation`."""
    order = permutation.order
    positions = np.flatnonzero(np.isin(order, sampled_rows, kind="table"))
    run_lengths = np.diff(np.append(positions[:-1], len(order) - 1), prepend=-1)
    nearest_sampled_rows = np.empty(len(order), np.int32)
    nearest_sampled_rows[order] = np.repeat(
        np.searchsorted(sampled_rows, order[positions]), run_lengths
    )
    return nearest_sampled_rows


# The functions below run where the partition is.


def _bin_partition(
    identifiers: np.ndarray,
    edges: np.ndarray,
    incomplete: np.ndarray,
    multilevel: list[int],
    n_threads: int,
    sampled_rows: np.ndarray,
    storage: Storage,
) -> _Partition:
    table = wrap_storage(storage).mask_columns(identifiers)
    levels = np.array(table.read(columns=np.array(multilevel, np.intp)).T, np.int32, order="C")
    codes = bin_columns(table, edges.__getitem__, n_threads)[0]
    codes = append_missing_indicators(codes, table, incomplete)
    summary = codes.min(axis=1).ravel(), codes.max(axis=1).ravel(), codes[:, sampled_rows]
    return _Partition(pack_codes(codes), levels, summary)


def _count_partition(
    cuts: np.ndarray,
    target: TargetBins,
    level_indices: list[int],
    rows: np.ndarray | int,
    sizes: np.ndarray,
    partition: _Partition,
) -> tuple[np.ndarray, list[LevelCounts]]:
    """`rows` fill the target bins of those `sizes` in turn. An integer seeds a random order."""
    identity = np.arange(partition.packed.shape[1], dtype=np.int32)
    if isinstance(rows, int):
        rows = np.random.default_rng(rows).permutation(len(identity))[: sizes.sum()]
    target = target._replace(rows=rows.astype(np.int32), bounds=np.append(0, np.cumsum(sizes)))
    histograms = allocate_histograms(len(cuts), target)
    for block, block_cuts in enumerate(cuts):
        packed_block = get_packed_block(partition.packed, block, block_cuts)
        accumulate_blocks(*packed_block, identity, target, histograms[block : block + 1])
    return histograms, [count_levels(partition.levels[i], target) for i in level_indices]


def _map_partition(
    function: Any, features: np.ndarray, rows: Any, partition: _Partition
) -> np.ndarray:
    codes = [unpack_feature(partition.packed, j, rows) for j in features.tolist()]
    return function(np.array(codes).T)
