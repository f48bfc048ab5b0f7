"""Backward elimination: drop the least important columns in steps, and score each subset."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._clock import get_time
from .cross_validation import CrossValidator, SubsetScore
from .redundancy import PROXY_R_SQUARED, compute_unique_variance

# The schedule of subset sizes has three ranges.
_MAX_SINGLE_STEP_SIZE = 10  # up to this size every column matters, so a step drops one
_SHRINK_FACTOR = 0.75  # above it; columns that share their importance then seldom drop together
_MIN_COARSE_SIZE = 64  # beyond it, most columns are redundant or irrelevant, and need no fine order
_COARSE_SHRINK_DIVISOR = 4  # so a step there keeps a quarter

# On the scale of sqrt(score), which is about the correlation of prediction and target. Another
# seed or estimator changes it by as much.
_CORRELATION_TOLERANCE = 0.007
_CRITICAL_Z = 2  # standard errors in a significant difference of scores


class EliminationResult(NamedTuple):
    subsets: list[SubsetScore]  # by ascending size, each with its columns by descending importance
    sufficient: SubsetScore  # the smallest that scores about as well as the best


@dataclass
class BackwardElimination:
    """One elimination over columns 0, 1, ..., which ends early at the `deadline`."""

    validator: CrossValidator
    group_codes: np.ndarray  # columns with the same code are dropped together
    r_squared: np.ndarray  # (columns, columns) squared rank correlations
    max_features: int | None  # the schedule includes a subset of this size
    deadline: float
    timed_out: bool = False
    _last_duration: float = 0

    def search_subsets(self, keep_mask: np.ndarray, n_relevant: int) -> EliminationResult | None:
        """Return the scored subsets, or None if there is no fold or no time to score any.

        The first `n_relevant` columns are relevant, and the others borderline. The columns of
        `keep_mask` are never dropped.
        """
        if not self.validator.folds:
            return None
        subsets = self._eliminate_columns(self._score_subset(np.arange(n_relevant)), keep_mask)
        if not subsets:
            return None
        result = EliminationResult(subsets, _find_sufficient_subset(subsets, self.r_squared))
        return self._add_borderline_columns(result, np.arange(n_relevant, len(self.group_codes)))

    def _add_borderline_columns(
        self, result: EliminationResult, borderline: np.ndarray
    ) -> EliminationResult:
        """Continue the sufficient subset with the `borderline` columns, if they jointly help."""
        required = result.sufficient.columns
        if not len(borderline) or len(required) >= (self.max_features or np.inf):
            return result
        extended = self._score_subset(np.union1d(required, borderline))
        if extended is None or not _is_improvement(extended, _find_best_subset(result.subsets)):
            return result
        required_mask = np.isin(np.arange(len(self.group_codes)), required)
        extensions = self._eliminate_columns(extended, required_mask)
        subsets = [subset for subset in result.subsets if len(subset.columns) <= len(required)]
        subsets += [subset for subset in extensions if len(subset.columns) > len(required)]
        return EliminationResult(subsets, _find_sufficient_subset(subsets, self.r_squared))

    def _score_subset(self, columns: np.ndarray) -> SubsetScore | None:
        """Return the score of `columns`, or None if that would not finish by the deadline."""
        start_time = get_time()
        if start_time + self._last_duration > self.deadline:
            self.timed_out = True
            return None
        subset = self.validator.score_subset(columns)
        self._last_duration = get_time() - start_time
        return subset

    def _eliminate_columns(
        self, subset: SubsetScore | None, fixed_mask: np.ndarray
    ) -> list[SubsetScore]:
        """Return `subset` and its nested subsets by ascending size. All contain `fixed_mask`."""
        subsets = []
        while subset is not None:
            order = self._rank_columns(subset, fixed_mask)
            columns = subset.columns[order]
            subsets.append(SubsetScore(columns, subset.importances[order], subset.score_terms))
            # A subset can end only after the fixed columns, and at a boundary between groups.
            is_boundary = (np.diff(self.group_codes[columns]) != 0) & ~fixed_mask[columns[1:]]
            valid_sizes = 1 + np.flatnonzero(is_boundary)
            if not len(valid_sizes):
                break
            min_size = min(self._choose_next_size(len(columns)), valid_sizes[-1])
            size = valid_sizes[valid_sizes >= min_size][0]
            subset = self._score_subset(np.sort(columns[:size]))
        return subsets[::-1]

    def _choose_next_size(self, size: int) -> int:
        """Return the subset size that follows `size` in the schedule."""
        if size <= _MAX_SINGLE_STEP_SIZE:
            return size - 1
        if _SHRINK_FACTOR * size > _MIN_COARSE_SIZE:
            next_size = max(size // _COARSE_SHRINK_DIVISOR, _MIN_COARSE_SIZE)
        else:
            next_size = max(int(_SHRINK_FACTOR * size), _MAX_SINGLE_STEP_SIZE)
        if self.max_features and self.max_features < size:
            return max(next_size, self.max_features)
        return next_size

    def _rank_columns(self, subset: SubsetScore, fixed_mask: np.ndarray) -> np.ndarray:
        """Return indices into `subset.columns`: fixed ones first, then groups by importance.

        Correlated columns split their importance, so that each seems necessary. Each importance is
        therefore discounted by the variance that a more important column explains.
        """
        columns = subset.columns
        group_codes, is_fixed = self.group_codes[columns], fixed_mask[columns]
        priorities = np.where(is_fixed, np.inf, subset.importances)
        discounts = compute_unique_variance(priorities, self.r_squared[np.ix_(columns, columns)])
        importances = np.maximum(subset.importances, np.finfo(float).eps) * discounts
        group_importances = np.bincount(group_codes, importances)
        return np.lexsort((group_codes, -group_importances[group_codes], ~is_fixed))


def _find_best_subset(subsets: list[SubsetScore]) -> SubsetScore:
    return max(subsets, key=lambda subset: subset.score)


def _find_sufficient_subset(subsets: list[SubsetScore], r_squared: np.ndarray) -> SubsetScore:
    """Return the smallest subset that scores about as well as the best.

    If a subset has a proxy for every dropped column, the one-standard-error rule applies.
    Otherwise it must also be non-inferior to the largest subset, so that noisy scores do not drop
    a confirmed column.
    """
    best, largest = _find_best_subset(subsets), subsets[-1]
    for subset in subsets:
        if r_squared[np.ix_(largest.columns, subset.columns)].max(axis=1).min() >= PROXY_R_SQUARED:
            min_score = best.score - subset.compute_paired_error(best)
        else:
            margin = _CRITICAL_Z * subset.compute_paired_error(largest)
            min_score = max(best.score, largest.score + margin)
        if subset.score + _compute_tolerance(best.score) >= min_score:
            return subset
    return largest


def _is_improvement(subset: SubsetScore, reference: SubsetScore) -> bool:
    """Return whether `subset` beats `reference` significantly, and by more than the tolerance."""
    difference = (subset.score_terms - reference.score_terms).sum()
    margin = _CRITICAL_Z * subset.compute_paired_error(reference)
    return bool(difference > max(margin, _compute_tolerance(reference.score)))


def _compute_tolerance(score: float) -> float:
    """Return `_CORRELATION_TOLERANCE` on the scale of `score`, to first order."""
    return 2 * _CORRELATION_TOLERANCE * abs(score) ** 0.5
