"""The support mask: the decisions of a fit, combined with the selection parameters."""

from dataclasses import dataclass

import numpy as np

from .._inference.result import Result


@dataclass(frozen=True)
class SelectionParameters:
    """The validated parameters that affect the support mask, but no decision."""

    compact: bool
    include_tentative: bool
    keep: np.ndarray  # column mask, extended to whole feature groups
    min_features: int
    max_features: int | None

    @property
    def needs_path(self) -> bool:
        return self.compact or self.max_features is not None


def compute_support(result: Result, selection: SelectionParameters) -> np.ndarray:
    """Return the mask of selected columns. A feature group is selected whole or not at all."""
    support = result.confirmed | (result.weak & selection.include_tentative) | selection.keep
    max_size, order = selection.max_features or result.n_columns, result.order
    if selection.needs_path:
        if (path := result.path) is None:
            raise ValueError("select or max_features was set after the fit; fit again.")
        order = np.append(path.order, result.order)
        candidates = path.order[: path.n_sufficient] if selection.compact else order[support[order]]
        support = _extend_mask(selection.keep, candidates, result.group_codes, max_size, max_size)
    return _extend_mask(support, order, result.group_codes, selection.min_features, max_size)


def _extend_mask(
    mask: np.ndarray,
    candidates: np.ndarray,
    group_codes: np.ndarray,
    target_size: int,
    max_size: int,
) -> np.ndarray:
    """Return `mask` plus the groups of the `candidates`, in order, until it has `target_size`.

    A group that would take the mask beyond `max_size` columns is skipped.
    """
    n_selected = np.count_nonzero(mask)
    if n_selected >= target_size:
        return mask
    group_sizes, is_group_selected = np.bincount(group_codes), np.bincount(group_codes, mask) > 0
    for group in group_codes[candidates].tolist():
        if not is_group_selected[group] and n_selected + group_sizes[group] <= max_size:
            is_group_selected[group] = True
            n_selected += group_sizes[group]
            if n_selected >= target_size:
                break
    return is_group_selected[group_codes]
