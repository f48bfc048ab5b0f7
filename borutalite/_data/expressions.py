"""Evaluate polars expressions that are passed as arguments of `fit`."""

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw

from .sources import is_instance_of


def is_expression(argument: Any) -> bool:
    """Return whether `argument` is a polars expression, or a list that contains one."""
    items = argument if isinstance(argument, list | tuple) else [argument]
    return any(
        is_instance_of(item, "polars", "Expr") for item in items[:2]
    )  # a list of values can be long


def find_input_columns(argument: Any, name: str, X: Any) -> list[Hashable]:
    """Return the columns of `X` that the expression `argument` reads, with selectors expanded."""
    polars = nw.dependencies.get_polars()
    if not isinstance(X, polars.DataFrame | polars.LazyFrame):
        raise TypeError(f"{name} is a polars expression, which needs a polars frame as X.")
    empty_frame = polars.LazyFrame(schema=X.collect_schema())
    pending = list(argument) if isinstance(argument, list | tuple) else [argument]
    columns: list[Hashable] = []
    try:
        while pending:
            expression = pending.pop()
            if isinstance(expression, str) or expression.meta.is_column_selection():
                columns += empty_frame.select(expression).collect_schema().names()
            else:
                pending += expression.meta.pop()
    except polars.exceptions.ColumnNotFoundError as error:
        raise ValueError(f"{name} names a column that X does not have: {expression}.") from error
    return list(dict.fromkeys(columns))


def evaluate_expression(argument: Any, inputs: Any, X: Any) -> Any:
    """Evaluate `argument` on `inputs`, a frame with the columns of `X` that it reads.

    The other columns are restored as nulls, because a selector can refer to positions and dtypes.
    """
    polars, input_labels = nw.dependencies.get_polars(), set(inputs.columns)
    columns = (
        polars.col(label) if label in input_labels else polars.lit(None, dtype).alias(label)
        for label, dtype in X.collect_schema().items()
    )
    return inputs.lazy().select(columns).select(argument).collect()
