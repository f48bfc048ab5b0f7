"""Trace each output of a fitted transformer to its source: the input column it derives from."""

import re
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._data import containers
from .._data.storage.matrices import to_dense
from .adapter import is_from_module
from .estimators import is_passthrough, is_sampler

MIXED = -1  # the source of an output that depends on several inputs, or on none

_N_PROBE_ROWS = 256  # enough for most columns to vary
_PERTURBATION_FACTOR = 1.01  # changes a float even in a constant column, and keeps its sign
_INDEX_MARKER = re.compile("\0(\\d+)\0")


def trace_transformer(step: Any, X: Any, n_outputs: int) -> np.ndarray:
    """Return the source of each output. A few rows of the input `X` may be transformed."""
    X = containers.take_rows(X, slice(_N_PROBE_ROWS))
    if len(X.shape) == 1 or X.shape[1] == 1:
        return np.zeros(n_outputs, dtype=np.intp)
    if hasattr(step, "sources_"):
        return step.sources_
    if is_passthrough(step):
        return np.arange(n_outputs)
    if isinstance(step, Pipeline):
        return trace_steps([inner for _, inner in step.steps], X)
    if isinstance(step, FeatureUnion):
        branches = [branch for _, branch in step.transformer_list if branch != "drop"]
        return np.concatenate([trace_steps([branch], X) for branch in branches])
    if isinstance(step, ColumnTransformer):
        return _trace_column_transformer(step, X, n_outputs)
    if isinstance(step, FunctionTransformer) and step.func is None:
        return np.arange(n_outputs)
    is_built_in = is_from_module(step, "sklearn") and not isinstance(step, FunctionTransformer)
    if is_built_in and hasattr(step, "get_feature_names_out"):
        return _trace_by_names(step, X.shape[1])
    return _trace_by_perturbation(step, X, n_outputs)


def trace_steps(steps: Sequence[Any], X: Any) -> np.ndarray:
    """Return the source in `X` of each output of the last of the `steps`."""
    sources, X = np.arange(X.shape[1]), containers.take_rows(X, slice(_N_PROBE_ROWS))
    for step in steps:
        if not (is_passthrough(step) or is_sampler(step)):
            inputs, X = X, step.transform(X)
            n_outputs = 1 if len(X.shape) == 1 else X.shape[1]
            sources = compose_sources(sources, trace_transformer(step, inputs, n_outputs))
    return sources


def compose_sources(sources: np.ndarray, step_sources: np.ndarray) -> np.ndarray:
    """Return the sources of a step's outputs, given the `sources` of its inputs."""
    return np.where(step_sources == MIXED, MIXED, sources[step_sources])


def _trace_column_transformer(step: ColumnTransformer, X: Any, n_outputs: int) -> np.ndarray:
    sources = np.empty(n_outputs, dtype=np.intp)
    indices = pd.Series(np.arange(X.shape[1]), index=containers.get_column_labels(X))
    for name, branch, selector in step.transformers_:
        outputs = step.output_indices_[name]
        if n_branch_outputs := outputs.stop - outputs.start:
            columns = _resolve_selector(indices, selector)
            inputs = containers.take_columns(X, columns)
            branch_sources = trace_transformer(branch, inputs, n_branch_outputs)
            sources[outputs] = compose_sources(columns, branch_sources)
    return sources


def _resolve_selector(indices: pd.Series, selector: Any) -> np.ndarray:
    """Return the `indices` for a name or an index, a slice or a list of those, or a mask."""
    if isinstance(selector, slice):
        by_name = isinstance(selector.start or selector.stop, str)
    else:
        is_scalar = isinstance(selector, str) or not np.iterable(selector)
        selector = np.array([selector] if is_scalar else list(selector))
        by_name = selector.dtype.kind in "OU"
    return (indices.loc if by_name else indices.iloc)[selector].to_numpy()


def _trace_by_names(step: Any, n_inputs: int) -> np.ndarray:
    """Pass markers as input names, from which scikit-learn builds the output names."""
    step = copy(step)
    vars(step).pop("feature_names_in_", None)
    names = step.get_feature_names_out([f"\0{j}\0 " for j in range(n_inputs)])
    input_sets = (set(_INDEX_MARKER.findall(name)) for name in names)
    sources = [int(inputs.pop()) if len(inputs) == 1 else MIXED for inputs in input_sets]
    return np.array(sources, np.intp)


def _trace_by_perturbation(step: Any, X: Any, n_outputs: int) -> np.ndarray:
    """Find each bit of the source index by perturbing the inputs with that bit clear, then set."""
    baseline, columns = step.transform(X), np.arange(X.shape[1])

    def find_affected_outputs(inputs: np.ndarray) -> np.ndarray:
        return _find_changed_columns(baseline, step.transform(_perturb_columns(X, inputs)))

    sources, is_mixed = np.zeros(n_outputs, dtype=np.intp), np.zeros(n_outputs, dtype=bool)
    for bit in range((len(columns) - 1).bit_length()):
        has_bit = columns >> bit & 1 == 1
        depends_on_clear = find_affected_outputs(columns[~has_bit])
        depends_on_set = find_affected_outputs(columns[has_bit])
        sources += depends_on_set << bit
        is_mixed |= depends_on_set == depends_on_clear
    # An output that is constant in these rows can be matched only by its name or index.
    is_constant = ~find_affected_outputs(columns)
    input_labels, output_labels = map(containers.get_column_labels, (X, baseline))
    if input_labels and output_labels:
        fallback = pd.Index(input_labels).get_indexer(output_labels)
    else:
        fallback = columns if n_outputs == len(columns) else np.full(n_outputs, MIXED)
    return np.where(is_constant, fallback, np.where(is_mixed, MIXED, sources))


def _perturb_columns(X: Any, columns: np.ndarray) -> Any:
    """Return a copy of `X` with those `columns` rotated by one row, and their floats scaled."""
    frame = containers.to_pandas_frame(X).copy()
    for j in columns:
        rotated = frame.iloc[np.roll(np.arange(len(frame)), 1), j].set_axis(frame.index)
        frame.isetitem(j, rotated * _PERTURBATION_FACTOR if rotated.dtype.kind == "f" else rotated)
    return containers.convert_like(frame, X)


def _find_changed_columns(before: Any, after: Any) -> np.ndarray:
    """Return a mask of the columns that differ. Two missing values count as equal."""
    before, after = np.asarray(to_dense(before)), np.asarray(to_dense(after))
    is_changed = (before != after) & ~(pd.isna(before) & pd.isna(after))
    return is_changed.reshape(len(before), -1).any(axis=0)
