"""The elimination path: the cross-validated score against the number of columns."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from ..._inference.result import Result
from .labels import format_names
from .style import BLUE, PLAIN_TEXT, VERMILION, prepare_axes, set_title_and_legend

_MAX_LABELLED_STEPS = 12  # further labels would overlap on the logarithmic axis


def plot_path(result: Result, n_selected: int, top: int, ax: Axes | None) -> Axes:
    """Draw the path, label up to `top` steps that add a single column, and return the axes."""
    path = result.path
    if path is None:
        raise ValueError("plot('path') needs a fit with select='compact' or max_features.")
    if not len(path.sizes):
        raise ValueError("There is no path to plot: no column subset predicted held-out rows.")
    ax, sizes, scores = prepare_axes(ax), path.sizes, path.scores
    ax.fill_between(sizes, scores - path.errors, scores + path.errors, color=BLUE, alpha=0.15, lw=0)
    (line,) = ax.plot(sizes, scores, "o-", color=BLUE, label="score, with its standard error")
    marker = ax.axvline(max(n_selected, 1), color=VERMILION, linestyle="--", label="selected")

    single_steps = np.flatnonzero(np.diff(sizes, prepend=0) == 1)[: min(top, _MAX_LABELLED_STEPS)]
    names = result.names
    labels = format_names([names[path.order[sizes[step] - 1]] for step in single_steps])
    for step, label in zip(single_steps, labels, strict=True):
        # The label extends away from the nearer edge of the axes.
        is_in_lower_half = scores[step] < (scores.min() + scores.max()) / 2
        ax.annotate(
            label,
            (sizes[step], scores[step]),
            (0, 9 if is_in_lower_half else -9),
            textcoords="offset points",
            rotation=90,
            ha="center",
            va="bottom" if is_in_lower_half else "top",
            size="small",
            **PLAIN_TEXT,
        )
    ax.set(xscale="log", xlabel="number of columns", ylabel="share of held-out error explained")
    ticks = sorted({*(2 ** np.arange(int(np.log2(sizes[-1])) + 1)).tolist(), max(n_selected, 1)})
    ax.set_xticks(ticks, list(map(str, ticks)))
    ax.xaxis.set_minor_locator(NullLocator())
    title = f"{n_selected:,} of {sizes[-1]:,} candidate columns selected"
    set_title_and_legend(ax, title, [line, marker])
    return ax
