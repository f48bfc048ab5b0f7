"""Carry a transformation of the rows over to each type of target."""

from dataclasses import replace

import numpy as np

from ..._data.target import Innovations, Output
from ..scores import ROUNDING


def is_continuous(output: Output) -> bool:
    return output.task == "regression"


def replace_series(output: Output, series: np.ndarray, weights: np.ndarray | None = None) -> Output:
    """Return `output` with transformed `series`, which `encode_output` gave.

    Classes and survival times are kept beside them, for an estimator that needs those. A classifier
    samples rows by their `weights`, which default to the size of the series.
    """
    if is_continuous(output):  # positive, since an estimator may require that
        return Output(series[0] - series[0].min() + 1, "regression")
    weights = np.abs(series).max(axis=0) if weights is None else weights
    weights = np.clip(weights, ROUNDING, 1 if output.is_classification else ROUNDING)
    values = output.values if output.is_classification else series[0]
    return replace(output, values=values, innovations=Innovations(series, weights))
