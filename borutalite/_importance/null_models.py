"""Score the hypotheses of several null models, each with its own column scorer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._dependence.null_model import NullModel
from .scores import ColumnScorer, RoundSpec, Scores


@dataclass(frozen=True)
class NullModelScorer:
    """Scores the tested columns of one null model. Its other columns take part as context."""

    score_columns: ColumnScorer
    tested: np.ndarray
    n_columns: int

    def __call__(self, round_spec: RoundSpec) -> Scores:
        """`round_spec` indexes `tested`."""
        if len(self.tested) == self.n_columns and len(round_spec.active):
            return self.score_columns(round_spec)
        context = np.setdiff1d(np.arange(self.n_columns), self.tested)
        active, shadowed = self.tested[round_spec.active], self.tested[round_spec.shadowed]
        # The p-values need shadows from every round, and a scorer needs some real column.
        real = np.union1d(active if len(active) else self.tested[:1], context)
        shadows = np.append(shadowed, context)
        order = np.argsort(shadows, kind="stable")
        scores = self.score_columns(round_spec._replace(active=real, shadowed=shadows[order]))
        shadow_indices = np.argsort(order)[: len(shadowed)]
        return Scores(scores.real[np.searchsorted(real, active)], scores.shadow[shadow_indices])


@dataclass(frozen=True)
class CombinedScorer:
    """Scores hypotheses, which are numbered through the null models in turn."""

    scorers: Sequence[NullModelScorer]

    def __call__(self, round_spec: RoundSpec) -> Scores:
        if len(self.scorers) == 1:
            return self.scorers[0](round_spec)
        real, shadow = np.zeros(len(round_spec.active)), np.zeros(len(round_spec.shadowed))
        offset = 0
        for scorer in self.scorers:
            active, shadowed = round_spec.active - offset, round_spec.shadowed - offset
            is_active, is_shadowed = (
                (i >= 0) & (i < len(scorer.tested)) for i in (active, shadowed)
            )
            if is_shadowed.any():
                subset = round_spec._replace(
                    active=active[is_active], shadowed=shadowed[is_shadowed]
                )
                real[is_active], shadow[is_shadowed] = scorer(subset)
            offset += len(scorer.tested)
        return Scores(real, shadow)


def combine_scorers(
    null_models: Sequence[NullModel], scorers: Sequence[ColumnScorer], by_column_type: bool
) -> tuple[CombinedScorer, np.ndarray]:
    """Return one scorer, and the null stratum of each hypothesis, numbered from 0.

    Hypotheses share a stratum if they share a null model and its stratum, and with `by_column_type`
    the scorer's.
    """
    wrapped, strata, n_strata = [], [], 0
    for null_model, scorer in zip(null_models, scorers, strict=True):
        wrapped.append(NullModelScorer(scorer, null_model.tested, len(null_model.columns)))
        types = scorer.get_null_strata()[null_model.tested] if by_column_type else 0
        strata.append(
            n_strata + types * (null_model.null_strata.max() + 1) + null_model.null_strata
        )
        n_strata = strata[-1].max() + 1
    return CombinedScorer(wrapped), np.unique(np.concatenate(strata), return_inverse=True)[1]
