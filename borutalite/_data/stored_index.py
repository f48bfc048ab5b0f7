"""Find a pandas index that was stored as Arrow or Parquet columns. It is not a feature."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

from .sources import is_instance_of

# The names that Arrow and Dask give an unnamed index. polars keeps them, and drops the metadata.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def find_stored_index(X: Any, labels: Sequence[Hashable] | None) -> list[Hashable]:
    """Return the labels of the columns of `X` that hold the levels of a pandas index."""
    is_arrow = is_instance_of(X, "pyarrow", "Table") or is_instance_of(
        X, "pyarrow.dataset", "Dataset"
    )
    metadata = (is_arrow and X.schema.pandas_metadata) or {}
    index_columns = metadata.get("index_columns", [])
    return [
        label
        for label in labels or []
        if isinstance(label, str) and (label in index_columns or _UNNAMED_INDEX.fullmatch(label))
    ]
