"""The real or the shadow features of a round."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .bayes_factors import to_score
from .blocks import BLOCK_WIDTH, Blocks
from .categorical_test import score_levels
from .marginal_tests import FEATURE_SUMMARY, score_histograms
from .storage.base import BinnedTable, RowPairing
from .target_bins import TargetBins


@dataclass(frozen=True)
class FeatureSet:
    """The non-constant features of some columns. Its arrays have an entry for each feature."""

    columns: np.ndarray  # a column may occur more than once
    table: BinnedTable  # holds the features, and perhaps others
    indices: np.ndarray  # in `table`
    original_indices: np.ndarray  # in the whole binned table
    slots: np.ndarray  # the index of the feature's column in `columns`

    @classmethod
    def create(cls, table: BinnedTable, columns: np.ndarray) -> FeatureSet:
        n_columns, info = table.sample.n_columns, table.info
        indicators = np.full(n_columns, -1)
        indicators[info.columns[n_columns:]] = np.arange(n_columns, len(info.columns))
        incomplete = np.flatnonzero(indicators[columns] >= 0)
        features = np.concatenate([columns, indicators[columns[incomplete]]])
        slots = np.concatenate([np.arange(len(columns)), incomplete])
        varies = info.max_codes[features] > info.min_codes[features]
        return cls(columns, *table.select(features[varies]), features[varies], slots[varies])

    def permute_columns(self, rng: np.random.Generator) -> FeatureSet:
        """Return a copy in which each column has a permutation of its own."""
        table = self.table.permute_columns(self.indices, self.slots, rng)
        return replace(self, table=table, indices=np.arange(len(self.indices)))

    def sample_dense(self, subset: np.ndarray | slice) -> tuple[Blocks, np.ndarray]:
        """Return what `BinnedTable.sample_dense` does for a `subset`. A slice is all features."""
        if isinstance(subset, slice):
            return self._dense_sample
        return self.table.sample_dense(self.indices[subset])

    def run_marginal_tests(
        self, pairing: RowPairing, target: TargetBins, summarize: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's Bayes factor, and with `summarize` its FEATURE_SUMMARY."""
        n_padded, categorical = self.table.info.n_padded, self._categorical_indices
        bayes_factors, summaries = (
            np.zeros(n_padded),
            np.zeros(n_padded * summarize, FEATURE_SUMMARY),
        )
        target, chunks, level_counts = self.table.compute_histograms(pairing, target, categorical)
        offset = 0
        for histograms in chunks:
            score_histograms(histograms, target, bayes_factors[offset:], summaries[offset:])
            offset += len(histograms) * BLOCK_WIDTH
        for j, counts in zip(categorical, level_counts, strict=True):
            bayes_factor, explained = score_levels(counts, target)
            bayes_factors[j] += bayes_factor
            if summarize:
                summaries[j]["explained"], summaries[j]["correlation"] = explained, 0
        return bayes_factors.take(self.indices), summaries[self.indices] if summarize else summaries

    def compute_column_scores(self, bayes_factors: np.ndarray) -> np.ndarray:
        """Return a score for each of `columns`, from the Bayes factors of its features."""
        return to_score(np.bincount(self.slots, bayes_factors, len(self.columns)))

    @cached_property
    def _dense_sample(self) -> tuple[Blocks, np.ndarray]:
        return self.table.sample_dense(self.indices)

    @cached_property
    def _categorical_indices(self) -> list[int]:
        return np.intersect1d(self.indices, list(self.table.levels)).astype(np.intp).tolist()
