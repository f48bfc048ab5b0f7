"""The row subsample on which a tall table is cross-validated."""

import numpy as np

from ..._data.dataset import Dataset

_MAX_ROWS = 50_000  # gives a score to a few thousandths, so more rows only cost time
_MIN_ROWS_PER_CLASS = 2_000  # with fewer, the loss of that class would be too noisy


def subsample_rows(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Return about `_MAX_ROWS` rows. Rare classes are oversampled, with inverse weights."""
    n_rows, output = dataset.table.n_rows, dataset.outputs[0]
    if n_rows <= _MAX_ROWS:
        return dataset
    probabilities = np.full(n_rows, _MAX_ROWS / n_rows)
    if output.is_classification:
        class_sizes = np.bincount(output.classes)
        min_class_size = min(_MIN_ROWS_PER_CLASS, _MAX_ROWS / len(class_sizes))
        probabilities = np.clip(min_class_size / class_sizes[output.classes], probabilities, 1)
    if np.ptp(probabilities):
        dataset = dataset.scale_weights(probabilities.min() / probabilities)
    return dataset.take(np.flatnonzero(rng.random(n_rows) < probabilities))
