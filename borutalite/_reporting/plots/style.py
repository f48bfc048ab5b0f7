"""The palette, axes and titles that all plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# From Okabe and Ito's palette, which is safe for colour-blind readers.
BLUE, ORANGE, VERMILION = "#0072B2", "#E69F00", "#D55E00"
GREY, DARK_GREY = "#A6A6A6", "#333333"
GRID_COLOUR = "#E8E8E8"
DECISION_COLOURS = {"confirmed": BLUE, "tentative": ORANGE, "rejected": GREY}

# Text properties for user-supplied strings, in which "$" and "_" must not be parsed as TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def prepare_axes(ax: Axes | None, height: float = 5.2, width: float = 9) -> Axes:
    """Return `ax` in the shared style. If it is None, create a figure of that size in inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def prepare_row_axes(ax: Axes | None, labels: Sequence[str], row_height: float = 0.28) -> Axes:
    """Return axes with one row for each label, at y = 0, 1, ... from the top."""
    ax = prepare_axes(ax, 1.7 + row_height * len(labels), 7.5 + 0.08 * max(map(len, labels)))
    ax.set_yticks(range(len(labels)), labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=GRID_COLOUR)
    return ax


def set_title_and_legend(ax: Axes, title: str, handles: Sequence[Any] = ()) -> None:
    """Set the title, and put a one-line legend between it and the axes, where it hides no data."""
    ax.set_title(title, loc="left", fontweight="bold", pad=24 if handles else 8, **PLAIN_TEXT)
    if handles:
        ax.legend(
            handles=handles,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=len(handles),
            frameon=False,
            borderaxespad=0.1,
            borderpad=0.2,
            columnspacing=1.2,
            handlelength=1.4,
            fontsize="small",
        )
