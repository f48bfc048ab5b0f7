"""Empirical Bayes variance moderation, for few rows and many columns on one scale.

A few values can lie close together by chance, and then a tiny difference between classes looks like
a large effect. Columns in mixed units share no prior variance, and are left unchanged.
"""

import numpy as np
from scipy.special import polygamma

from ..._data.column import ColumnKind
from ..._data.table import Table
from .binning import get_small_sample_weight

_MIN_COLUMNS = 200  # enough to estimate how similar the variances are
_MIN_PRIOR_DF, _MAX_PRIOR_DF = 1, 8  # degrees of freedom; columns in mixed units give fewer
_OTHER_UNIT_RATIO = 50  # a column with that much less variance than the median is in another unit


def compute_moderation_factors(table: Table) -> np.ndarray | None:
    """Return each column's own share of its moderated variance, as a factor for its scores and its
    shadow's. None if moderation does not apply."""
    weight = get_small_sample_weight(table.n_rows)
    if not weight or table.n_columns < _MIN_COLUMNS:
        return None
    with np.errstate(all="ignore"):
        variances = table.read().var(axis=0, dtype=float)
    is_numeric = np.isfinite(variances) & (variances > 0) & (table.kinds == ColumnKind.NUMBER)
    if is_numeric.sum() < _MIN_COLUMNS:
        return None
    sample_df, prior_variance = table.n_rows - 1, np.median(variances[is_numeric])
    # With a prior of d degrees of freedom, the log of the true variances has a variance of about
    # 2/d + 2/d². The rest of the observed variance is sampling error.
    excess = max(np.log(variances[is_numeric]).var() - polygamma(1, sample_df / 2), 1e-9)
    prior_df = min(_MAX_PRIOR_DF, (1 + np.sqrt(1 + 2 * excess)) / excess)
    if prior_df < _MIN_PRIOR_DF:
        return None
    is_numeric &= variances * _OTHER_UNIT_RATIO > prior_variance
    variances = np.where(is_numeric, variances, prior_variance)
    return 1 / (1 + weight * prior_df * prior_variance / (sample_df * variances))
