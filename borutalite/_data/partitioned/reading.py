"""Convert one raw partition to numbers, and check that it holds the rows of the first reading."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..column import Column, ColumnKind, convert_arrow, to_numpy_array
from ..containers import get_column_labels
from ..frames import get_column, read_columns
from ..storage.base import ALL, Storage
from ..storage.dense import ColumnStorage
from ..storage.hashing import hash_rows

_CHECKSUM_STRIDE = 17  # rows; cheap beside the reading, and no reordering spares all of them
UNSTABLE_ROWS_MESSAGE = (
    "X gave other rows, or another order of rows, when it was read again, as a shuffle, a join or "
    "a random sample may. Collect, persist or sort it, or write it to files, first."
)


class Fingerprint(NamedTuple):
    """Identifies the rows of a partition, and their order."""

    n_rows: int
    checksums: np.ndarray  # one for each column


def factorize_column(partition: Any, column_index: int) -> tuple[np.ndarray, Any]:
    """Return a code for each row, or -1 where it is missing, and the value of each code."""
    column = convert_arrow(get_column(partition, column_index))
    if isinstance(column, pd.Series | np.ndarray):
        return pd.factorize(column)
    # With its nulls, a column of integers would be rounded to floats.
    codes, is_known = np.full(len(column), -1), ~column.is_null().to_numpy()
    codes[is_known], distinct = pd.factorize(to_numpy_array(column.drop_nulls()))
    return codes, distinct


def convert_partition(partition: Any, encoded: dict[int, np.ndarray]) -> tuple[Storage, np.ndarray]:
    """Return its values and each column's kind, given the values of the `encoded` columns."""
    known = {j: Column(values, ColumnKind.NUMBER) for j, values in encoded.items()}
    storage, kinds = read_columns(partition, get_column_labels(partition), known)
    return storage.convert_to_numpy() if isinstance(storage, ColumnStorage) else storage, kinds


def compute_fingerprint(storage: Storage, codes: dict[int, np.ndarray]) -> Fingerprint:
    """Hash each column in row order. The `codes` of a text column replace its values."""
    rows = slice(None, None, _CHECKSUM_STRIDE)
    with np.errstate(over="ignore"):  # single precision ignores the rounding of parallel sums
        sample = storage.read(rows, ALL).astype(np.float32)
    for j, column_codes in codes.items():
        sample[:, j] = column_codes[rows]
    return Fingerprint(storage.shape[0], hash_rows(sample.T)[:, 0])


def run_on_partition(
    lookups: dict[int, np.ndarray],
    expected: Fingerprint,
    steps: list[Callable[[Any], Any]],
    partition: Any,
) -> Any:
    """Encode the text columns of `partition` by their `lookups`, and apply the `steps`."""
    codes = {j: factorize_column(partition, j)[0] for j in lookups}
    has_other_levels = any(codes[j].max() + 2 != len(lookups[j]) for j in lookups)
    if len(partition) != expected.n_rows or has_other_levels:
        raise ValueError(UNSTABLE_ROWS_MESSAGE)
    result = convert_partition(partition, {j: lookups[j][codes[j]] for j in lookups})[0]
    if not np.array_equal(compute_fingerprint(result, codes).checksums, expected.checksums):
        raise ValueError(UNSTABLE_ROWS_MESSAGE)
    for step in steps:
        result = step(result)
    return result
