"""`add_shadows`: shadow columns for use outside the selector."""

from typing import Any

import numpy as np

from ._data import containers
from ._data.limits import check_size
from ._data.shadow_columns import append_shadow_columns
from ._parameters import check_values, derive_entropy

_SHADOW_PREFIX = "shadow_"


def add_shadows(X: Any, random_state: Any = None) -> Any:
    """Return `X` with an independently permuted copy of each column appended.

    A shadow is independent of any target, so its importance is a draw from the null distribution.
    The result has the container type of `X`. Shadows keep their dtype, levels and missing values,
    and in a frame are named ``shadow_<name>``. Labels that are not strings become strings.

    Examples
    --------
    >>> import pandas as pd
    >>> list(add_shadows(pd.DataFrame({"age": [31, 45, 27]}), random_state=0).columns)
    ['age', 'shadow_age']
    """
    check_values(random_state=random_state)
    X = containers.to_container(X)
    check_size(X.shape[0], X.shape[1], containers.count_stored_values(X))
    labels = containers.get_column_labels(X) or []
    if not all(isinstance(label, str) for label in labels):  # scikit-learn rejects mixed types
        X = X.set_axis(containers.make_label_index([str(label) for label in labels]), axis=1)
        labels = containers.get_column_labels(X) or []
    prefix = _SHADOW_PREFIX
    while not set(labels).isdisjoint(shadow_names := [f"{prefix}{label}" for label in labels]):
        prefix += _SHADOW_PREFIX
    rng = np.random.default_rng(derive_entropy(random_state))
    return append_shadow_columns(X, shadow_names, rng)
