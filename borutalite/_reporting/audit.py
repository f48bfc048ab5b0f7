"""Summarize the history of an audit."""

import numpy as np
import pandas as pd

from .._data.containers import get_column_names, make_label_index
from .._dependence.null_model import TestDesign
from .._inference.history import CONFIRMED, History


def build_audit_table(design: TestDesign, history: History) -> pd.DataFrame:
    """Return `Audit.table`, with each column's best hypothesis."""
    hit_rate, qvalues = history.hits / history.n_rounds, history.significance.qvalues
    table = pd.DataFrame(
        {
            "importance": np.mean(history.real_scores, axis=0),
            "shadow_importance": np.mean(history.shadow_scores, axis=0),
            "hit_rate": hit_rate,
            "qvalue": qvalues,
            "significant": history.decisions == CONFIRMED,
        }
    )
    best = design.find_best_hypotheses(table["significant"].to_numpy(dtype=int))
    names = get_column_names(design.dataset.table.labels, len(best))
    return (
        table.iloc[best]
        .set_axis(make_label_index(names, name="feature", tupleize_cols=False))
        .sort_values("importance", ascending=False, kind="stable")
    )


def compute_shadow_share(history: History) -> float:
    """Return the shadows' share of all importance. A negative score counts as zero."""
    real_total = np.maximum(history.real_scores, 0).sum()
    shadow_total = np.maximum(history.shadow_scores, 0).sum()
    return float(shadow_total / (real_total + shadow_total)) if shadow_total else 0.0
