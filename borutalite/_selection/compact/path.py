"""The entry point of compact selection, which computes the `Path` of a `Result`."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._dependence.null_model import TestDesign
from ..._importance.estimator.evaluator import EstimatorEvaluator, can_predict
from ..._importance.estimator.settings import EstimatorSettings
from ..._importance.scores import SubsetEvaluator
from ..._inference.loop import RunOptions
from ..._inference.result import Path, Result
from ..support import SelectionParameters, compute_support
from .booster import BoosterEvaluator
from .cross_validation import CrossValidator
from .elimination import BackwardElimination, EliminationResult
from .folds import make_folds
from .redundancy import (
    NEAR_DUPLICATE_R_SQUARED,
    compute_rank_r_squared,
    compute_unique_variance,
    find_duplicate_columns,
    find_proxies,
)
from .subsampling import subsample_rows

_MAX_CANDIDATES = 2000  # a compact subset is unlikely to need a column of lower rank
_MAX_BORDERLINE_QVALUE = 0.5  # up to this q-value, most columns are still true discoveries
_SEED_INDEX = 2**31  # beyond the index of any round, so the random stream is independent


def add_elimination_path(
    result: Result,
    design: TestDesign,
    settings: EstimatorSettings,
    selection: SelectionParameters,
    options: RunOptions,
) -> Result:
    """Return `result` with a path. Its `stop_reason` is "max_time" if the search timed out."""
    relevant_mask = compute_support(
        result, replace(selection, compact=False, max_features=None, min_features=0)
    )
    candidates = _list_candidates(result, selection, relevant_mask)
    if not len(candidates):
        return replace(result, path=Path.create_unscored(candidates, 0, result.n_columns))

    seed = options.derive_seed(_SEED_INDEX)
    rng = np.random.default_rng(seed)
    dataset = subsample_rows(design.deduplicated, rng)
    candidate_table = dataset.table.select_columns(candidates)
    candidate_r_squared = compute_rank_r_squared(replace(dataset, table=candidate_table))

    # A duplicate adds no information, but could raise a score by weakening a penalty.
    is_ungrouped = np.bincount(result.group_codes)[result.group_codes[candidates]] == 1
    is_duplicate = find_duplicate_columns(candidate_table, candidate_r_squared)
    distinct = np.flatnonzero(~(is_duplicate & is_ungrouped & ~selection.keep[candidates]))
    columns, r_squared = candidates[distinct], candidate_r_squared[np.ix_(distinct, distinct)]
    search_dataset = replace(dataset, table=candidate_table.select_columns(distinct))

    evaluator: SubsetEvaluator = (
        EstimatorEvaluator(dataset, columns, settings, seed)
        if can_predict(settings)
        else BoosterEvaluator(search_dataset)
    )
    folds = make_folds(search_dataset, rng)
    search = BackwardElimination(
        validator=CrossValidator(search_dataset, evaluator, folds, options.n_workers),
        group_codes=_merge_partner_groups(result)[columns],
        r_squared=r_squared,
        max_features=selection.max_features,
        deadline=options.deadline,
    )
    n_relevant = int(relevant_mask[columns].sum())
    elimination = search.search_subsets(selection.keep[columns], n_relevant)
    if elimination and any(subset.score > subset.standard_error for subset in elimination.subsets):
        path = _build_scored_path(elimination, columns, result.n_columns)
    else:
        path = _build_unscored_path(columns[:n_relevant], r_squared, result.n_columns)

    support = compute_support(replace(result, path=path), selection)
    path = replace(path, stand_in_for=find_proxies(candidate_r_squared, candidates, support))
    stop_reason = "max_time" if search.timed_out else result.stop_reason
    return replace(result, path=path, stop_reason=stop_reason)


def _list_candidates(
    result: Result, selection: SelectionParameters, relevant_mask: np.ndarray
) -> np.ndarray:
    """Return the kept, then the relevant, then the borderline columns, each in rank order."""
    allows_borderline = selection.compact and result.confirmed.any()
    is_borderline = (result.qvalues <= _MAX_BORDERLINE_QVALUE) & allows_borderline & ~relevant_mask
    tiers = [selection.keep, relevant_mask & ~selection.keep, is_borderline & ~selection.keep]
    ranked = np.concatenate([result.order[tier[result.order]] for tier in tiers])
    top_groups = result.group_codes[ranked[:_MAX_CANDIDATES]]
    is_candidate = selection.keep | np.isin(result.group_codes, top_groups)
    return ranked[is_candidate[ranked]]


def _merge_partner_groups(result: Result) -> np.ndarray:
    """Return each column's group code, after merging the groups of confirmed partners."""
    group_codes, partners = result.group_codes, result.partners
    paired = np.flatnonzero((partners >= 0) & result.confirmed & result.confirmed[partners])
    # A partner with a marginal effect is separable.
    paired = paired[partners[partners[paired]] >= 0]
    edges = group_codes[paired], group_codes[partners[paired]]
    graph = sparse.coo_array((np.ones(len(paired)), edges), (result.n_columns, result.n_columns))
    return connected_components(graph, directed=False)[1][group_codes]


def _build_scored_path(elimination: EliminationResult, columns: np.ndarray, n_columns: int) -> Path:
    """Return the reverse order of elimination. `columns` maps its indices to input columns."""
    subsets = elimination.subsets
    order = list(dict.fromkeys(np.concatenate([subset.columns for subset in subsets])))
    return Path(
        order=columns[order],
        n_sufficient=len(elimination.sufficient.columns),
        sizes=np.array([len(subset.columns) for subset in subsets]),
        scores=np.array([subset.score for subset in subsets]),
        errors=np.array([subset.standard_error for subset in subsets]),
        stand_in_for=np.full(n_columns, -1),
    )


def _build_unscored_path(relevant: np.ndarray, r_squared: np.ndarray, n_columns: int) -> Path:
    """Return a path that drops only near duplicates, for when no subset beats the baseline.

    The leading rows and columns of `r_squared` belong to the `relevant` columns.
    """
    size = len(relevant)
    unique_variance = compute_unique_variance(-np.arange(size), r_squared[:size, :size])
    is_near_duplicate = unique_variance < 1 - NEAR_DUPLICATE_R_SQUARED
    order = relevant[np.argsort(is_near_duplicate, kind="stable")]
    return Path.create_unscored(order, int(np.sum(~is_near_duplicate)), n_columns)
