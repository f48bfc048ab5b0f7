"""The state of a pickled selector, and the one migration that brings any older state up to date.

A state holds parameters and plain data, and names no class of this package, so that modules can
move. Once a format is released, a change to the parameters or to `Result` needs a new step in
`_UPGRADES`, and a pickle of the old format among the tests. `Audit` and `Contributions` need
no step as long as their new fields have defaults.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._dependence.structure import Structure
from ._inference.result import Path, Result

State = dict[str, Any]


def _from_format_1(state: State) -> State:
    """It kept the evidence in loose attributes, and had no notes, structure, effects or path."""
    state |= {"select": "relevant", "max_features": None, "feature_groups": None}
    if "decision_" not in state:  # never fitted
        return state
    n_columns = len(state["decision_"])
    state["_result"] = {
        "labels": state.pop("_labels"),
        "set_aside": [],
        "structure": {"n_rows": state.pop("_n_rows")},  # nothing else was recorded
        "notes": np.where(state["identifiers_"], "identifier", ""),
        "decided_in": state.pop("_decided_in"),
        "pools": state.pop("_pools"),
        "bars": state.pop("_pool_bars"),
        "shadow_means": state.pop("_shadow_means"),
        "order": state.pop("_order"),
        "units": np.arange(n_columns),
        "path": None,
        "effects": np.full(n_columns, np.nan),
        "directions": np.zeros(n_columns, np.int8),
        "partners": np.full(n_columns, -1),
        "curves": [],
        "weak": state["support_weak_"],
        "scores": state["importance_history_"],
    }
    same = "task identifiers shuffle shuffle_reason stop_reason decision hits pvalues qvalues"
    state["_result"] |= {name: state[f"{name}_"] for name in same.split()}
    return state


def _from_format_2(state: State) -> State:
    """Some fields of the result had other names."""
    if "_result" in state:
        renames = {"set_aside": "excluded_labels", "pools": "null_strata", "bars": "thresholds"}
        renames |= {"units": "group_codes"}
        result = {renames.get(name, name): value for name, value in state["_result"].items()}
        if path := result["path"]:
            renames = {"n_enough": "n_sufficient"}
            result["path"] = {renames.get(name, name): value for name, value in path.items()}
        state["_result"] = result
    return state


_UPGRADES: list[Callable[[State], State]] = [_from_format_1, _from_format_2]
FORMAT = 1 + len(_UPGRADES)


def serialize_state(state: State) -> State:
    stored = state | {"_format": FORMAT}
    if "_result" in state:
        result = state["_result"]
        parts = {
            "structure": vars(stored.pop("structure_")),
            "path": result.path and vars(result.path),
        }
        stored["_result"] = vars(result) | parts
    return stored


def deserialize_state(stored: State) -> State:
    state = dict(stored)
    written_as = state.pop("_format", 1)
    if written_as > FORMAT:
        raise ValueError(
            f"This selector was stored in format {written_as} by a later borutalite, and this one "
            f"reads formats up to {FORMAT}. Upgrade borutalite."
        )
    for upgrade in _UPGRADES[written_as - 1 :]:
        state = upgrade(state)
    if "_result" in state:
        state["structure_"] = Structure(**state["_result"]["structure"])
        path = state["_result"]["path"]
        parts = {"structure": state["structure_"], "path": path and Path(**path)}
        state["_result"] = Result(**state["_result"] | parts)
    return state
