"""Check the selector's parameters. An option either has an effect or is refused."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from copy import deepcopy
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._adapters.estimators import check_traceable, flatten_estimator, get_adapter
from ._data.containers import format_labels
from ._data.dataset import FeatureGroups
from ._data.row_arguments import factorize_columns
from ._inference.rules import RULES
from ._selection.support import SelectionParameters

DEFAULT_N_ITER_NO_CHANGE = 20

_Check = tuple[Callable[[Any], bool], str]


def _is_count(value: Any, minimum: float) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) <= high


def _is_among(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _make_choice_check(*options: str) -> _Check:
    return lambda v: _is_among(v, *options), "one of " + ", ".join(map(repr, options))


def _is_model(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")


_BOOLEAN: _Check = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_POSITIVE_COUNT: _Check = (lambda v: _is_count(v, 1), "a whole number, at least 1")
_OPTIONAL_COUNT: _Check = (
    lambda v: v is None or _is_count(v, 1),
    "None or a whole number, at least 1",
)
_CHECKS: dict[str, _Check] = {
    "estimator": (
        lambda v: v is None or _is_among(v, "lightgbm") or _is_model(v),
        "None, 'lightgbm' or an instance of a scikit-learn style model",
    ),
    "n_estimators": (
        lambda v: v is None or _is_among(v, "auto") or _is_count(v, 1),
        "'auto', None or a whole number, at least 1",
    ),
    "importance": (
        lambda v: callable(v) or _is_among(v, "auto", "permutation", "contribution", "shap"),
        "'auto', 'permutation', 'contribution', 'shap' or a function",
    ),
    "rule": _make_choice_check(*RULES),
    "alpha": (lambda v: _is_between(v, 0, 1) and v < 1, "a number between 0 and 1"),
    "perc": (lambda v: _is_between(v, 0, 100), "a number above 0, at most 100"),
    "two_step": _BOOLEAN,
    "max_iter": _OPTIONAL_COUNT,
    "early_stopping": _BOOLEAN,
    "n_iter_no_change": _POSITIVE_COUNT,
    "max_time": (lambda v: v is None or _is_between(v, 0, np.inf), "None or seconds, above 0"),
    "include_tentative": _BOOLEAN,
    "keep": (
        lambda v: v is None or isinstance(v, Collection | Integral),
        "None or a list of column names or positions",
    ),
    "min_features": (lambda v: v is None or _is_count(v, 0), "a whole number, at least 0"),
    "select": _make_choice_check("relevant", "compact"),
    "max_features": _OPTIONAL_COUNT,
    "feature_groups": (
        lambda v: v is None or isinstance(v, Mapping),
        "None or a dict from each group's name to its columns",
    ),
    "shuffle": _make_choice_check("auto", "rows", "blocks"),
    "task": _make_choice_check("auto", "classification", "regression", "survival"),
    "n_jobs": (
        lambda v: v is None or (_is_count(v, -np.inf) and v != 0),
        "None or a number, not 0",
    ),
    "random_state": (
        lambda v: (
            v is None
            or _is_count(v, 0)
            or isinstance(v, np.random.RandomState | np.random.Generator)
        ),
        "None, a whole number that is not negative, or a NumPy random generator",
    ),
    "verbose": (lambda v: isinstance(v, Integral) and int(v) >= 0, "a whole number, at least 0"),
    "by": _make_choice_check("column", "feature"),
    "joint": _BOOLEAN,
    "top": _POSITIVE_COUNT,
    "kind": _make_choice_check("importance", "history", "effects", "path"),
    "n_shuffles": (lambda v: _is_count(v, 5), "a whole number, at least 5"),
}


def check_values(**parameters: Any) -> None:
    for name, value in parameters.items():
        is_valid, expected = _CHECKS[name]
        if not is_valid(value):
            raise ValueError(f"The {name!r} parameter must be {expected}; got {value!r}.")


def check_model(estimator: Any) -> None:
    if not _is_model(estimator):
        raise ValueError(f"estimator must be a scikit-learn style model; got {estimator!r}.")
    check_traceable(estimator)


def check_selector(parameters: dict[str, Any]) -> None:
    check_values(**parameters)
    model, n_trees = parameters["estimator"], parameters["n_estimators"]
    if (
        parameters["n_iter_no_change"] != DEFAULT_N_ITER_NO_CHANGE
        and not parameters["early_stopping"]
    ):
        raise ValueError("n_iter_no_change has no effect unless early_stopping=True.")
    if _is_model(model):
        check_traceable(model)
    if (
        _is_model(model)
        and _is_count(n_trees, 1)
        and not get_adapter(flatten_estimator(model)).tree_count_parameters
    ):
        raise ValueError(
            f"n_estimators={n_trees} has no effect: {type(model).__name__} has no number of trees."
        )


def resolve_task(model: Any, task: str) -> str:
    """Return the task of the user's model, if any, and refuse a `task` that contradicts it."""
    model_task = get_adapter(model).task if _is_model(model) else "auto"
    if (model_task, task) == ("regression", "survival"):  # it gets the martingale residuals
        return task
    if "auto" not in (model_task, task) and model_task != task:
        raise ValueError(f"task={task!r}, but the estimator is a model for {model_task}.")
    return task if model_task == "auto" else model_task


def derive_entropy(random_state: Any) -> int:
    """Return one integer to spawn all seeds from. The caller's generator is not advanced."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if random_state is None:
        return int(check_random_state(None).randint(2**31))
    return int.from_bytes(deepcopy(random_state).bytes(8), "little")


def read_selection_parameters(
    parameters: Mapping[str, Any], names: Sequence[Hashable], group_codes: np.ndarray
) -> SelectionParameters:
    """Read `keep` and the limits, and refuse those that contradict each other or the table."""
    keep = np.isin(group_codes, group_codes[_resolve_columns(parameters["keep"], "keep", names)])
    minimum, maximum = parameters["min_features"] or 0, parameters["max_features"]
    if minimum > len(names):
        raise ValueError(f"min_features={minimum}, but X has {len(names)} feature(s).")
    if maximum is not None and minimum > maximum:
        raise ValueError(f"min_features={minimum} is more than max_features={maximum}.")
    if maximum is not None and keep.sum() > maximum:
        raise ValueError(f"keep asks for {keep.sum()} columns, more than max_features={maximum}.")
    is_compact = parameters["select"] == "compact"
    return SelectionParameters(is_compact, parameters["include_tentative"], keep, minimum, maximum)


def read_groups(groups: Mapping[Any, Any], names: Sequence[Hashable]) -> FeatureGroups:
    """Read `feature_groups`. A column outside all groups is a group of its own."""
    codes, indices = np.arange(len(names)), _index_names(names)
    notes = np.full(len(names), "", dtype=object)
    for code, (group, members) in enumerate(groups.items(), start=len(names)):
        columns = _resolve_columns(members, f"feature_groups[{group!r}]", names, indices)
        if not len(columns):
            raise ValueError(f"feature_groups[{group!r}] has no columns.")
        if overlap := [names[j] for j in columns if codes[j] >= len(names)]:
            raise ValueError(
                f"feature_groups puts {format_labels(overlap)} in {group!r} and another group."
            )
        codes[columns], notes[columns] = code, f"group {group!r}"
    return FeatureGroups(factorize_columns(codes), notes)


def _index_names(names: Sequence[Hashable]) -> dict[Hashable, int]:
    """Map each position and name to its position. An integer label takes precedence."""
    positions = range(len(names))
    return dict(zip([*positions, *names], [*positions, *positions], strict=True))


def _resolve_columns(
    value: Any,
    parameter: str,
    names: Sequence[Hashable],
    indices: dict[Hashable, int] | None = None,
) -> np.ndarray:
    """Return the positions of the columns that `value` gives by name, by position or as a mask."""
    if value is None:
        return np.arange(0)
    items: list[Any] = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"{parameter} is a mask of length {len(items)}; X has {len(names)} columns."
            )
        return np.flatnonzero(items)
    indices = indices or _index_names(names)
    if unknown := [item for item in items if not isinstance(item, Hashable) or item not in indices]:
        raise ValueError(
            f"{parameter} names columns that X does not have: {format_labels(unknown)}."
        )
    return np.array([indices[item] for item in items], dtype=np.intp)
