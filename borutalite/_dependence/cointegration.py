"""Find the columns that account for the target's dependence.

A regression is spurious if its residuals are dependent (Granger and Newbold). If a few columns
leave independent residuals, and predict better than the target's own past and neighbours do, their
association is real. Innovations and group means have little power for exactly such columns.
"""

import numpy as np

from .adjustment.prewhitening import compute_residuals
from .design_effect import MAX_DESIGN_EFFECT
from .layout import Layout
from .probe import Probe
from .scores import ROUNDING, compute_normal_scores, encode_output, standardize

# Twice the log-likelihood ratio that a column needs in a model of one, two or three. The others are
# selected to fit, and more of them would fit any slow target.
_MIN_LIKELIHOOD_RATIOS = (12, 14, 16)
# A column that orders the rows so nearly as the time does is the time in other units. It need not
# predict better than the past.
_TIME_CORRELATION = 0.998
_RESIDUAL_ALPHA = 0.05


def find_explaining_columns(probe: Probe, layout: Layout) -> np.ndarray:
    """Return the columns that are needed in some regression with independent residuals.

    A forward selection starts from each one, on its own scale and as normal scores.
    """
    target = standardize(encode_output(probe.dataset.outputs[0]))
    if len(probe.outputs) > 1 or _are_independent(target, layout)[0]:
        return np.arange(0)
    values = np.nan_to_num(probe.dataset.table.read(columns=probe.columns).T, nan=-np.inf)
    terms = np.vstack([standardize(compute_normal_scores(values)), probe.scores])
    n_rows, columns, found = target.shape[1], np.tile(probe.columns, 2), []
    gram, products = terms @ terms.T / n_rows, terms @ target[0] / n_rows
    is_time = np.zeros(len(terms), dtype=bool)
    if layout.time is not None:
        time = standardize(compute_normal_scores(layout.time[None]))[0]
        is_time = np.tile(np.abs(terms[: len(values)] @ time) > _TIME_CORRELATION * n_rows, 2)
    models = np.flatnonzero(products**2 * n_rows > _MIN_LIKELIHOOD_RATIOS[0])[:, None]
    for size, threshold in enumerate(_MIN_LIKELIHOOD_RATIOS, start=1):
        inverses = np.linalg.inv(
            gram[models[:, :, None], models[:, None]] + ROUNDING * np.eye(size)
        )
        slopes = np.einsum("mij,mj->mi", inverses, products[models])
        residuals = target - np.einsum("mi,mir->mr", slopes, terms[models])
        is_final = _are_independent(residuals, layout)
        first, full = models[is_final, 0], residuals[is_final]
        reduced = full + slopes[is_final, :1] * terms[first]
        without, within = (
            compute_residuals(one, layout.predictors).var(axis=1) for one in (reduced, full)
        )
        is_needed = without > within * np.exp(threshold / n_rows)
        found.append(columns[first[is_needed | is_time[first]]])
        unexplained = 1 - np.einsum("mit,mij,mjt->mt", gram[models], inverses, gram[models])
        gains = (residuals @ terms.T) ** 2 / unexplained.clip(ROUNDING**0.5)
        models = np.column_stack([models, gains.argmax(axis=1)])[~is_final]
    return np.concatenate(found)


def _are_independent(series: np.ndarray, layout: Layout) -> np.ndarray:
    alpha = _RESIDUAL_ALPHA / len(layout.hierarchies)
    inflations = [
        (one.cell_sizes[:, None] - 1) * one.correlate(series, alpha)
        for one in layout.hierarchies.values()
    ]
    return 1 + np.vstack(inflations).max(axis=0) <= MAX_DESIGN_EFFECT
