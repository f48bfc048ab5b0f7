"""The beeswarm plot of the contributions of many rows."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from .labels import describe_omitted_columns, format_names, truncate_label
from .style import (
    BLUE,
    DARK_GREY,
    GREY,
    PLAIN_TEXT,
    VERMILION,
    prepare_row_axes,
    set_title_and_legend,
)

_MAX_POINTS = 1000  # for each column; more would only overlap
_N_DENSITY_EDGES = 60  # of the histogram that scales the jitter
_MAX_JITTER = 0.36  # in rows, which leaves a gap between them
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples modulo 1 are a low-discrepancy sequence
_MAX_LEVEL_LENGTH = 18  # characters that fit in the margin
_VALUE_COLOURMAP = LinearSegmentedColormap.from_list(
    "", [BLUE, "#DDDDDD", VERMILION]
).with_extremes(bad=GREY)


def plot_summary(
    terms: np.ndarray,
    features: list[Hashable],
    data: pd.DataFrame | None,
    axis_label: str,
    top: int,
    ax: Axes | None,
) -> Axes:
    """Draw the `top` columns of the (rows, features) `terms`, and return the axes.

    The terms are centred, since their mean does not distinguish rows. The feature values in
    `data` colour the points.
    """
    terms = terms - terms.mean(axis=0)
    columns = np.argsort(-np.abs(terms).mean(axis=0), kind="stable")[:top]
    n_points = min(len(terms), _MAX_POINTS)
    rows = np.arange(n_points) * len(terms) // n_points
    ax = prepare_row_axes(ax, format_names([features[j] for j in columns]), row_height=0.36)
    edges = np.linspace(terms[:, columns].min(), terms[:, columns].max(), _N_DENSITY_EDGES)
    for y, j in enumerate(columns):
        x, colour_values = terms[rows, j], np.full(n_points, np.nan)
        if data is not None:
            values = pd.Series(np.asarray(data[j].iloc[rows]))
            if values.dtype.kind in "biufMm":
                colour_values = _normalize_ranks(values)
            else:
                _annotate_extreme_levels(ax, x, y, values)
        colours = _VALUE_COLOURMAP(colour_values)
        ax.scatter(x, y + _compute_jitter(x, edges), 9, colours, linewidths=0)
    ax.axvline(0, color=DARK_GREY, linewidth=0.6, zorder=0)
    ax.margins(x=0.14)
    omitted = describe_omitted_columns(len(columns), len(features))
    ax.set_xlabel(f"{axis_label}, relative to the mean{omitted}", **PLAIN_TEXT)
    legend_colours = {"low value": BLUE, "high value": VERMILION, "categorical or missing": GREY}
    handles = [
        Line2D([], [], color=colour, marker="o", linestyle="", label=label)
        for label, colour in legend_colours.items()
    ]
    title = f"Contributions by column in {len(terms):,} rows"
    set_title_and_legend(ax, title, handles if data is not None else ())
    return ax


def _compute_jitter(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return deterministic vertical offsets, whose range grows with the density of `x`."""
    bins = np.digitize(x, edges)
    counts = np.bincount(bins)[bins]
    ranks = np.argsort(np.argsort(x, kind="stable"))  # so that neighbours get distant offsets
    offsets = 2 * ((0.5 + ranks * _GOLDEN_RATIO) % 1) - 1
    return _MAX_JITTER * offsets * np.sqrt(counts / counts.max())


def _normalize_ranks(values: pd.Series) -> np.ndarray:
    """Return ranks scaled to [0, 1], with NaN for missing. An outlier cannot dominate them."""
    ranks = values.rank()
    return ((ranks - ranks.min()) / max(1, ranks.max() - ranks.min())).to_numpy(dtype=float)


def _annotate_extreme_levels(ax: Axes, x: np.ndarray, y: int, levels: pd.Series) -> None:
    """Label the levels with the lowest and highest mean term. They have no order to colour by."""
    means = pd.Series(x).groupby(levels.astype(str).to_numpy()).mean()
    if len(means) < 2:
        return
    for level, position, sign in [(means.idxmin(), x.min(), -1), (means.idxmax(), x.max(), 1)]:
        ax.annotate(
            truncate_label(level, _MAX_LEVEL_LENGTH),
            (position, y),
            (5 * sign, 0),
            textcoords="offset points",
            ha="left" if sign > 0 else "right",
            va="center",
            size="x-small",
            **PLAIN_TEXT,
        )
