"""Time calls, and print the results as Markdown tables."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np


def time_call(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the elapsed seconds and the result of one call."""
    start_time = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start_time, result


def measure_median_seconds(
    function: Callable[..., Any], *arguments: Any, repeats: int = 3
) -> float:
    """Return the median duration of `repeats` calls."""
    return float(np.median([time_call(function, *arguments)[0] for _ in range(repeats)]))


def print_header(*names: str) -> None:
    """Print the header of a table."""
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells: Any) -> None:
    """Print one row of a table, with three significant digits for floats."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
