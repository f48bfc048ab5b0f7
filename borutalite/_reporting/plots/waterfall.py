"""The waterfall plot of one row's contributions, from the bias to the prediction."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .labels import format_names, truncate_label, truncate_value
from .style import BLUE, DARK_GREY, PLAIN_TEXT, VERMILION, prepare_row_axes, set_title_and_legend

_SIGNIFICANT_DIGITS = 3  # of the largest step; all labels get the same decimals, so they add up
_MAX_VALUE_LENGTH = 24  # characters
_MAX_EXACT_INTEGER = 1e15  # a float has no more significant digits


class Waterfall(NamedTuple):
    """The contributions to one output of one row."""

    row: Hashable  # the row's index label
    axis_label: str  # the label of the x axis
    bias: float
    terms: np.ndarray
    features: list[Hashable]
    get_input_value: (
        Callable[[int], Any] | None
    )  # returns the row's feature value for a term's index
    outcome: tuple[str, float] | None  # the name and value of the total after the inverse link


def plot_waterfall(explanation: Waterfall, top: int, ax: Axes | None) -> Axes:
    """Draw the `top` terms by magnitude and the sum of the others, and return the axes."""
    steps, labels = _list_steps(explanation, top)
    totals = explanation.bias + np.cumsum([0, *steps])
    scale = np.abs(steps).max() or abs(explanation.bias) or 1
    decimals = max(0, _SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(scale))))
    rounded_totals = np.round(totals, decimals) + 0.0  # the addition turns -0.0 into 0.0

    ax = prepare_row_axes(ax, ["bias", *labels, "total"], row_height=0.32)
    colours = np.where(np.array(steps) < 0, VERMILION, BLUE)
    y = np.arange(len(totals))
    bars = ax.barh(y[1:], steps, 0.66, left=totals[:-1], color=colours)
    step_labels = [f"{step:+,.{decimals}f}" for step in np.diff(rounded_totals)]
    ax.bar_label(bars, step_labels, padding=4, size="small")
    ax.vlines(totals, y, y + 1, color=DARK_GREY, linewidth=0.6)
    for marker_y, index in [(0, 0), (len(totals), -1)]:
        ax.plot(totals[index], marker_y, "D", color=DARK_GREY)
        ax.annotate(
            f"{rounded_totals[index]:,.{decimals}f}",
            (totals[index], marker_y),
            (8, 0),
            textcoords="offset points",
            va="center",
        )
        ax.get_yticklabels()[marker_y].set_fontweight("bold")
    margin = 0.18 * (np.ptp(totals) or 1)
    ax.set_xlim(totals.min() - margin, totals.max() + margin)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.set_xlabel(explanation.axis_label, **PLAIN_TEXT)
    set_title_and_legend(ax, _format_title(explanation))
    return ax


def _list_steps(explanation: Waterfall, top: int) -> tuple[list[float], list[str]]:
    """Return the length and the label of each bar."""
    terms, get_value = explanation.terms, explanation.get_input_value
    order = np.argsort(-np.abs(terms), kind="stable")
    plotted, omitted = order[:top], order[top:]
    steps, labels = list(terms[plotted]), format_names([explanation.features[j] for j in plotted])
    if get_value:
        labels = [
            f"{label} = {_format_value(get_value(j))}"
            for label, j in zip(labels, plotted, strict=True)
        ]
    if len(omitted):
        steps.append(terms[omitted].sum())
        labels.append(f"{len(omitted):,} more")
    return steps, labels


def _format_title(explanation: Waterfall) -> str:
    title = f"Row {truncate_label(explanation.row)}"
    if not explanation.outcome:
        return title
    name, value = explanation.outcome
    text = f"{value:.1%}" if name == "probability" else _format_value(value, digits=4)
    return f"{title}: {name} {text}"


def _format_value(value: Any, digits: int = 6) -> str:
    """Return a label for any cell value. A large float is written in full, without an exponent."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        value = float(value)
        is_large = 10**digits <= abs(value) < _MAX_EXACT_INTEGER
        return f"{value:.0f}" if is_large else f"{value:.{digits}g}"
    return truncate_value(value, _MAX_VALUE_LENGTH) or "blank"
