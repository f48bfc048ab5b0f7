"""Rescale and clip values so that they survive a model's cast to float32 and its tolerances."""

import numpy as np

_MAX_OFFSET_RATIO = 1e4  # median over scale; beyond it, float32 starts to merge values
MIN_SCALE = 1e-3  # scikit-learn's trees treat values within 1e-7 as equal
_MAX_SCALE = 1e12  # sums of squares must fit in float32
MAX_MAGNITUDE = 1e30  # well inside the range of float32


def clean_column(
    column: np.ndarray, keep_nan: bool = True, standardise: bool = False
) -> np.ndarray:
    """Return a monotone transform of `column` with a moderate scale and no infinite values.

    A column that meets those conditions is unchanged. NaN is imputed unless `keep_nan` is set.
    """
    column = column.astype(float)
    finite = np.sort(column[np.isfinite(column)])
    if not len(finite):
        return np.nan_to_num(np.sign(column))
    # Use the interdecile range, so that one fill value such as -3.4e38 cannot set the scale.
    n_trimmed, median = len(finite) // 10, finite[len(finite) // 2]
    half_range = finite[-1 - n_trimmed] / 2 - finite[n_trimmed] / 2
    half_range = half_range or finite[-1] / 2 - finite[0] / 2
    shift = median if abs(median) > _MAX_OFFSET_RATIO * half_range > 0 else 0
    scale = 1 if half_range == 0 or MIN_SCALE < half_range < _MAX_SCALE else half_range
    with np.errstate(over="ignore"):
        quantiles = (np.array([finite[0], median, finite[-1]]) - shift) / scale
        column = (column - shift) / scale
    minimum, median, maximum = np.clip(quantiles, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    margin = half_range / scale / 4 or 1.0  # separates infinite values without creating outliers
    column = np.clip(column, minimum - margin, maximum + margin)
    if not keep_nan:
        # A tree can split off a value below the minimum. The median distorts other models least.
        column[np.isnan(column)] = median if standardise and half_range else minimum - 2 * margin
    if standardise:
        column = (column - np.nanmean(column)) / (np.nanstd(column) or 1.0)
    return column


def clean_target(values: np.ndarray) -> np.ndarray:
    """Return a cleaned target that stays positive, non-negative or in [0, 1], for the loss."""
    cleaned = clean_column(values)
    if values.min() >= 0 and np.sign(cleaned.min()) != np.sign(values.min()):
        cleaned = cleaned - cleaned.min() + np.sign(values.min()) * cleaned.std()
    is_proportion = values.min() >= 0 and values.max() <= 1
    return cleaned / max(1, cleaned.max()) if is_proportion else cleaned
