"""Combine many test statistics into one score, as a mixture of Bayes factors.

Under the null hypothesis each statistic is about chi-squared with one degree of freedom, whatever
the column's type, and exp(statistic / 2) is its likelihood ratio. A column's score is the weighted
sum of those, mapped back to the chi-squared scale. Tests that agree then cost nothing, and one that
stands out among N pays about 2 log N. Throughout, "Bayes factor" means that maximised ratio, which
bounds the true one, less one, so that no evidence is zero.
"""

import numpy as np

from ..._jit import helper

# The mixture's weights: prior beliefs about which test shows an effect.
TREND_WEIGHT = 0.4
CUTS_WEIGHT = 0.12
QUADRATIC_WEIGHT = 0.12
OMNIBUS_WEIGHT = 0.05
DISPERSION_WEIGHT = 0.05
SEARCH_WEIGHT = 0.1
TREES_WEIGHT = 0.4

_N_SQUARINGS = 5  # close to exp where decisions are made, yet finite for any number of rows
_EXPONENT = 2**_N_SQUARINGS
# As float32, so that float32 arguments are not widened.
_ZERO, _EPSILON, _THIRD = np.array([0, 1e-6, 1 / 3], dtype=np.float32)


@helper
def to_bayes_factor(statistic: float) -> float:
    """Return about exp(statistic / 2) - 1, as a power that vectorizes and does not overflow."""
    value = 1.0 + statistic * (0.5 / _EXPONENT)
    for _ in range(_N_SQUARINGS):
        value *= value
    return value - 1.0


def to_score(bayes_factors: np.ndarray) -> np.ndarray:
    """Invert `to_bayes_factor`."""
    return 2 * _EXPONENT * np.expm1(np.log1p(bayes_factors) / _EXPONENT)


@helper
def compute_squared_z(deviation: float, variance: float, skew: float) -> float:
    """Return deviation² / variance, damped as in Bernstein's inequality on the skewed side.

    `skew` is the sum's third cumulant over its variance. Without the damping, a rare binary column
    that coincides twice with a rare class would outscore real effects.
    """
    damping = max(deviation * skew, _ZERO) * _THIRD
    return deviation * deviation / (variance + damping + _EPSILON)


@helper
def reduce_chi_squared(total: float, n_terms: float) -> float:
    """Map a chi-squared `total` with `n_terms` degrees of freedom to the scale of one degree."""
    excess = max(total - n_terms, _ZERO)
    return excess * excess / (n_terms + n_terms + excess + _EPSILON)
