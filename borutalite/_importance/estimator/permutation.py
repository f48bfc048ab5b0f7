"""Permutation importance on held-out rows, for any estimator that predicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from ..._adapters.adapter import Adapter, Split
from ..._data.storage.matrices import count_values_per_row, stack_permuted_copies
from ..scores import HeldOutScores
from .pipeline import FittedPipeline

_VALUES_PER_BATCH = 2**22  # 32 MB


def compute_permutation_importance(
    fitted: FittedPipeline, test: Split, columns: np.ndarray, rng: np.random.Generator
) -> HeldOutScores:
    """Return each test row's loss, and the mean increase in loss when a column is permuted.

    The permuted copies are predicted in batches, because the overhead of a call dominates.
    """
    X, y, n_rows = test.X, test.y, len(test.y)
    permutation = rng.permutation(n_rows)
    values_per_row = max(count_values_per_row(X), count_values_per_row(fitted.final_split.X))
    batch_size = max(1, int(_VALUES_PER_BATCH / (n_rows * values_per_row + 1)))
    permuted_losses = []
    for start in range(0, len(columns), batch_size):
        copies = stack_permuted_copies(X, columns[start : start + batch_size].tolist(), permutation)
        permuted_losses.append(_compute_losses(fitted.adapter, fitted.transform(copies), y))
    (losses,) = _compute_losses(fitted.adapter, fitted.transform(X), y)
    importances = np.average(np.vstack(permuted_losses) - losses, axis=1, weights=test.weights)
    return HeldOutScores(losses, importances)


def compute_constant_losses(
    adapter: Adapter, y_train: np.ndarray, y: np.ndarray, train_weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the loss for each row of `y` of the best constant prediction for `y_train`."""
    if adapter.task != "classification":
        return ((y - np.average(y_train, 0, train_weights)) ** 2).reshape(len(y), -1).sum(axis=1)
    if y.ndim > 1:
        modes = [pd.Series(column).mode()[0] for column in y_train.T]
        return np.sum(y != modes, axis=1, dtype=float)
    classes, class_indices = np.unique(y_train, return_inverse=True)
    counts = np.bincount(class_indices, train_weights)
    if not hasattr(adapter.model, "predict_proba"):
        return 1.0 * (y != classes[counts.argmax()])
    return ((counts / counts.sum() - (y[:, None] == classes)) ** 2).sum(axis=1)


def _compute_losses(adapter: Adapter, X: Any, y: np.ndarray) -> np.ndarray:
    """Return (copies, rows) losses, for an `X` of vertically stacked copies of the rows of `y`.

    The loss is the squared error, the Brier score, or without probabilities the zero-one loss.
    """
    model, shape = adapter.model, (-1, len(y))
    if adapter.predicts_ranking:  # `y` is standardised, so the mean loss is 1 - correlation
        normal_scores = ndtri((rankdata(model.predict(X).reshape(shape), axis=1) - 0.5) / len(y))
        return y * (y - (-normal_scores if adapter.predicts_times else normal_scores))
    if y.ndim == 1 and len(getattr(model, "classes_", [])) and hasattr(model, "predict_proba"):
        one_hot = y[:, None] == np.asarray(model.classes_)
        probabilities = adapter.predict_probabilities(X).reshape(-1, *one_hot.shape)
        return ((probabilities - one_hot) ** 2).sum(axis=2)
    predictions = adapter.predict_values(X)
    predictions, y = predictions.reshape(*shape, predictions.shape[1]), y.reshape(len(y), -1)
    errors = predictions != y if adapter.task == "classification" else (predictions - y) ** 2
    return errors.mean(axis=2) * y.shape[1]  # the sum over outputs, and the mean over quantiles
