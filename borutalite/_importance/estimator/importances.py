"""The importance measures that need only a fitted model and its training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._adapters.adapter import Adapter
from ..._adapters.terms import compute_mean_absolute_terms


def _compute_mean_absolute_shap(adapter: Adapter, X: Any) -> np.ndarray:
    """Return the mean absolute TreeSHAP value of each column, summed over the classes."""
    means = [np.asarray(abs(values).mean(axis=0)) for values in adapter.compute_shap_values(X)]
    by_class = np.concatenate([mean.reshape(-1, X.shape[1] + 1) for mean in means])
    return by_class.sum(axis=0)[:-1]  # the last entry is the bias


IMPORTANCE_FUNCTIONS: dict[str, Callable[[Adapter, Any], np.ndarray]] = {
    "auto": lambda adapter, X: adapter.compute_importances(X),
    "contribution": compute_mean_absolute_terms,
    "shap": _compute_mean_absolute_shap,
}


def validate_importances(importances: Any, n_columns: int) -> np.ndarray:
    """Return `importances` as a finite float array of length `n_columns`, or raise ValueError."""
    importances = np.asarray(importances, dtype=float)
    if importances.shape != (n_columns,):
        raise ValueError(
            f"importance must return one score for each of the {n_columns} real and shadow columns "
            f"that the model was fitted on, but returned shape {importances.shape}."
        )
    if not np.isfinite(importances).all():
        raise ValueError("importance returned a score that is NaN or infinite.")
    return importances
