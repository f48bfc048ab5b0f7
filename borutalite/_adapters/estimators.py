"""Inspect, flatten and clone a whole estimator, which may be a pipeline. It is never mutated."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .adapter import Adapter, has_base_class, is_from_module
from .catboost import CatBoostAdapter
from .histogram import HistGradientBoostingAdapter
from .lightgbm import LightGBMAdapter
from .scikit_learn import ScikitLearnAdapter
from .wrappers import MetaEstimatorAdapter, find_inner_parameter, is_supported_meta_estimator
from .xgboost import XGBoostAdapter

type Steps = list[tuple[str, Any]]

# These scorings use pos_label=1, and fail if no class has that label.
_POS_LABEL_SCORINGS = {"f1", "precision", "recall", "jaccard", "average_precision"}
_COLUMN_SPECIFIC_SUFFIXES = ("ColumnTransformer", "FeatureUnion", "Encoder", "Vectorizer")
_ADAPTERS_BY_LIBRARY = {
    "lightgbm": LightGBMAdapter,
    "xgboost": XGBoostAdapter,
    "catboost": CatBoostAdapter,
}


def get_adapter(model: Any) -> Adapter:
    """Return the adapter of the `model`, or of a pipeline's final step."""
    while isinstance(model, Pipeline):
        model = model[-1]
    for library, adapter_class in _ADAPTERS_BY_LIBRARY.items():
        if is_from_module(model, library):
            return adapter_class(model)
    if is_supported_meta_estimator(model):
        return MetaEstimatorAdapter(model, get_adapter)
    if has_base_class(model, "HistGradientBoosting"):
        return HistGradientBoostingAdapter(model)
    return ScikitLearnAdapter(model)


def get_preprocessing_steps(model: Any) -> Steps:
    """Return the named transformers and samplers of a pipeline, with nested pipelines expanded."""
    return _flatten_steps("", model)[:-1]


def get_transformers(model: Any) -> list[Any]:
    """Return the preprocessing steps that also run at prediction time: all but the samplers."""
    return [step for _, step in get_preprocessing_steps(model) if not is_sampler(step)]


def _flatten_steps(name: str, step: Any) -> Steps:
    if isinstance(step, Pipeline):
        return [inner for named_step in step.steps for inner in _flatten_steps(*named_step)]
    return [] if is_passthrough(step) else [(name, step)]


def is_passthrough(step: Any) -> bool:
    return step is None or isinstance(step, str)


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def is_search(model: Any) -> bool:
    return has_base_class(get_adapter(model).model, "BaseSearchCV")


def flatten_estimator(model: Any) -> Any:
    """Return an equivalent estimator whose final step neither is a search nor holds a pipeline.

    A search is replaced by its estimator, with the best parameters if it is fitted. The
    preprocessing steps inside a meta-estimator, such as a calibration, are moved in front of it.
    """
    steps, final = get_preprocessing_steps(model), get_adapter(model).model
    if is_search(final):
        best_parameters = getattr(final, "best_params_", {})
        inner = flatten_estimator(_clone_estimator(final.estimator).set_params(**best_parameters))
        steps, final = steps + get_preprocessing_steps(inner), get_adapter(inner).model
    elif (parameter := find_inner_parameter(final)) and get_preprocessing_steps(
        inner := flatten_estimator(getattr(final, parameter))
    ):
        steps += get_preprocessing_steps(inner)
        final = clone(final).set_params(**{parameter: get_adapter(inner).model})
    elif steps:
        return model
    if not steps:
        return final
    names = [name for name, _ in steps]
    unique_steps = [
        (f"{name}-{k}" if names.count(name) > 1 else name, step)
        for k, (name, step) in enumerate(steps)
    ]
    return Pipeline([*unique_steps, ("final estimator", final)])


def needs_raw_input(model: Any, has_names: bool) -> bool:
    """Return whether the `model` refers to particular columns, and so needs the original table."""
    return bool(get_adapter(model).get_column_parameters()) or any(
        _is_column_specific(step, has_names) for step in get_transformers(model)
    )


def searches_column_parameters(model: Any) -> bool:
    """Return whether the `model` is a search over a parameter that refers to particular columns."""
    search = get_adapter(model).model
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", [])
    names = get_adapter(flatten_estimator(model)).column_remappers
    return any(
        key.split("__")[-1] in names
        and isinstance(values, Sequence)
        and any(map(np.iterable, values))
        for grid in ([grids] if isinstance(grids, Mapping) else grids)
        for key, values in grid.items()
    )


def _is_column_specific(step: Any, has_names: bool) -> bool:
    if type(step).__name__.endswith(_COLUMN_SPECIFIC_SUFFIXES):
        return True
    parameters = step.get_params(deep=False) if hasattr(step, "get_params") else {}
    if any(isinstance(value, list | np.ndarray) for value in parameters.values()):
        return True  # such as the number of bins for each column
    # User-defined code may access columns by name or index.
    is_third_party = not is_from_module(step, "sklearn")
    return has_base_class(step, "FunctionTransformer") or (has_names and is_third_party)


def check_traceable(model: Any) -> None:
    """Raise ValueError if a component refers to columns in a way that cannot include shadows."""
    model = flatten_estimator(model)
    get_adapter(model).check_parameters()
    components = [(name, step) for name, step in get_preprocessing_steps(model) if is_sampler(step)]
    components += get_adapter(model).model.get_params().items()
    for name, component in components:
        if isinstance(component, type) or not hasattr(component, "get_params"):
            continue
        selects_columns = has_base_class(component, "ColumnTransformer", "SMOTENC")
        if selects_columns or get_adapter(component).get_column_parameters():
            raise ValueError(
                f"The estimator's part {name!r} refers to particular columns, and cannot be "
                "extended to their shadows. Refer to columns only in a pipeline's transformers or "
                "in its final step."
            )


def should_standardise(model: Any) -> bool:
    """Return whether the `model` is scale-sensitive and no step needs the original units."""
    return get_adapter(model).is_scale_sensitive and all(
        type(step).__name__.endswith(("Imputer", "Scaler")) for step in get_transformers(model)
    )


def supports_nan(model: Any) -> bool:
    """Return whether all steps up to the first imputer accept NaN."""
    for _, step in _flatten_steps("", model):
        if type(step).__name__.endswith("Imputer"):
            return True
        if not get_adapter(step).supports_nan:
            return False
    return True


def supports_sparse_nan(model: Any) -> bool:
    return not isinstance(model, Pipeline) and get_adapter(model).supports_sparse_nan


def supports_categories(model: Any) -> bool:
    return not isinstance(model, Pipeline) and get_adapter(model).supports_categories


def list_missing_sentinels(model: Any) -> list[float]:
    """Return the numbers that the parameters declare to mean missing, such as -999."""
    return [
        value
        for name, value in model.get_params().items()
        if name.split("__")[-1] in ("missing", "missing_values")
        and isinstance(value, int | float)
        and not isnan(value)
    ]


def supports_original_labels(model: Any, labels: np.ndarray) -> bool:
    """Return whether the `model` is a classifier in which no component needs encoded labels."""
    components = [model, *(value for value in model.get_params().values() if hasattr(value, "fit"))]
    adapters = [
        get_adapter(component) for component in components if not isinstance(component, type)
    ]
    scorings = {str(getattr(adapter.model, "scoring", "")) for adapter in adapters}
    lacks_pos_label = scorings & _POS_LABEL_SCORINGS and 1 not in labels.tolist()
    needs_encoding = lacks_pos_label or any(adapter.needs_encoded_labels for adapter in adapters)
    return get_adapter(model).task == "classification" and not needs_encoding


def create_seeded_clone(model: Any, seed: int, n_trees: int | None, single_threaded: bool) -> Any:
    """Return an unfitted, silent, seeded clone. `n_trees=None` keeps the model's tree count."""
    model = _clone_estimator(model)
    nested = (value for value in model.get_params().values() if hasattr(value, "get_params"))
    for component in [model, *nested]:
        if not isinstance(component, type | Pipeline):
            overrides = get_adapter(component).get_round_parameters(seed, single_threaded)
            component.set_params(**overrides)
    if n_trees is not None:
        adapter = get_adapter(model)
        adapter.model.set_params(**dict.fromkeys(adapter.tree_count_parameters, n_trees))
    return model


def _clone_estimator(model: Any) -> Any:
    if not isinstance(model, Pipeline):
        return get_adapter(model).clone_model()
    *preprocessing, (name, final) = model.steps
    steps = [*clone(preprocessing, safe=False), (name, _clone_estimator(final))]
    return type(model)(**model.get_params(deep=False) | {"steps": steps})
