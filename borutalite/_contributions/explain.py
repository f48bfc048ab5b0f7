"""Compute the contributions of a fitted model, pipeline or search."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._adapters.adapter import Adapter
from .._adapters.estimators import get_adapter, get_transformers, is_search
from .._adapters.terms import (
    check_explainable,
    check_fitted,
    compute_linear_terms,
    compute_tree_terms,
)
from .._adapters.tracing import MIXED, trace_steps
from .._data import containers
from .._data.limits import check_size
from .._data.sources import is_instance_of
from .._data.storage.matrices import to_dense
from .._data.stored_index import find_stored_index
from .._parameters import check_values
from .joint import compute_joint_terms
from .result import Contributions
from .units import infer_unit


class _TermLayout(NamedTuple):
    names: list[Hashable]  # of the terms
    term_indices: np.ndarray  # for each feature of the final step
    tables: list[Any]  # concatenated, they hold one column of input values for each term


def contributions(
    model: Any, X: Any, joint: bool = False, *, top: int = 10, by: str = "column"
) -> Contributions:
    """Decompose each prediction of a fitted model into a bias and one term for each column.

    A linear model's term is coefficient times value. A tree's is the change in node value along
    the row's path, attributed to the split column. The bias and terms sum to the prediction for
    regression, the probabilities for trees and forests, and the raw score (before any link
    function) for boosters, logistic and generalised linear models.

    Parameters
    ----------
    model : fitted estimator
        It may be a Pipeline, or a search that was refitted.
    X : array, frame or sparse matrix of shape (rows, features)
    joint : bool, default=False
        Attribute each edge to the set of columns on the path up to it.
    top : int, default=10
        With `joint`, the number of sets to keep. The others form a remainder.
    by : {"column", "feature"}, default="column"
        For a Pipeline: one term per column of `X`, summed over the features derived from it, or
        one per feature of the final step. A feature of several columns always has its own term.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [1, 3, 4])
    >>> contributions(model, [[2, 1]]).values.round(6)
    array([[4., 3.]])
    """
    check_values(joint=joint, top=top, by=by)
    X = containers.to_container(X)
    check_size(X.shape[0], X.shape[1], containers.count_stored_values(X))
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[0])
    steps, adapter = _unpack_fitted_model(model)
    first_adapter = get_adapter(steps[0]) if steps else adapter
    X = _drop_stored_index(X, first_adapter.feature_names)
    # A user-defined step may depend on the type of container, so it gets `X` unchanged.
    needs_conversion = steps and (
        not is_instance_of(X, "polars", "DataFrame")
        if first_adapter.feature_names
        else hasattr(steps[0], "n_features_in_")
    )
    inputs = first_adapter.convert_input(X) if needs_conversion else X
    features, labels = _apply_transformers(steps, inputs, containers.get_column_labels(X))
    if labels and containers.is_frame(features):
        adapter.check_column_labels(labels)
    feature_names = containers.get_column_names(labels, features.shape[1])
    if steps and by == "column":
        layout = _group_by_input_column(X, trace_steps(steps, inputs), features, feature_names)
    else:
        layout = _TermLayout(feature_names, np.arange(len(feature_names)), [features])
    names, term_indices, tables = layout

    features = adapter.convert_input(features)
    if joint:
        (bias, terms), names = compute_joint_terms(adapter, features, names, term_indices, top)
    elif adapter.has_trees:
        bias, terms = compute_tree_terms(
            adapter.read_ensemble(),
            features,
            len(names),
            lambda tree: term_indices[tree.edge_columns],
        )
    else:
        bias, terms = compute_linear_terms(adapter, features, term_indices, len(names))

    classes = np.asarray(getattr(adapter.model, "classes_", [])).tolist()
    outputs = None
    if np.ndim(bias) == 0:
        terms = terms[:, :, 0]
    else:
        outputs = classes if len(classes) == len(bias) else list(range(len(bias)))
    bias = np.full((len(terms), *np.shape(bias)), bias)
    data = None if joint else _concatenate_tables(tables)
    return Contributions(
        bias, terms, names, outputs, index, data, infer_unit(adapter), classes or None
    )


def _unpack_fitted_model(model: Any) -> tuple[list[Any], Adapter]:
    """Return the fitted transformers, and the adapter of the final step."""
    steps, adapter = get_transformers(model), get_adapter(model)
    if is_search(model):
        check_fitted(adapter.model)
        inner_steps, adapter = _unpack_fitted_model(adapter.model.best_estimator_)
        return steps + inner_steps, adapter
    check_explainable(adapter)
    return steps, adapter


def _drop_stored_index(X: Any, fitted_names: list[str] | None) -> Any:
    """Drop the columns that hold a serialized pandas index, unless the model uses them."""
    labels = containers.get_column_labels(X) or []
    dropped = set(find_stored_index(X, labels)).difference(fitted_names or [])
    if not dropped:
        return X
    return containers.take_columns(X, np.flatnonzero([label not in dropped for label in labels]))


def _apply_transformers(
    steps: list[Any], X: Any, labels: list[Hashable] | None
) -> tuple[Any, list[Hashable] | None]:
    """Return the input of the final step, and its column names if every step provides names."""
    has_names = True
    for step in steps:
        X = step.transform(X)
        try:
            is_valid = labels and all(isinstance(label, str) for label in labels)
            input_names = labels if is_valid else None
            labels = list(step.get_feature_names_out(input_names)) if has_names else None
        except AttributeError:
            labels, has_names = None, False
    return X, containers.get_column_labels(X) or labels


def _group_by_input_column(
    X: Any, sources: np.ndarray, features: Any, feature_names: list[Hashable]
) -> _TermLayout:
    """Return a term for each column of `X`, then one for each feature with a `MIXED` source.

    If all features are mixed, the columns of `X` get no terms.
    """
    mixed = np.flatnonzero(sources == MIXED)
    n_input_terms = 0 if len(mixed) == len(sources) else X.shape[1]
    names = containers.get_column_names(containers.get_column_labels(X), X.shape[1])[:n_input_terms]
    mixed_names = [feature_names[k] for k in mixed]
    names += [f"mixed {name}" if name in names else name for name in mixed_names]
    term_indices = sources.copy()
    term_indices[mixed] = n_input_terms + np.arange(len(mixed))
    tables = [X] if n_input_terms else []
    tables += [containers.take_columns(features, mixed)] if len(mixed) else []
    return _TermLayout(names, term_indices, tables)


def _concatenate_tables(tables: list[Any]) -> pd.DataFrame:
    frames = [_copy_to_frame(table) for table in tables]
    return frames[0] if len(frames) == 1 else pd.concat(frames, axis=1, ignore_index=True)


def _copy_to_frame(X: Any) -> pd.DataFrame:
    """Return a dense copy with positional labels. It is no larger than the terms."""
    if not containers.is_frame(X):
        return pd.DataFrame(to_dense(X, copy=True), copy=False)
    frame = containers.to_pandas_frame(X).copy()
    frame.index, frame.columns = pd.RangeIndex(X.shape[0]), pd.RangeIndex(X.shape[1])
    return frame
