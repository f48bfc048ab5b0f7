"""What the forest needs of a binned table.

The marginal tests use `compute_histograms`, which counts all rows. Trees and the interaction search
use `sample_dense`, which holds the rows of `sample`. For a table in memory that sample is all rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...._data.table import Table
from ...._dependence.permutation import Permutation
from ..blocks import Blocks, FeatureInfo
from ..histograms import Histograms, choose_cuts
from ..target_bins import TargetBins
from ..targets import Target

_MAX_TREE_FEATURES = 2**16  # among more, a feature that shows only in a tree could not stand out


class RowPairing(NamedTuple):
    """Which row of the table each row of the target is paired with."""

    all_rows: Any  # for `compute_histograms`; its form is up to the storage
    sample_rows: np.ndarray  # int32, within the sample


@dataclass(frozen=True)
class BinnedTable(ABC):
    """Feature j is column j. Later features indicate the missing values of a column."""

    info: FeatureInfo
    sample: Table  # the unbinned values of the sampled rows
    draw_permutation: Permutation  # of all rows, under the null hypothesis
    levels: dict[int, Any]  # for each categorical feature of three or more levels

    can_permute_columns = False  # whether `permute_columns` is implemented
    needs_threads = False  # whether its methods submit jobs, and so must run in this process

    @abstractmethod
    def compute_histograms(
        self, pairing: RowPairing, target: TargetBins, categorical_features: list[int]
    ) -> Histograms:
        """Count all rows, for all features, and by level for those `categorical_features`."""

    @abstractmethod
    def sample_dense(self, features: np.ndarray) -> tuple[Blocks, np.ndarray]:
        """Return blocks that hold the `features` in the sampled rows, and their indices there."""

    @cached_property
    def cuts(self) -> np.ndarray:
        return choose_cuts(self.info)

    @property
    def max_tree_features(self) -> int:
        """The most features that each round may pass to `sample_dense`."""
        return _MAX_TREE_FEATURES

    @cached_property
    def identity(self) -> RowPairing:
        """The pairing of the real features."""
        rows = np.arange(self.sample.n_rows, dtype=np.int32)
        return RowPairing(rows, rows)

    def draw_pairing(self, rng: np.random.Generator) -> RowPairing:
        """Return the pairing of one round's shadows."""
        permutation = self.draw_permutation(rng).astype(np.int32)
        return RowPairing(permutation, permutation)

    def prepare_target(self, target: Target) -> Target:
        """Return the form of `target` that rounds use, whose `trees` index the sampled rows."""
        return target

    def select(self, features: np.ndarray) -> tuple[BinnedTable, np.ndarray]:
        """Return a table that is no slower for those `features`, and their indices in it."""
        return self, features

    def permute_columns(
        self, features: np.ndarray, slots: np.ndarray, rng: np.random.Generator
    ) -> BinnedTable:
        """Return a copy of the `features`, with a permutation for each of their `slots`."""
        raise NotImplementedError

    def map_codes(
        self, function: Callable[[np.ndarray], np.ndarray], features: np.ndarray, rows: Any = None
    ) -> np.ndarray:
        """Apply a row-wise `function` to the (rows, features) codes of at most one block's worth of
        `features`. `rows` are ascending rows of the whole table, or None for all."""
        blocks, indices = self.sample_dense(features)
        rows = slice(None) if rows is None else rows
        return function(np.array([blocks.get_codes(j)[rows] for j in indices.tolist()]).T)
