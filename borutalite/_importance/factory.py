"""Build the importance scorer of a test design: the built-in forest, or an estimator."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._dependence.null_model import TestDesign
from .estimator.isolation import isolate_estimator
from .estimator.replication import replicate_rows
from .estimator.scorer import EstimatorScorer
from .estimator.settings import EstimatorSettings
from .feature_groups import GroupScorer, stratify_groups
from .forest.blocks import BLOCK_WIDTH
from .forest.scorer import ForestScorer
from .null_models import combine_scorers
from .scores import Effects, Purpose, ScoreRound

_CELLS_PER_SECOND = 100_000_000  # about what the forest scores, to within a factor of a few
_OVERHEAD_CELLS = 75_000  # and what it scores in the time that any round spends in the interpreter
_MIN_THREADED_CELLS = 150_000  # on fewer, one thread was measured to be faster than two


@dataclass(frozen=True)
class Scorer:
    """Scores hypotheses, and tells the loop how to run its rounds."""

    score_round: ScoreRound
    features: np.ndarray  # the input column, or the group, of each hypothesis
    null_strata: np.ndarray  # numbered from 0; a hypothesis competes with its stratum's shadows
    get_effects: Callable[[], list[Effects]] = list  # of the columns of each null model
    purposes: frozenset[Purpose] = frozenset()  # that it serves better than by a full round
    # A fixed estimate, never a measurement, so that results do not depend on the machine.
    seconds_per_round: float = np.inf
    depends_on_active_set: bool = False  # whether scores change as other columns are eliminated
    isolate: Callable[[], AbstractContextManager[None]] = nullcontext  # to enter while rounds run
    needs_threads: bool = False  # its rounds cannot be sent to other processes
    gains_from_threads: bool = True


def make_scorer(design: TestDesign, settings: EstimatorSettings, n_threads: int = 1) -> Scorer:
    """Return the built-in forest, unless `settings` name an estimator or an importance."""
    has_groups = design.dataset.feature_groups is not None
    # The shadows of a group must keep its correlations.
    settings = replace(settings, is_classic=False) if has_groups else settings
    if settings.model is None and settings.importance == "auto":
        scorer = _make_forest_scorer(design, settings, n_threads)
    else:
        scorer = _make_estimator_scorer(design, settings)
    if not has_groups:
        return scorer
    return replace(
        scorer,
        score_round=GroupScorer(scorer.score_round, design.hypothesis_indices),
        null_strata=stratify_groups(scorer.null_strata, design.hypothesis_indices),
        purposes=frozenset(),
    )


def _make_forest_scorer(design: TestDesign, settings: EstimatorSettings, n_threads: int) -> Scorer:
    table = design.dataset.table
    n_trees = None if isinstance(settings.n_trees, str) else settings.n_trees
    forests = [
        ForestScorer(null_model, n_trees, settings.is_classic, n_threads)
        for null_model in design.null_models
    ]
    score_round, null_strata = combine_scorers(design.null_models, forests, not settings.is_classic)
    return Scorer(
        score_round,
        design.hypothesis_features,
        null_strata,
        get_effects=lambda: [forest.effects for forest in forests],
        purposes=frozenset.intersection(*(forest.purposes for forest in forests)),
        seconds_per_round=(table.n_rows * table.n_columns + _OVERHEAD_CELLS) / _CELLS_PER_SECOND,
        needs_threads=any(forest.needs_threads for forest in forests),
        gains_from_threads=table.n_rows * max(table.n_columns, BLOCK_WIDTH) >= _MIN_THREADED_CELLS,
    )


def _make_estimator_scorer(design: TestDesign, settings: EstimatorSettings) -> Scorer:
    table = design.dataset.table
    # A permutation for each column touches every cell.
    is_independent = settings.is_classic and len(table.list_dense_columns()) == table.n_columns
    scorers = [
        EstimatorScorer(replicate_rows(null_model, table.n_rows), table, settings, is_independent)
        for null_model in design.null_models
    ]
    score_round, null_strata = combine_scorers(design.null_models, scorers, not settings.is_classic)
    return Scorer(
        score_round,
        design.hypothesis_features,
        null_strata,
        get_effects=partial(_compute_effects, design),
        depends_on_active_set=True,
        isolate=partial(isolate_estimator, settings.single_threaded),
    )


def _compute_effects(design: TestDesign) -> list[Effects]:
    """Effects describe the table, and so are the same for any scorer."""
    return [ForestScorer(null_model).effects for null_model in design.null_models]
