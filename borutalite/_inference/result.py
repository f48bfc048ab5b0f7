"""Everything that is kept of a fit."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from .._data.containers import get_column_names
from .._dependence.null_model import TestDesign
from .._dependence.structure import Structure
from .._importance.scores import Effects
from .baseline import explain_dispute
from .curves import MAX_CURVES, Curve, compute_effect_curves
from .history import CONFIRMED, REJECTED, History
from .rules import Rule

_DECISION_NAMES = np.array(["rejected", "tentative", "confirmed"])


@dataclass(frozen=True, eq=False)
class Path:
    """The candidate columns in the order of what each adds, and the scores of their prefixes."""

    order: np.ndarray
    n_sufficient: int  # the shortest prefix that predicts as well as any
    sizes: np.ndarray  # ascending prefix lengths; empty if held-out rows were uninformative
    scores: np.ndarray
    errors: np.ndarray
    stand_in_for: np.ndarray  # for each input column, a selected one that is similar, or -1

    @classmethod
    def create_unscored(cls, order: np.ndarray, size: int, n_columns: int) -> Path:
        return cls(order, size, np.arange(0), np.zeros(0), np.zeros(0), np.full(n_columns, -1))


@dataclass(frozen=True, eq=False)
class Result:
    """Plain data only, because a pickled selector holds it: see `_serialization`.

    Arrays have one entry for each input column, unless noted.
    """

    labels: list[Hashable] | None
    excluded_labels: list[Hashable]  # further columns of X, such as the target's
    structure: Structure
    notes: np.ndarray
    task: str
    identifiers: np.ndarray
    shuffle: str
    shuffle_reason: str
    stop_reason: str
    decision: np.ndarray
    weak: np.ndarray
    decided_in: np.ndarray  # 0 while tentative
    hits: np.ndarray
    pvalues: np.ndarray
    qvalues: np.ndarray
    scores: np.ndarray  # (rounds, columns); NaN once a column is eliminated
    null_strata: np.ndarray
    thresholds: np.ndarray  # (rounds, null strata) scores to beat
    shadow_means: np.ndarray  # of each full round
    order: np.ndarray  # the columns, best first
    group_codes: np.ndarray  # the columns of a feature group share one
    effects: np.ndarray  # these three are `Effects`, under the null model that gave the decision
    directions: np.ndarray
    partners: np.ndarray
    curves: list[Curve]
    path: Path | None = None

    @property
    def n_columns(self) -> int:
        return len(self.decision)

    @property
    def n_rounds(self) -> int:
        return len(self.scores)

    @property
    def names(self) -> list[Hashable]:
        return get_column_names(self.labels, self.n_columns)

    @property
    def confirmed(self) -> np.ndarray:
        return self.decision == "confirmed"

    @property
    def max_shadow_scores(self) -> np.ndarray:
        return np.nanmax(self.thresholds, axis=1)

    @property
    def ranking(self) -> np.ndarray:
        """BorutaPy's ranks: confirmed columns tie, then weak ones, and the rest follow in order."""
        ranking = 1 + _assign_tiers(self.confirmed, self.weak)
        rest = self.order[ranking[self.order] == 3]
        ranking[rest] = 2 + self.weak.any() + np.arange(len(rest))
        return ranking


def make_result(
    design: TestDesign,
    history: History,
    rule: Rule,
    stop_reason: str,
    effects: list[Effects],
    baseline: np.ndarray | None = None,
) -> Result:
    """Each column takes the outcome of its best hypothesis. `effects` are by null model.

    `baseline` holds each column's decision without what was detected.
    """
    dataset, is_weak = design.dataset, rule.find_weak(history)
    best = design.find_best_hypotheses(history.decisions + is_weak / 2)
    decision = _DECISION_NAMES[history.decisions[best] - REJECTED]
    is_disputed = (decision != "confirmed") & (baseline is not None and baseline != REJECTED)
    is_disputed &= (decision == "rejected") | (baseline == CONFIRMED)
    is_open = is_disputed | design.is_untestable
    decision[is_open], is_weak = "tentative", is_weak[best] | is_open
    null_strata = history.null_strata[best]
    scores, thresholds = np.empty((history.n_rounds, len(best))), np.array(history.thresholds)
    for round_scores, row in zip(history.real_scores, scores, strict=True):
        round_scores.take(best, out=row, mode="clip")

    # Scores are comparable only relative to the threshold of their own null stratum.
    mean_thresholds = np.nanmean(thresholds, axis=0)
    strengths = (
        compute_mean_scores(scores) / np.where(mean_thresholds > 0, mean_thresholds, 1)[null_strata]
    )
    order = np.lexsort(
        (dataset.group_codes, -strengths, _assign_tiers(decision == "confirmed", is_weak))
    )

    notes = np.where(design.notes == "", design.hypothesis_notes[best], design.notes)
    notes[is_disputed & (design.notes == "")] = explain_dispute(design)
    if groups := dataset.feature_groups:
        notes = np.where(groups.notes == "", notes, groups.notes)
    sizes, directions, partners = _select_effects(design, effects, best)
    partners[decision == "rejected"] = -1
    plotted = order[: np.clip(np.count_nonzero(decision != "rejected"), 1, MAX_CURVES)]
    plotted = plotted[design.notes[plotted] != "identifier"]  # its curve would list its values
    return Result(
        labels=dataset.table.labels,
        excluded_labels=list(dataset.excluded_labels),
        structure=design.structure,
        notes=notes,
        task=dataset.outputs[0].task,
        identifiers=dataset.table.identifiers,
        shuffle=design.shuffle,
        shuffle_reason=design.reason,
        stop_reason=stop_reason,
        decision=decision,
        weak=is_weak,
        decided_in=history.decided_in[best] * ~is_open,
        hits=history.hits[best],
        pvalues=history.significance.pvalues[best],
        qvalues=history.significance.qvalues[best],
        scores=scores,
        null_strata=null_strata,
        thresholds=thresholds,
        shadow_means=np.array([shadows.mean() for shadows in history.shadow_scores]),
        order=order,
        group_codes=dataset.group_codes,
        effects=sizes,
        directions=directions,
        partners=partners,
        curves=compute_effect_curves(design.deduplicated, plotted, partners),
    )


def _select_effects(design: TestDesign, effects: list[Effects], best: np.ndarray) -> Effects:
    """Return each column's effects under the null model of its `best` hypothesis."""
    tested_effects = [
        (
            sizes[model.tested],
            directions[model.tested],
            np.append(model.columns, -1)[partners[model.tested]],
        )
        for model, (sizes, directions, partners) in zip(design.null_models, effects, strict=True)
    ]
    columns = design.tested_columns
    order = np.lexsort((design.hypothesis_indices != best[columns], columns))
    first = order[np.diff(columns[order], prepend=-1) > 0]
    return Effects(*(np.concatenate(field)[first] for field in zip(*tested_effects, strict=True)))


def compute_mean_scores(scores: np.ndarray) -> np.ndarray:
    """Return each column's mean over the rounds in which it was active."""
    totals, counts = np.zeros((2, scores.shape[1]))
    # No column returns, so the rounds between two eliminations are a block without NaN.
    n_active = np.count_nonzero(scores == scores, axis=1)
    for block in np.split(scores, np.flatnonzero(np.diff(n_active)) + 1):
        active = np.flatnonzero(block[0] == block[0])
        totals[active] += block.take(active, axis=1).sum(axis=0)
        counts[active] += len(block)
    return totals / counts


def _assign_tiers(is_confirmed: np.ndarray, is_weak: np.ndarray) -> np.ndarray:
    return np.where(is_confirmed, 0, np.where(is_weak, 1, 2))
