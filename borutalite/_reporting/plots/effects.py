"""The effect curves of the top columns, one panel each."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ..._inference.curves import Curve
from ..._inference.result import Result
from .labels import format_names, truncate_label, truncate_value
from .style import DARK_GREY, DECISION_COLOURS, GRID_COLOUR, ORANGE, PLAIN_TEXT, prepare_axes

_MAX_PANELS_PER_ROW = 3
_MAX_TICK_LENGTH = 16  # characters; longer labels would take the panel's space


def plot_effects(result: Result, top: int, ax: Axes | None) -> Axes:
    """Replace `ax` by a grid of up to `top` panels, and return the first."""
    curves = result.curves[:top]
    if not curves:
        raise ValueError(
            "plot('effects') has nothing to draw: the top column is an identifier, or this "
            "selector was pickled without effect curves, and needs a refit."
        )
    n_grid_columns = min(_MAX_PANELS_PER_ROW, len(curves))
    n_grid_rows = -(-len(curves) // n_grid_columns)
    if ax is None:
        figure_size = (3.6 * n_grid_columns, 0.4 + 2.7 * n_grid_rows)
        _, ax = plt.subplots(figsize=figure_size, layout="constrained")
    figure, subplot_spec = ax.figure, ax.get_subplotspec()
    if subplot_spec is None:
        raise ValueError("ax must be a subplot, for plot('effects') to divide it into panels.")
    ax.remove()
    grid, names = subplot_spec.subgridspec(n_grid_rows, n_grid_columns), result.names
    titles = format_names([names[curve["column"]] for curve in curves])
    panels: list[Axes] = []
    for k, (curve, title) in enumerate(zip(curves, titles, strict=True)):
        shares_y_axis = k > 0 and curve["axis"] == curves[0]["axis"]
        panel = figure.add_subplot(grid[k], sharey=panels[0] if shares_y_axis else None)
        _draw_curve(prepare_axes(panel), curve, result)
        panel.set_title(title, loc="left", size="medium", fontweight="bold", **PLAIN_TEXT)
        if k % n_grid_columns == 0 or curve["axis"] != curves[k - 1]["axis"]:
            panel.set_ylabel(truncate_label(curve["axis"]), **PLAIN_TEXT)
        panels.append(panel)
    return panels[0]


def _draw_curve(ax: Axes, curve: Curve, result: Result) -> None:
    """Draw each bin's mean with two standard errors. A line joins the numeric bins."""
    column, positions = curve["column"], np.arange(len(curve["x"]))
    is_numeric = np.array([not isinstance(x, str) and not np.isnan(x) for x in curve["x"]])
    decision_colour = DECISION_COLOURS[result.decision[column]]
    colours = decision_colour, (DARK_GREY if decision_colour == ORANGE else ORANGE)
    lines = []
    for means, errors, colour in zip(curve["means"], curve["errors"], colours, strict=False):
        ax.errorbar(positions, means, 2 * errors, fmt="o", color=colour, markersize=4, linewidth=1)
        lines += ax.plot(positions[is_numeric], means[is_numeric], color=colour)
    if len(lines) == 2:
        partner = truncate_label(result.names[result.partners[column]], _MAX_TICK_LENGTH)
        legend = ax.legend(
            lines, [f"low {partner}", f"high {partner}"], frameon=False, fontsize="small"
        )
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)
    labels = [_format_tick(x) for x in curve["x"]]
    ax.set_xticks(positions, labels, rotation=40, ha="right", size="small", **PLAIN_TEXT)
    ax.grid(axis="y", color=GRID_COLOUR)


def _format_tick(x: str | float) -> str:
    if isinstance(x, str):
        return truncate_value(x, _MAX_TICK_LENGTH)
    return "missing" if np.isnan(x) else f"{x:.4g}"
