"""The default evaluator of column subsets: a small LightGBM model with early stopping."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._adapters.lightgbm import can_split, get_base_parameters
from ..._data.column import ColumnKind
from ..._data.dataset import Dataset
from ..._data.target import Output
from ..._importance.estimator.storage import to_float32_matrix
from ..._importance.scores import HeldOutScores

# A few coarse trees rank column subsets in the same order as a tuned model does.
_PARAMETERS = {"learning_rate": 0.3, "max_bin": 31, "lambda_l2": 2, "cat_smooth": 20}
_TREES_PER_STAGE, _MAX_STAGES = 8, 7  # the held-out loss is evaluated after each stage
_MIN_RELATIVE_IMPROVEMENT = 0.025  # of the held-out loss in one stage; less stops the training
_LEAVES_PER_SQRT_ROW, _MIN_LEAVES, _MAX_LEAVES = 0.3, 4, 16
_MAX_CLASSES = 10  # each class needs its own trees, so further classes are merged
_WINSORIZED_FRACTION = 0.002  # of each tail, so that a few outliers cannot dominate the loss


class _Target(NamedTuple):
    labels: np.ndarray  # as LightGBM takes them
    expected: np.ndarray  # (rows, predictions per row): the predictions that have zero loss
    objective_parameters: dict[str, Any]


class BoosterEvaluator:
    """A `SubsetEvaluator` that trains one model per output, and averages their squared errors."""

    def __init__(self, dataset: Dataset) -> None:
        table = dataset.table
        self._weights, self._is_categorical = dataset.weights, table.kinds == ColumnKind.CATEGORY
        self._targets = [_encode_target(output) for output in dataset.outputs]
        self._matrix = to_float32_matrix(table)
        n_leaves = int(np.clip(_LEAVES_PER_SQRT_ROW * table.n_rows**0.5, _MIN_LEAVES, _MAX_LEAVES))
        self._parameters = (
            get_base_parameters(table.n_rows) | _PARAMETERS | {"num_leaves": n_leaves}
        )

    def bind_columns(
        self, columns: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], HeldOutScores]:
        """Return a function that scores `columns` on one fold, with gains as importances.

        Binning costs as much as training, so all folds share one binned dataset.
        """
        import lightgbm  # slow to import

        X, weights = self._matrix[:, columns], self._weights
        binned = lightgbm.Dataset(
            X,
            np.zeros(X.shape[0]),
            weight=None if weights is None else weights / weights.mean(),
            categorical_feature=np.flatnonzero(self._is_categorical[columns]).tolist(),
            params=self._parameters,
        ).construct()
        is_constant = not can_split(binned)

        def score_fold(train_rows: np.ndarray, test_rows: np.ndarray) -> HeldOutScores:
            if is_constant:
                baseline_losses = self.compute_baseline_losses(train_rows, test_rows)
                return HeldOutScores(baseline_losses, np.zeros(len(columns)))
            train_set = binned.subset(train_rows.tolist(), self._parameters).construct()
            losses, importances = [], []
            for labels, expected, objective_parameters in self._targets:
                booster = lightgbm.Booster(
                    self._parameters | objective_parameters, train_set.set_label(labels[train_rows])
                )
                losses.append(_train_booster(booster, X[test_rows], expected[test_rows]))
                gains = booster.feature_importance("gain")
                importances.append(gains / (gains.sum() or 1))
            return HeldOutScores(np.mean(losses, axis=0), np.mean(importances, axis=0))

        return score_fold

    def compute_baseline_losses(self, train_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        """Return each test row's squared error under the weighted mean of the training rows."""
        weights = None if self._weights is None else self._weights[train_rows]
        residuals = (
            target.expected[test_rows] - np.average(target.expected[train_rows], 0, weights)
            for target in self._targets
        )
        return np.mean([(residual**2).sum(axis=1) for residual in residuals], axis=0)


def _train_booster(booster: Any, X_test: Any, expected: np.ndarray) -> np.ndarray:
    """Train with early stopping, and return each test row's squared error at the best stage.

    No fixed number of trees fits: a weak signal overfits within a few, and a strong one needs many.
    """
    best_losses = np.full(len(expected), np.inf)
    for _ in range(_MAX_STAGES):
        for _ in range(_TREES_PER_STAGE):
            booster.update()
        predicted = booster.predict(X_test, num_threads=1).reshape(expected.shape)
        losses = ((predicted - expected) ** 2).sum(axis=1)
        if losses.sum() >= (1 - _MIN_RELATIVE_IMPROVEMENT) * best_losses.sum():
            return min(losses, best_losses, key=np.sum)
        best_losses = losses
    return best_losses


def _encode_target(output: Output) -> _Target:
    """Return class codes, or a continuous target that is winsorized and standardized."""
    if not output.is_classification:
        limits = np.quantile(output.values, [_WINSORIZED_FRACTION, 1 - _WINSORIZED_FRACTION])
        y = np.clip(output.values, *limits)
        y = y if np.ptp(y) else output.values  # only the tails vary
        y = (y - y.mean()) / (y.std() or 1)
        return _Target(y, y[:, None], {"objective": "l2"})
    y = output.classes % _MAX_CLASSES
    n_classes = y.max() + 1
    if n_classes <= 2:
        return _Target(y, y[:, None], {"objective": "binary"})
    return _Target(y, np.eye(n_classes)[y], {"objective": "multiclass", "num_class": n_classes})
