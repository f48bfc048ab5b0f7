"""The cross-validated score of one column subset, and its standard error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.row_arguments import factorize_columns
from ..._importance.scores import SubsetEvaluator
from ..._threads import map_in_threads
from .folds import Fold

_N_TIME_BLOCKS = 8  # the errors of shorter blocks would be correlated


class SubsetScore(NamedTuple):
    columns: np.ndarray
    importances: np.ndarray  # of each column, on the scale of a variance
    score_terms: np.ndarray  # independent summands of `score`: one per row, group or time block

    @property
    def score(self) -> float:
        """The fraction of the baseline's squared error that is explained: R², or Brier skill."""
        return float(self.score_terms.sum())

    @property
    def standard_error(self) -> float:
        return _compute_standard_error(self.score_terms)

    def compute_paired_error(self, other: SubsetScore) -> float:
        """Return the standard error of the difference from `other`, scored on the same folds."""
        return _compute_standard_error(self.score_terms - other.score_terms)


@dataclass(frozen=True)
class CrossValidator:
    """Scores column subsets of `dataset`, all on the same folds."""

    dataset: Dataset
    evaluator: SubsetEvaluator
    folds: list[Fold]
    n_threads: int

    def score_subset(self, columns: np.ndarray) -> SubsetScore:
        """Return the score of `columns`, pooled over the test rows of all folds."""
        evaluator, folds, dataset = self.evaluator, self.folds, self.dataset
        score_fold = evaluator.bind_columns(columns)
        fold_scores = map_in_threads(lambda fold: score_fold(*fold), folds, self.n_threads)
        test_rows = np.concatenate([fold.test_rows for fold in folds])
        weights = np.ones(len(test_rows)) if dataset.weights is None else dataset.weights[test_rows]
        losses = weights * np.concatenate([scores.losses for scores in fold_scores])
        baseline_losses = weights * np.concatenate(
            [evaluator.compute_baseline_losses(*fold) for fold in folds]
        )
        reductions, total_loss = baseline_losses - losses, baseline_losses.sum() or 1
        score = reductions.sum() / total_loss
        # Delta method for a ratio: a row with a large loss enters numerator and denominator alike.
        clusters = _assign_error_clusters(dataset, test_rows)
        influences = np.bincount(clusters, reductions - score * baseline_losses) / total_loss
        importances = np.mean([scores.importances for scores in fold_scores], axis=0)
        return SubsetScore(columns, importances, influences + score / len(influences))


def _compute_standard_error(terms: np.ndarray) -> float:
    """Return the standard error of the sum of independent `terms`."""
    return float(terms.std() * len(terms) ** 0.5)


def _assign_error_clusters(dataset: Dataset, test_rows: np.ndarray) -> np.ndarray:
    """Return a code for each of the `test_rows`. Rows with correlated errors share one."""
    if dataset.groups is not None:
        return factorize_columns(dataset.groups[test_rows])
    if dataset.time is not None:
        return np.argsort(np.argsort(dataset.time[test_rows])) * _N_TIME_BLOCKS // len(test_rows)
    return np.arange(len(test_rows))
