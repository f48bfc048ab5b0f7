"""Append a shadow of each column to any container."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .containers import is_frame, make_label_index


def append_shadow_columns(X: Any, shadow_names: list[str], rng: np.random.Generator) -> Any:
    """Return `X` followed by an independently permuted copy of each column.

    `shadow_names` label the copies if `X` is a frame.
    """
    if isinstance(X, pd.DataFrame):
        return _append_pandas_shadows(X, shadow_names, rng)
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        shadows = [
            column[rng.permutation(len(frame))].alias(name)
            for name, column in zip(shadow_names, frame.iter_columns(), strict=True)
        ]
        return frame.with_columns(shadows).to_native()
    if sparse.issparse(X):
        return sparse.hstack([X, _permute_sparse_columns(X, rng)], format=X.format)
    return np.hstack([X, rng.permuted(X, axis=0)])


def _append_pandas_shadows(
    X: pd.DataFrame, shadow_names: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    if set(X.dtypes) in ({np.dtype("f4")}, {np.dtype("f8")}):  # one call permutes all columns
        shadows = pd.DataFrame(rng.permuted(X.to_numpy(), axis=0))
    else:
        columns = [
            pd.Series(column.array.take(rng.permutation(len(X))), dtype=column.dtype, copy=False)
            for _, column in X.items()
        ]
        shadows = pd.DataFrame(dict(enumerate(columns)))
    combined = pd.concat([X.reset_index(drop=True), shadows], axis=1, ignore_index=True)
    labels = make_label_index([*X.columns, *shadow_names])
    return combined.set_axis(labels, axis=1).set_axis(X.index)


def _permute_sparse_columns(X: Any, rng: np.random.Generator) -> Any:
    """Return a CSC copy of `X` in which each column's stored values are in random rows."""
    matrix = X.tocsc(copy=True)
    matrix.sum_duplicates()
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        matrix.indices[start:stop] = rng.choice(X.shape[0], stop - start, replace=False)
    matrix.has_sorted_indices = False
    return matrix.sorted_indices()
