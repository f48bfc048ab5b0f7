"""Decompose a fitted model's raw output into a bias and additive terms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._data.containers import take_rows
from .._data.limits import check_term_count
from .._data.storage.matrices import to_dense
from .adapter import Adapter, sum_weighted_columns
from .trees import Ensemble, Tree, accumulate_path_terms

_SUPPORTED_MODELS = (
    "Supported are fitted linear and logistic models; scikit-learn's decision trees, random "
    "forests, extra trees, GradientBoosting and HistGradientBoosting; LightGBM; XGBoost; and a "
    "Pipeline that ends in one of them."
)
_TERMS_PER_CHUNK = 2**22  # 32 MB for each output
_N_CHECKED_ROWS = 16  # on which the sum of the terms is compared with the model's output
_ADDITIVITY_RTOL = 1e-3  # XGBoost sums thousands of trees in single precision


class Terms(NamedTuple):
    bias: np.ndarray  # in the shape of the model's output for one row
    values: np.ndarray  # (rows, terms, outputs)


def check_fitted(model: Any) -> None:
    try:
        if hasattr(model, "fit"):  # a library's `Booster` is fitted by construction
            check_is_fitted(model)
    except NotFittedError as error:
        message = f"This {type(model).__name__} is not fitted. {_SUPPORTED_MODELS}"
        raise NotFittedError(message) from error


def check_explainable(adapter: Adapter) -> None:
    if not (adapter.has_trees or adapter.is_linear):
        raise TypeError(f"contributions cannot explain a {adapter.name}. {_SUPPORTED_MODELS}")
    check_fitted(adapter.model)
    if not (adapter.has_trees or hasattr(adapter.model, "coef_")):
        raise TypeError(f"This {adapter.name} has no coefficients. {_SUPPORTED_MODELS}")


def compute_linear_terms(adapter: Adapter, X: Any, term_indices: np.ndarray, n_terms: int) -> Terms:
    """Return coefficient times value, summed by term. `term_indices` has each column's term."""
    model = adapter.model
    first_output = getattr(model, "decision_function", model.predict)(take_rows(X, slice(1)))
    coefficients = adapter.get_coefficients(X.shape[1])
    n_outputs = len(coefficients)
    check_term_count(X.shape[0] * n_terms * n_outputs)
    X = check_array(X, dtype=float, accept_sparse=True)
    terms = np.empty((X.shape[0], n_terms, n_outputs))
    for k in range(n_outputs):
        terms[:, :, k] = to_dense(sum_weighted_columns(X, coefficients[k], term_indices, n_terms))
    bias = np.broadcast_to(model.intercept_, n_outputs).reshape(first_output.shape[1:])
    return Terms(bias.astype(float), terms)


def compute_tree_terms(
    ensemble: Ensemble,
    X: Any,
    n_terms: int,
    assign_terms: Callable[[Tree], np.ndarray] = lambda tree: tree.edge_columns,
) -> Terms:
    """Return the changes in node value along each row's paths, summed by term.

    `assign_terms` returns, for each node of a tree, the term of the edge that leads to it.
    """
    checked_rows = np.arange(0, X.shape[0], -(-X.shape[0] // _N_CHECKED_ROWS))
    outputs = np.asarray(ensemble.predict_raw(take_rows(X, checked_rows)), dtype=float)
    check_term_count(X.shape[0] * n_terms * outputs[0].size)
    terms = np.zeros((X.shape[0], n_terms, outputs[0].size))
    for tree, rows, leaves in ensemble.route_rows(X):
        accumulate_path_terms(
            tree.parents, assign_terms(tree), tree.values, tree.first_output, leaves, terms[rows]
        )
    # The residual is the sum of the root values and the base score, and so must be constant.
    biases = outputs - terms[checked_rows].sum(axis=1).reshape(outputs.shape)
    if np.abs(biases - biases[0]).max() > _ADDITIVITY_RTOL * np.abs([outputs, biases]).max():
        raise ValueError(
            f"contributions cannot explain this model: its output is not the sum of its trees. "
            f"{_SUPPORTED_MODELS}"
        )
    return Terms(biases[0], terms)


def compute_mean_absolute_terms(adapter: Adapter, X: Any) -> np.ndarray:
    """Return each column's mean absolute term, summed over outputs, in bounded memory."""
    check_explainable(adapter)
    ensemble = adapter.read_ensemble() if adapter.has_trees else None
    n_rows, n_columns = X.shape
    totals = np.zeros(n_columns)
    chunk_size = max(1, _TERMS_PER_CHUNK // n_columns)
    for start in range(0, n_rows, chunk_size):
        chunk = take_rows(X, slice(start, start + chunk_size))
        terms = (
            compute_tree_terms(ensemble, chunk, n_columns)
            if ensemble
            else compute_linear_terms(adapter, chunk, np.arange(n_columns), n_columns)
        )
        totals += np.abs(terms.values).sum(axis=0).sum(axis=1)
    return totals / n_rows
