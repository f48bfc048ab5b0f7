"""The residual of the target from a single-index model of its obvious features.

For a weak feature, the effects of the strong ones are noise, and a shallow tree cannot remove the
sum of many. The residual is a second target beside the first, never instead of it, so no feature is
masked. It is as independent of a null feature as the target itself.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .storage.base import BinnedTable

_MAX_FEATURES = 32  # within one block, and fast to solve for
_MIN_ROWS = 128  # with fewer, no feature is weak enough to need this and yet strong enough to show
_ROWS_PER_FEATURE = 10  # with fewer, the fit would absorb the target's noise
_MAX_FIT_ROWS = 2**15  # a thousand for each coefficient
_MIN_EXPLAINED = 0.04  # a smaller share of the variance does not pay for a second target's trees
_N_KNOTS = 16  # enough for a link function
_RIDGE_FACTOR = 1.001  # on the diagonal, because features may be collinear
_COEFFICIENT_STEPS = 2**12  # the index then fits in 32 bits


def compute_residual(
    values: np.ndarray, rows: np.ndarray, table: BinnedTable, ranked_features: np.ndarray
) -> np.ndarray | None:
    """Return the target `values` less a piecewise linear function of a linear index of features.

    The model is fitted on the `rows`, with the first `ranked_features`. None if it explains little.
    """
    rows = np.sort(rows[:: -(-len(rows) // _MAX_FIT_ROWS)]) if len(rows) else rows
    features = ranked_features[: min(_MAX_FEATURES, len(rows) // _ROWS_PER_FEATURE)]
    if not len(features) or len(rows) < _MIN_ROWS:
        return None

    codes, observed = table.map_codes(np.asarray, features, rows), values[rows].astype(float)
    centred = codes - codes.mean(axis=0)
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] = gram.diagonal() * _RIDGE_FACTOR + 1e-9
    coefficients = np.linalg.solve(gram, centred.T @ observed)
    # As integers, so that the rounding of the linear algebra library cannot reach the result.
    scale = _COEFFICIENT_STEPS / max(np.abs(coefficients).max(), 1e-300)
    compute_index = partial(np.einsum, "f,rf->r", np.rint(coefficients * scale).astype(np.int32))
    index = compute_index(codes)

    knots = np.unique(np.sort(index)[np.arange(_N_KNOTS) * len(rows) // _N_KNOTS])
    intervals = np.searchsorted(knots, index, side="right") - 1
    sizes = np.bincount(intervals)
    link = np.bincount(intervals, index) / sizes, np.bincount(intervals, observed) / sizes
    if not 0 < np.var(observed - np.interp(index, *link)) < (1 - _MIN_EXPLAINED) * observed.var():
        return None
    predictions = table.map_codes(partial(_predict, compute_index, link), features)
    return np.subtract(values, predictions, dtype=np.float32)


def _predict(
    compute_index: Callable[[np.ndarray], np.ndarray],
    link: tuple[np.ndarray, np.ndarray],
    codes: np.ndarray,
) -> np.ndarray:
    return np.interp(compute_index(codes), *link).astype(np.float32)
