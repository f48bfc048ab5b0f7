"""The rounds so far, and the decisions of the last test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._importance.scores import Purpose, RoundSpec, Scores

REJECTED, TENTATIVE, CONFIRMED = -1, 0, 1


@dataclass(frozen=True)
class Criteria:
    """The settings that the tests and the stopping rule work with."""

    alpha: float
    perc: float = 100
    two_step: bool = True  # Benjamini-Hochberg over hypotheses, and Bonferroni over rounds
    max_iter: int = 300
    min_iter: int = 1
    # These three are as in `Scorer`.
    purposes: frozenset[Purpose] = frozenset()
    seconds_per_round: float = np.inf
    depends_on_active_set: bool = False


class Significance(NamedTuple):
    pvalues: np.ndarray
    qvalues: np.ndarray
    log_errors: np.ndarray  # the Monte Carlo standard error of the log of a q-value near alpha
    design_effect: float = 1  # by which correlations between shadows inflate the variance of that


@dataclass(frozen=True)
class History:
    """Arrays have an entry for each hypothesis, and tuples one for each round."""

    features: np.ndarray  # the input column, or the group, that each hypothesis is about
    null_strata: np.ndarray
    hits: np.ndarray
    hit_decisions: np.ndarray  # of the binomial tests alone, which are final
    decisions: np.ndarray
    decided_in: np.ndarray  # the round of the decision; 0 while it is tentative
    significance: Significance
    eliminates: bool = True  # whether a rejection by hits removes a column from later rounds
    real_scores: tuple[np.ndarray, ...] = ()  # NaN once a column is eliminated
    thresholds: tuple[np.ndarray, ...] = ()  # the score to beat, for each null stratum
    full_rounds: tuple[int, ...] = ()  # the indices of the rounds that scored all shadows
    shadow_scores: tuple[np.ndarray, ...] = ()  # of those rounds
    decorrelated_scores: tuple[np.ndarray, ...] = ()  # of `Purpose.NULL`, which adds no round

    @classmethod
    def create(
        cls, features: np.ndarray, null_strata: np.ndarray, eliminates: bool = True
    ) -> History:
        zeros, ones = np.zeros(len(null_strata), dtype=np.intp), np.ones(len(null_strata))
        tentative = np.full(len(null_strata), TENTATIVE, dtype=np.int8)
        significance = Significance(ones, ones, 0 * ones)
        return cls(
            features, null_strata, zeros, tentative, tentative, zeros, significance, eliminates
        )

    @property
    def n_rounds(self) -> int:
        return len(self.real_scores)

    @property
    def n_hypotheses(self) -> int:
        return len(self.null_strata)

    @cached_property
    def n_null_strata(self) -> int:
        return int(self.null_strata.max()) + 1

    @property
    def null_scores(self) -> tuple[np.ndarray, ...]:
        """The draws from the null distribution. The two kinds are not mixed: correlated shadows
        score high together in a rare round, which would dominate the variance."""
        return max(self.decorrelated_scores, self.shadow_scores, key=len)

    @property
    def active(self) -> np.ndarray:
        return np.flatnonzero((self.hit_decisions != REJECTED) | (not self.eliminates))

    @cached_property
    def feature_decisions(self) -> np.ndarray:
        """For each input feature, the best decision among its hypotheses."""
        best = np.full(self.features.max() + 1, REJECTED)
        for decision in (TENTATIVE, CONFIRMED):
            best[self.features[self.decisions == decision]] = decision
        return best

    @property
    def undecided_mask(self) -> np.ndarray:
        """The hypotheses that their hits have not rejected, and whose feature is tentative."""
        is_tentative = self.feature_decisions[self.features] == TENTATIVE
        return is_tentative & (self.hit_decisions != REJECTED)


def add_rounds(
    history: History, round_spec: RoundSpec, rounds: Sequence[Scores], perc: float = 100
) -> History:
    """Record `rounds` that differ from `round_spec` only in their seeds, and count their hits.

    A hit is a score above the `perc` percentile of the shadows in its null stratum.
    """
    shadows = np.array([scores.shadow for scores in rounds])
    if round_spec.purpose is Purpose.NULL:
        return replace(history, decorrelated_scores=(*history.decorrelated_scores, *shadows))
    shadow_strata = history.null_strata[round_spec.shadowed]
    thresholds = np.full((len(rounds), history.n_null_strata), np.nan)
    for stratum in range(history.n_null_strata):
        subset = shadows[:, shadow_strata == stratum] if history.n_null_strata > 1 else shadows
        if subset.size:
            is_maximum = perc == 100  # which is much faster
            thresholds[:, stratum] = (
                subset.max(axis=1) if is_maximum else np.percentile(subset, perc, axis=1)
            )
    active, hits = round_spec.active, history.hits.copy()
    real = np.full((len(rounds), history.n_hypotheses), np.nan)
    real[:, active] = active_scores = np.array([scores.real for scores in rounds])
    hits[active] += (active_scores > thresholds[:, history.null_strata[active]]).sum(axis=0)
    if round_spec.purpose is not Purpose.HITS:
        indices = range(history.n_rounds, history.n_rounds + len(rounds))
        history = replace(
            history,
            full_rounds=(*history.full_rounds, *indices),
            shadow_scores=(*history.shadow_scores, *shadows),
        )
    return replace(
        history,
        hits=hits,
        real_scores=(*history.real_scores, *real),
        thresholds=(*history.thresholds, *thresholds),
    )
