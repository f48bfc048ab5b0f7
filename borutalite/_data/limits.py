"""Size limits, which are checked before any input is converted."""

from numbers import Integral
from typing import Any

MAX_ROWS = 100_000_000  # each takes at least 64 bytes, and has a 32-bit index
MAX_COLUMNS = 2_000_000  # each stores two scores per round
MAX_CELLS = 10_000_000_000  # the forest stores one byte for each cell of a dense table
MAX_REMOTE_ROWS, MAX_REMOTE_CELLS = 2_000_000_000, 10**13  # if a cluster stores those bytes
MAX_LOADED_CELLS = 250_000_000  # of a lazy table, for its group means or a neighbour search
MAX_COVARIATE_TERMS = 5000  # inverting their Gram matrix takes about a minute
MAX_STORED_VALUES = 1_000_000_000  # of a sparse table; binning takes about fifty bytes for each
MAX_TERMS = 2_000_000_000  # contributions take eight bytes each
MIN_ROWS = 6  # two classes of three rows are perfectly separated by chance with probability 0.1


def check_size(
    n_rows: int,
    n_columns: int,
    n_stored: int | None = None,
    is_remote: bool = False,
    name: str = "X",
) -> None:
    """Raise if the table `name` is empty or exceeds a size limit.

    `n_stored` is the number of stored values of a sparse table. It is limited instead of the cells.
    """
    for count, unit in [(n_rows, "sample"), (n_columns, "feature")]:
        if count == 0:
            raise ValueError(
                f"{name} is empty: it has 0 {unit}(s) (shape={(n_rows, n_columns)}) while a "
                "minimum of 1 is required."
            )
    _check_limit(name, n_rows, MAX_REMOTE_ROWS if is_remote else MAX_ROWS, "rows")
    _check_limit(name, n_columns, MAX_COLUMNS, "columns")
    if n_stored is None:
        max_cells = MAX_REMOTE_CELLS if is_remote else MAX_CELLS
        _check_limit(name, n_rows * n_columns, max_cells, "cells (rows times columns)")
    else:
        _check_limit(name, n_stored, MAX_STORED_VALUES, "stored values")


def _check_limit(name: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ValueError(
            f"{name} has {count:,} {unit}, past the size limit of {limit:,}. Sample the rows, or "
            "select from a subset of the columns at a time."
        )


def get_declared_shape(values: Any) -> tuple[int, ...]:
    """Return the shape that `values` declares without being converted or computed, or ()."""
    if isinstance(values, list | tuple | range):
        return len(values), *(get_declared_shape(values[0]) if values else ())
    shape = getattr(values, "shape", ())
    return tuple(shape) if all(isinstance(size, Integral) for size in shape) else ()


def check_argument_size(values: Any, name: str, n_rows: int, is_remote: bool) -> None:
    """Raise if the argument `name` has more than `n_rows` rows, or exceeds a size limit."""
    length, width, *_ = *get_declared_shape(values), 1, 1
    if length > n_rows:
        raise ValueError(describe_length_mismatch(name, length, n_rows))
    check_size(n_rows, max(width, 1), is_remote=is_remote, name=name)


def describe_length_mismatch(name: str, length: int, n_rows: int) -> str:
    return (
        f"X and {name} have inconsistent numbers of samples: X has {n_rows} rows and the length of "
        f"{name} is {length}."
    )


def check_loaded_size(n_cells: int, finding: str, remedy: str) -> None:
    """Raise if allowing for the dependence in `finding` would load too much of a lazy table.

    `remedy` is what the user can pass instead.
    """
    if n_cells > MAX_LOADED_CELLS:
        raise ValueError(
            f"X seems to hold {finding}. Allowing for that would load {n_cells:,} cells, past the "
            f"size limit of {MAX_LOADED_CELLS:,}. Pass {remedy}, or shuffle='rows' if the rows are "
            "independent."
        )


def check_covariate_terms(n_terms: int, n_rows: int) -> None:
    if 2 * n_terms > n_rows + MIN_ROWS:
        raise ValueError(
            f"{n_rows} rows are too few to adjust for the {n_terms} terms of covariates."
        )
    if n_terms > MAX_COVARIATE_TERMS:
        raise ValueError(
            f"covariates has {n_terms:,} levels and other terms, past the size limit of "
            f"{MAX_COVARIATE_TERMS:,}. Pass the column with the most levels as strata."
        )


def check_term_count(n_terms: int) -> None:
    """Raise if `contributions` would return too many terms."""
    if n_terms > MAX_TERMS:
        raise ValueError(
            f"The result would hold {n_terms:,} terms, past the size limit of {MAX_TERMS:,}. "
            "Explain fewer rows at a time."
        )


def check_enough_rows(n_rows: int, qualifier: str = "") -> None:
    """Raise if even a perfect predictor could not be significant in `n_rows` rows.

    `qualifier` describes the counted rows in the message, as in " with a positive weight".
    """
    if n_rows < MIN_ROWS:
        raise ValueError(
            f"Too few rows for a permutation test: X has {n_rows} sample(s){qualifier}, and at "
            f"least {MIN_ROWS} are needed."
        )
