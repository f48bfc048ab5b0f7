"""Convert the outputs of a dataset to the `y` that an estimator expects."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..._adapters.estimators import get_adapter, supports_original_labels
from ..._data.target import Output
from .cleaning import clean_target

_N_RELEVANCE_GRADES = 5  # for a ranker whose target is not a non-negative integer


def build_training_target(
    model: Any, outputs: list[Output], train_rows: np.ndarray | slice
) -> np.ndarray:
    """Return `y` for all rows.

    Classes keep their original labels, to which parameters may refer, unless the `model` needs the
    classes in `train_rows` numbered from 0.
    """
    columns = [_convert_output(model, output, train_rows) for output in outputs]
    if not get_adapter(model).needs_multiple_outputs:
        return columns[0]
    return np.column_stack(
        [
            column if output.is_classification else column / column.std()
            for column, output in zip(columns, outputs, strict=True)
        ]
    )


def build_evaluation_target(
    model: Any, outputs: list[Output], training_target: np.ndarray
) -> np.ndarray:
    """Return `training_target`, or the standardised output if the `model` predicts a ranking."""
    if not get_adapter(model).predicts_ranking:
        return training_target
    values = outputs[0].values
    return (values - values.mean()) / values.std()


def _convert_output(model: Any, output: Output, train_rows: np.ndarray | slice) -> np.ndarray:
    adapter, values, survival = get_adapter(model), output.values, output.survival
    if survival and adapter.task == "survival":
        return survival.to_records()
    if survival and adapter.is_cox:  # ranks, because a time of zero cannot carry a sign
        return rankdata(survival.time) * np.where(survival.event, 1.0, -1.0)
    if adapter.is_ranker and not (values.min() >= 0 and np.array_equal(values, np.rint(values))):
        return (rankdata(values, "min") - 1) * _N_RELEVANCE_GRADES // len(values)
    if adapter.is_ranker or adapter.transforms_target:
        return values
    if not output.is_classification:
        return clean_target(values)
    if output.labels is not None:
        labels = np.array(output.labels[np.unique(output.classes, return_index=True)[1]].tolist())
        # scikit-learn rejects fractions and dates as class labels.
        is_valid = labels.dtype.kind in "biuU" or (labels.dtype.kind == "f" and not any(labels % 1))
        if is_valid and supports_original_labels(model, labels):
            return labels[output.classes]
    return np.searchsorted(np.unique(values[train_rows]), values)
