"""The report and path tables of a `Result`, and the message that explains an empty selection."""

import numpy as np
import pandas as pd

from .._data.containers import format_labels, make_label_index
from .._inference.result import Path, Result, compute_mean_scores

_SMALL_SAMPLE_SIZE = 30  # with fewer rows, even a correlation of 0.5 may not be significant


def build_report(result: Result, support: np.ndarray) -> pd.DataFrame:
    """Return one row for each input column, in rank order. `support` masks the selected ones."""
    names = make_label_index(result.names, name="feature", tupleize_cols=False)
    path_ranks, proxies = np.zeros(result.n_columns, np.int64), np.full(result.n_columns, -1)
    if (path := result.path) is not None:
        order = pd.unique(np.append(path.order, result.order))
        path_ranks[order[support[order]]] = 1 + np.arange(support.sum())
        # `set_params` may have changed the support since the path was computed.
        proxies = np.where(support[path.stand_in_for] & ~support, path.stand_in_for, -1)
    report = pd.DataFrame(
        {
            "rank": result.ranking,
            "decision": result.decision,
            "selected": support,
            "hits": result.hits,
            "rounds": np.count_nonzero(~np.isnan(result.scores), axis=0),
            "mean_importance": compute_mean_scores(result.scores),
            "pvalue": result.pvalues,
            "qvalue": result.qvalues,
            "decided_in": _mask_zeros(result.decided_in),
            "note": result.notes,
            "direction": result.directions,
            "effect": result.effects,
            "partner": _look_up_names(result.partners, names),
            "order": _mask_zeros(path_ranks),
            "stand_in_for": _look_up_names(proxies, names),
        },
        index=names,
    )
    return report.iloc[result.order]


def _look_up_names(columns: np.ndarray, names: pd.Index) -> pd.Series:
    """Return the name of each of the `columns`, with None for -1."""
    return pd.Series(np.append(names.to_numpy(dtype=object), [None])[columns], names, dtype=object)


def _mask_zeros(values: np.ndarray) -> pd.arrays.IntegerArray:
    """Return a nullable integer array in which 0 is missing."""
    return pd.arrays.IntegerArray(values.astype(np.int64), values == 0)


def build_path_table(path: Path) -> pd.DataFrame:
    """Return the `path_` attribute: one row for each cross-validated subset."""
    return pd.DataFrame({"n_features": path.sizes, "score": path.scores, "std_error": path.errors})


def explain_empty_selection(result: Result) -> str:
    """Return the warning for a selection without columns."""
    reason = _describe_empty_cause(result)
    if result.identifiers.any():
        names = result.names
        identifiers = format_labels([names[j] for j in np.flatnonzero(result.identifiers)])
        reason += f". Detected as identifiers, and not tested: {identifiers}"
    n_tentative = np.count_nonzero(result.decision == "tentative")
    return (
        f"No features were selected: {reason}. {n_tentative} of {result.n_columns} are "
        "tentative; see report(), or set include_tentative or min_features."
    )


def _describe_empty_cause(result: Result) -> str:
    """Return the most specific cause that applies."""
    if result.confirmed.any():
        return "no confirmed feature group fits into max_features"
    if result.stop_reason in ("max_iter", "max_time", "early_stopping"):
        return f"{result.stop_reason} ended the fit after {result.n_rounds} round(s)"
    if np.isin(result.notes, ["constant", "identifier"]).all():
        return "every column is constant or an identifier"
    if not (np.nan_to_num(result.scores).any() or np.nan_to_num(result.thresholds).any()):
        return "every column and shadow has importance 0, as if the estimator never split"
    if result.shuffle == "differences":
        return f"none beat its shadows. {result.shuffle_reason.rstrip('.')}"
    if (n_rows := result.structure.n_rows - result.structure.n_counted_once) < _SMALL_SAMPLE_SIZE:
        return f"{n_rows} rows are too few to detect any but the strongest effects"
    return "none beat the shuffled shadow columns significantly"
