"""Tell the user what was assumed about the rows."""

import numpy as np

from .._data.column import ColumnKind
from .._data.dataset import Dataset
from .decomposition import Decomposition
from .design_effect import DETECTION_ALPHA, STRONG_CORRELATION
from .detection.time_features import find_calendar_features, find_lagged_targets
from .keys import Keys
from .structure import Structure

KEY_NOTES = {
    "groups": "subject key",
    "time": "time key",
    "coordinates": "coordinate key",
    "strata": "stratum key",
}


def make_notes(dataset: Dataset, keys: Keys, decomposition: Decomposition | None) -> np.ndarray:
    """Return what each column was taken for, or an empty string."""
    table = dataset.table
    notes = np.full(table.n_columns, "", dtype=object)
    if keys.time and decomposition and decomposition.is_dependent.any():
        known, layout = keys.take_known_rows(dataset), decomposition.layout
        if layout.conditioning_sets:
            notes[find_lagged_targets(known, decomposition.prewhitening)] = "lagged target"
        notes[find_calendar_features(known, layout.seasons)] = "calendar feature"
    for name, note in ({"covariates": "covariate"} | KEY_NOTES).items():
        notes[dataset.key_columns.get(name, [])] = note
    notes[table.find_constants()] = "constant"
    for j in np.flatnonzero(table.kinds == ColumnKind.CATEGORY).tolist():
        if len(table.count_levels(j)) > table.n_rows:
            notes[j] = "identifier"
    notes[table.identifiers] = "identifier"
    return notes


def describe_structure(
    given: Dataset, deduplicated: Dataset, keys: Keys, decomposition: Decomposition
) -> Structure:
    n_rows, inflation = deduplicated.table.n_rows, 0.0
    for one in decomposition.layout.hierarchies.values():
        inflation = max(
            inflation, *one.compute_inflation(decomposition.probe.outputs, DETECTION_ALPHA)
        )
    return Structure(
        n_rows=given.table.n_rows,
        n_counted_once=given.table.n_rows - n_rows,
        n_independent=max(1, round(n_rows / (1 + inflation))),
        time=keys.time.source if keys.time else None,
        subject=keys.groups.source if keys.groups else None,
        n_subjects=int(keys.groups.values.max()) + 1 if keys.groups else None,
        place=keys.coordinates.source if keys.coordinates else None,
    )


def describe_shuffle(
    shuffle: str,
    given: Dataset,
    structure: Structure,
    decomposition: Decomposition,
    is_sorted: bool,
) -> tuple[str, str]:
    """Return `shuffle_` and `shuffle_reason_`."""
    if shuffle != "auto":
        return shuffle, f"You asked for {shuffle}."
    if structure.subject:
        shuffle = "blocks" if given.groups is None else "groups"
        reason = (
            f"The rows are of {structure.n_subjects:,} subjects, by {structure.subject}, so "
            "columns were tested between and within those."
        )
    elif structure.time and (n_trending := _count_trends(decomposition)):
        shuffle = "differences"
        reason = (
            f"{n_trending:,} column(s) have a trend along {structure.time}, so they were tested "
            "only on their innovations."
        )
    elif structure.time:
        shuffle = "blocks"
        reason = f"Columns are autocorrelated along {structure.time}, so shadows permute blocks."
    elif structure.place:
        shuffle, reason = "differences", "Columns were tested on their spatial residuals."
    elif is_sorted:
        shuffle = "rows"
        reason = (
            "The rows are sorted, but were treated as independent. If adjacent rows are repeated "
            "measurements, pass groups, or time if they are a series."
        )
    else:
        shuffle, reason = "rows", "No column shares a dependence between rows with the target."
    if structure.n_counted_once:
        reason += f" {structure.n_counted_once:,} duplicates or SMOTE samples were left out."
    return shuffle, reason


def _count_trends(decomposition: Decomposition) -> int:
    """Count the dependent columns that differ greatly between the quarters of the time."""
    if "time" not in decomposition.layout.hierarchies:
        return 0
    has_trend = decomposition.correlations["time"][-2:].max(axis=0) > STRONG_CORRELATION
    is_key = np.isin(np.arange(len(has_trend)), decomposition.dataset.key_columns.get("time", []))
    return int(np.count_nonzero(has_trend & decomposition.is_dependent & ~is_key))
