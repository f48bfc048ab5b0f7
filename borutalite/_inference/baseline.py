"""A detected dependence is a guess, and a guess must not reject a column.

The *baseline* is the same selection with only the dependence that the user declared.
"""

import numpy as np

from .._dependence.null_model import TestDesign
from .history import CONFIRMED

_STRUCTURE_NAMES = {"groups": "subjects", "time": "time", "coordinates": "locations"}


def explain_dispute(design: TestDesign) -> str:
    """Return the note of a column that the baseline does not reject, and `design` does."""
    names = [_STRUCTURE_NAMES[name] for name in design.detected] or ["resampled rows"]
    return f"not confirmed given the detected {' and '.join(names)}"


def explain_losses(design: TestDesign, is_confirmed: np.ndarray, baseline: np.ndarray) -> str:
    """Return a warning if detection costs at least half of the `baseline`'s confirmations."""
    n_baseline = np.count_nonzero(baseline == CONFIRMED)
    n_lost = np.count_nonzero((baseline == CONFIRMED) & ~is_confirmed)
    if not n_lost or 2 * n_lost < n_baseline:
        return ""
    arguments = " and ".join(f"{name}=" for name in design.detected)
    remedy = f"Pass {arguments} if that is right" if arguments else "Select before resampling"
    return (
        f"{n_lost:,} of the {n_baseline:,} column(s) that independent rows would confirm are only "
        f"tentative. {design.reason} {remedy}, or pass shuffle='rows' if the rows are independent."
    )
