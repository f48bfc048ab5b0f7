"""What a round requests from an importance scorer, and what it gets."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np


class Purpose(Enum):
    """What a round's scores are used for."""

    FULL = auto()  # the test statistics, hits, and the null distribution
    HITS_AND_NULL = auto()  # not the test statistics, so the scores may be less precise
    HITS = auto()  # only hits, so only the best shadow of each null stratum matters
    NULL = auto()  # only the null distribution, so shadows need not keep their correlations


class RoundSpec(NamedTuple):
    """Its indices are of hypotheses, or within one null model of columns."""

    active: np.ndarray
    shadowed: np.ndarray  # an index may occur more than once
    seed: np.random.SeedSequence
    purpose: Purpose = Purpose.FULL


class Scores(NamedTuple):
    real: np.ndarray  # one for each active index
    shadow: np.ndarray  # one for each shadowed index


# A pure function: the result depends on its argument alone, wherever it is computed.
type ScoreRound = Callable[[RoundSpec], Scores]


class ColumnScorer(Protocol):
    """Scores the columns of one null model."""

    def __call__(self, round_spec: RoundSpec) -> Scores: ...

    def get_null_strata(self) -> np.ndarray:
        """Return a code for each column. Those whose null scores differ get different codes."""


class Effects(NamedTuple):
    sizes: np.ndarray  # from 0 to 1; for a linear effect, the absolute correlation
    directions: np.ndarray  # 1 if the target increases with the column, -1 if it decreases, else 0
    partners: np.ndarray  # the column that it interacts with, or -1


class HeldOutScores(NamedTuple):
    losses: np.ndarray  # each held-out row's squared error
    importances: np.ndarray  # of each column, on the scale of a variance


class SubsetEvaluator(Protocol):
    """A predictive model that measures how well a subset of the columns predicts."""

    def bind_columns(
        self, columns: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], HeldOutScores]:
        """Return a thread-safe function of the training rows and the held-out rows."""

    def compute_baseline_losses(self, train: np.ndarray, held: np.ndarray, /) -> np.ndarray:
        """Return the held-out losses of a model without any column."""
