"""The importances of a fit beside those of the shadows: as box plots, or round by round."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..._inference.result import Result
from .labels import describe_omitted_columns, format_names
from .style import (
    DARK_GREY,
    DECISION_COLOURS,
    PLAIN_TEXT,
    prepare_axes,
    prepare_row_axes,
    set_title_and_legend,
)

_MAX_LABELLED_LINES = 12  # as many labels as fit beside the axes
_MAX_LINEAR_RATIO = 12  # of top score to threshold; beyond it, a linear axis hides the shadows
_LABEL_HEIGHT = 0.042  # one line of small text, as a fraction of the axes


def plot_selection(result: Result, kind: str, top: int, ax: Axes | None) -> Axes:
    """Draw the `top` columns for the `kind` "importance" or "history", and return the axes."""
    columns = result.order[:top]
    ax = {"importance": _draw_box_plots, "history": _draw_history}[kind](result, columns, ax)
    counts = {name: np.count_nonzero(result.decision == name) for name in DECISION_COLOURS}
    handles: list[Patch | Line2D] = [
        Patch(color=DECISION_COLOURS[decision], label=f"{decision} ({count:,})")
        for decision, count in counts.items()
    ]
    handles.append(Line2D([], [], color=DARK_GREY, linestyle="--", label="best shadow"))
    title = f"{counts['confirmed']:,} of {result.n_columns:,} columns confirmed"
    set_title_and_legend(ax, title, handles)
    ax.set_xlabel(ax.get_xlabel() + describe_omitted_columns(len(columns), result.n_columns))
    return ax


def _draw_box_plots(result: Result, columns: np.ndarray, ax: Axes | None) -> Axes:
    names = result.names
    scores = [history[~np.isnan(history)] for history in result.scores[:, columns].T]
    colours = [DECISION_COLOURS[decision] for decision in result.decision[columns]]
    labels = [*format_names([names[j] for j in columns]), "best shadow", "mean shadow"]
    ax = prepare_row_axes(ax, labels)
    ax.grid(axis="y", color="#F0F0F0")
    artists = ax.boxplot(
        [*scores, result.max_shadow_scores, result.shadow_means],
        positions=range(len(labels)),
        orientation="horizontal",
        widths=0.62,
        whis=(0, 100),
        patch_artist=True,
        manage_ticks=False,
        showcaps=False,
        showmeans=True,  # the box of a nearly constant score is too thin to see
    )
    for k, colour in enumerate([*colours, DARK_GREY, DARK_GREY]):
        artists["boxes"][k].set(facecolor=(colour, 0.45), edgecolor=colour, linewidth=1.2)
        artists["medians"][k].set(color=colour, linewidth=2.5, solid_capstyle="butt")
        artists["means"][k].set(marker="o", markersize=7, mfc=colour, mec="white", mew=0.6)
        for whisker in artists["whiskers"][2 * k : 2 * k + 2]:
            whisker.set(color=colour)
    for label in ax.get_yticklabels()[-2:]:
        label.set_fontstyle("italic")

    # A step line, since each null stratum has its own threshold.
    thresholds = np.nanmedian(result.thresholds, axis=0)[result.null_strata[columns]]
    row_edges = np.arange(len(columns) + 1) - 0.5
    x, y = np.repeat(thresholds, 2), np.repeat(row_edges, 2)[1:-1]
    ax.plot(x, y, color=DARK_GREY, linestyle="--", linewidth=1)
    _set_score_scale(ax, "x", np.concatenate([*scores, result.max_shadow_scores]), result)
    ax.set_xlabel("importance in each round")

    # The decision depends on the hits and the q-value, which the boxes do not show.
    _annotate_statistics(ax, -1, "hits", "q")
    for k, j in enumerate(columns):
        hits = f"{result.hits[j]}/{len(scores[k])}"
        _annotate_statistics(ax, k, hits, _format_qvalue(result.qvalues[j]))
    return ax


def _annotate_statistics(ax: Axes, y: int, hits: str, qvalue: str) -> None:
    """Write one row of the two text columns to the right of the axes."""
    style: dict[str, Any] = {"size": "small", "ha": "right", "va": "center"}
    for offset, text in [(42, hits), (84, qvalue)]:
        ax.annotate(
            text,
            (1, y),
            (offset, 0),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            annotation_clip=False,
            **style,
        )


def _format_qvalue(qvalue: float) -> str:
    return "<0.001" if qvalue < 0.001 else f"{qvalue:.3f}"


def _draw_history(result: Result, columns: np.ndarray, ax: Axes | None) -> Axes:
    ax, scores = prepare_axes(ax), result.scores
    rounds = np.arange(1, result.n_rounds + 1)
    for j in columns[::-1]:
        colour = DECISION_COLOURS[result.decision[j]]
        ax.plot(rounds, scores[:, j], color=colour, linewidth=1.3, marker=".", markersize=3)
    ax.plot(rounds, result.max_shadow_scores, color=DARK_GREY, linestyle="--", linewidth=1.8)
    _set_score_scale(ax, "y", np.append(scores[:, columns], result.max_shadow_scores), result)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="round", ylabel="importance")

    # Label the lines that reach the last round. Each label moves down to clear the previous one.
    active = columns[~np.isnan(scores[-1, columns])][:_MAX_LABELLED_LINES]
    names, label_y = result.names, 1.04
    labels = dict(zip(active, format_names([names[j] for j in active]), strict=True))
    ax.autoscale_view()
    for j in active[np.argsort(-scores[-1, active])]:
        endpoint = (rounds[-1], scores[-1, j])
        label_y = min((ax.transData - ax.transAxes).transform(endpoint)[1], label_y - _LABEL_HEIGHT)
        colour = DECISION_COLOURS[result.decision[j]]
        ax.annotate(
            labels[j],
            endpoint,
            (1.02, label_y),
            textcoords="axes fraction",
            va="center",
            size="small",
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5)},
            **PLAIN_TEXT,
        )
    return ax


def _set_score_scale(ax: Axes, axis: str, scores: np.ndarray, result: Result) -> None:
    """Make `axis`, "x" or "y", logarithmic above the shadows if the top score far exceeds them."""
    threshold = np.nanmedian(result.thresholds, axis=0).min()
    if threshold > 0 and np.nanmax(scores) > _MAX_LINEAR_RATIO * threshold:
        ax.set(**{f"{axis}margin": 0.02})
        getattr(ax, f"set_{axis}scale")(
            "symlog", linthresh=10 ** np.floor(np.log10(threshold)), linscale=0.4
        )
        getattr(ax, f"{axis}axis").set_major_formatter("{x:g}")
        getattr(ax, f"set_{axis}lim")(min(0, np.nanmin(scores)), 1.3 * np.nanmax(scores))
