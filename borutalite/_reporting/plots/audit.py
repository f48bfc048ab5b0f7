"""The bar chart of an audit: each column's importance beside that of its shadow."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from .labels import describe_omitted_columns, format_names
from .style import BLUE, DARK_GREY, GREY, ORANGE, prepare_row_axes, set_title_and_legend

_BAR_HEIGHT = 0.38  # in rows; two bars leave a gap to the next row


def plot_audit(
    table: pd.DataFrame, best_shadow: float, title: str, top: int, ax: Axes | None
) -> Axes:
    """Draw the first `top` rows of an audit's `table`, and return the axes."""
    plotted = table.head(top)
    ax = prepare_row_axes(ax, format_names(list(plotted.index)), row_height=0.36)
    y, colours = np.arange(len(plotted)), np.where(plotted["significant"], BLUE, ORANGE)
    ax.barh(y - _BAR_HEIGHT / 2, plotted["importance"], _BAR_HEIGHT, color=colours)
    ax.barh(y + _BAR_HEIGHT / 2, plotted["shadow_importance"], _BAR_HEIGHT, color=GREY)
    line = ax.axvline(
        best_shadow, color=DARK_GREY, linestyle="--", linewidth=1, label="best shadow"
    )
    ax.set_xlabel("mean importance" + describe_omitted_columns(len(plotted), len(table)))
    legend_colours = {"significant": BLUE, "not significant": ORANGE, "its shadow": GREY}
    patches = [Patch(color=colour, label=label) for label, colour in legend_colours.items()]
    set_title_and_legend(ax, title, [*patches, line])
    return ax
