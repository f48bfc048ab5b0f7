"""Check that the values of an argument can be paired with the rows of `X` by position."""

from typing import Any

import numpy as np
import pandas as pd

from .column import read_column
from .frames import get_column
from .sources import Source
from .sources.dask_row_order import RowOrder, get_row_order
from .table import Table
from .user_warnings import warn_user

_PROBE_ROWS = 1024  # two different row orders do not agree in this many rows


def check_row_order(source: Source, table: Table, feature_indices: np.ndarray, name: str) -> None:
    """Raise if the argument `name` cannot be paired because `source` has no reproducible order.

    `table` holds the columns of `source` at `feature_indices`.
    """
    if source.is_shuffled or (
        source.order_can_vary and not _matches_single_column_query(source, table, feature_indices)
    ):
        raise ValueError(
            f"{name} cannot be paired with X, whose row order changes from one read to the "
            f"next, as after a join or a shuffle. Pass {name} as the name of a column of X, or "
            "collect, persist or sort X first."
        )


def _matches_single_column_query(source: Source, table: Table, feature_indices: np.ndarray) -> bool:
    """Return whether a query for one column returns the rows of `table` in the same order.

    A separate argument was probably computed by such a query. The column with the most distinct
    values is the most sensitive to a reordering.
    """
    column = int(table.count_distinct_values(_PROBE_ROWS).argmax())
    fetched_frame = source.fetch([int(feature_indices[column])])
    fetched = read_column(get_column(fetched_frame, 0), "").values
    if len(fetched) != table.n_rows:
        return False
    rows = table.sample_rows(_PROBE_ROWS)
    expected = table.read(rows, np.array([column]))[:, 0]
    tolerance = np.finfo(np.float32).eps
    return np.allclose(fetched[rows], expected, rtol=tolerance, atol=0, equal_nan=True)


def align_rows(X: Any, x_index: pd.Index | None, argument: Any, values: Any, name: str) -> Any:
    """Return `values`, the in-memory form of `argument`, in the row order of `X`.

    `x_index` is the pandas or Dask index of `X`, or None if it is unknown. Rows are paired by
    position, with one exception: `dask.dataframe.from_pandas` sorts rows by their index, and if it
    sorted only one of `X` and `argument`, they are paired by label. Raise if Dask reordered only
    one of them and the labels cannot restore the pairing.
    """
    x_order, argument_order = get_row_order(X), get_row_order(argument)
    only_one_is_sorted = _are_opposite(
        x_order.is_sorted_by_index, argument_order.is_sorted_by_index
    )
    only_one_is_reordered = _are_opposite(x_order.is_reordered, argument_order.is_reordered)
    has_indexes = x_index is not None and isinstance(values, pd.Series | pd.DataFrame)

    if has_indexes and not only_one_is_reordered:
        if values.index.equals(x_index):
            # Equal indexes confirm the pairing, unless the unsorted one was reset.
            if not (_may_be_reset(x_index, x_order) or _may_be_reset(values.index, argument_order)):
                return values
        elif _has_same_labels(x_index, values.index):
            _warn_index_order(name, is_paired_by_label=only_one_is_sorted)
            return values.loc[x_index] if only_one_is_sorted else values

    if only_one_is_sorted or only_one_is_reordered:
        cause = (
            "from_pandas (without sort=False)" if only_one_is_sorted else "a sort, shuffle or join"
        )
        raise ValueError(
            f"{name} cannot be paired with X: in Dask, {cause} changed the row order of only one "
            f"of them. Keep both in one frame, and pass {name} as the name of a column."
        )
    return values


def _are_opposite(first: bool | None, second: bool | None) -> bool:
    """Return whether one flag is True and the other False. None means unknown."""
    return {first, second} == {True, False}


def _may_be_reset(index: pd.Index, order: RowOrder) -> bool:
    """Return whether `index` is a default index, which does not identify the original rows."""
    return isinstance(index, pd.RangeIndex) and not order.is_sorted_by_index


def _has_same_labels(index: pd.Index, other: pd.Index) -> bool:
    """Return whether `other` is a permutation of `index`, and the labels are unique."""
    return index.is_unique and len(index) == len(other) and index.isin(other).all()


def _warn_index_order(name: str, is_paired_by_label: bool) -> None:
    if is_paired_by_label:
        pairing = "by label, because Dask sorted them"
    else:
        pairing = f"by position; to pair them by label, pass {name}.loc[X.index]"
    warn_user(
        f"The index of {name} has the labels of X's index in another order. Rows are paired "
        f"{pairing}."
    )
