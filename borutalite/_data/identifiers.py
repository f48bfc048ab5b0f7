"""Find numeric row identifiers. In a table that is sorted by its target, they leak the target.

Text identifiers need no rule, because levels that occur once share a single code.
"""

import re
from functools import cache

import numpy as np
import pandas as pd

from .column import ColumnKind
from .table import Table
from .target import Output

IDENTIFIER_NAME = re.compile(r"[a-z](Id|ID)$|(?i:(^|[^a-z])id$|^id[^a-z]|^index$|^unnamed: 0$|^$)")
SUBJECT_NAME = re.compile(
    IDENTIFIER_NAME.pattern + r"|(?i:^(subject|patient|participant|person|animal|user|customer)s?$)"
)
# From coarse to fine. They must match the whole column name: a longer name is usually a duration.
TIME_NAMES = (
    ("year", "yr"),
    ("quarter", "qtr"),
    ("month",),
    ("week",),
    ("day",),
    ("date", "datetime", "timestamp", "period", "wave", "visit"),
    ("hour",),
    ("minute",),
    ("time", "t"),
)
_MIN_ROWS = 20  # fewer integers are often distinct by chance


def find_identifiers(table: Table, outputs: list[Output]) -> np.ndarray:
    """Return the mask of the identifier columns.

    An identifier holds distinct integers. Either its name matches `IDENTIFIER_NAME`, or it is a row
    counter in a table that is sorted by one of the `outputs`.
    """
    is_identifier = np.zeros(table.n_columns, dtype=bool)
    if table.n_rows < _MIN_ROWS:
        return is_identifier
    is_sorted_by_target = cache(lambda: any(output.is_sorted() for output in outputs))
    for j in _find_candidates(table):
        name = str(table.labels[j]) if table.labels else f"x{j}"
        if IDENTIFIER_NAME.search(name):
            is_identifier[j] = len(pd.unique(table.read_unmasked_column(j))) == table.n_rows
        elif is_sorted_by_target() and not _is_time_name(name):
            is_identifier[j] = _is_row_counter(table.read_unmasked_column(j))
    return is_identifier


def _find_candidates(table: Table) -> np.ndarray:
    """Return the numeric columns whose first rows are distinct integers."""
    rows, numeric_columns = np.arange(_MIN_ROWS), np.flatnonzero(table.kinds == ColumnKind.NUMBER)
    distinct_counts = table.storage.count_distinct_values(rows, numeric_columns)
    columns = numeric_columns[distinct_counts == _MIN_ROWS]
    head = table.read(rows, columns)
    return columns[((head == np.rint(head)) & np.isfinite(head)).all(axis=0)]


def _is_time_name(name: str) -> bool:
    return any(name.strip().lower() in synonyms for synonyms in TIME_NAMES)


def _is_row_counter(values: np.ndarray) -> bool:
    """Return whether `values` are strictly monotonic, and most of their steps are 1."""
    steps = np.diff(values)
    steps *= np.sign(steps[0])
    return bool(steps.min() == 1 and (steps == 1).mean() > 0.5)
