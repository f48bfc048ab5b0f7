"""Validate an estimator against the dataset, and resolve presets and searches before the rounds."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ..._adapters import estimators
from ..._data.containers import take_rows
from ..._data.dataset import Dataset
from .isolation import isolate_estimator
from .model_matrix import ModelMatrix
from .pipeline import wrap_fit_errors
from .settings import EstimatorSettings
from .targets import build_training_target


def prepare_estimator(dataset: Dataset, settings: EstimatorSettings) -> EstimatorSettings:
    """Return settings whose `model` is a flattened estimator, or None for the built-in forest."""
    if settings.model is None and settings.importance == "auto":
        return settings
    if settings.model is None or isinstance(settings.model, str):
        return _resolve_preset(dataset, settings)
    flattened = estimators.flatten_estimator(settings.model)
    adapter = estimators.get_adapter(flattened)
    if adapter.is_ranker and dataset.groups is None:
        raise ValueError(f"{adapter.name} ranks within queries; pass them as groups.")
    is_survival = dataset.outputs[0].survival is not None
    if settings.importance == "permutation" and adapter.is_cox and not is_survival:
        raise ValueError(
            f"importance='permutation' cannot score {adapter.objective} on signed times. Pass y as "
            "a structured array of (event, time)."
        )
    needs_raw_input = estimators.needs_raw_input(flattened, dataset.table.labels is not None)
    if estimators.is_search(settings.model):
        needs_raw_input = needs_raw_input or estimators.searches_column_parameters(settings.model)
        with isolate_estimator(settings.single_threaded):
            fitted_search = _fit_search(settings.model, flattened, dataset, needs_raw_input)
            flattened = estimators.flatten_estimator(fitted_search)
    return replace(settings, model=flattened, needs_raw_input=needs_raw_input)


def _resolve_preset(dataset: Dataset, settings: EstimatorSettings) -> EstimatorSettings:
    from .preset import MaxGainLightGBM, create_lightgbm_forest  # importing LightGBM is slow

    model: Any = MaxGainLightGBM(rank_transform=dataset.outputs[0].survival is None)
    if settings.importance != "auto":
        is_classification = all(output.is_classification for output in dataset.outputs)
        table = dataset.table
        model = create_lightgbm_forest(is_classification, table.n_rows, table.n_columns)
    n_trees = None if settings.n_trees == "auto" else settings.n_trees
    return replace(settings, model=model, n_trees=n_trees, is_preset=True)


def _fit_search(model: Any, flattened: Any, dataset: Dataset, needs_raw_input: bool) -> Any:
    """Return a clone of a search, fitted to the real columns. Rounds use its best parameters."""
    table = dataset.table
    rng = table.create_rng("hyperparameter search")
    seed = int(rng.integers(2**31))
    model = estimators.create_seeded_clone(model, seed, n_trees=None, single_threaded=False)
    if needs_raw_input:
        rows = table.original_rows
        X = table.original if rows is None else take_rows(table.original, rows)
    else:
        matrix = ModelMatrix(table, flattened, estimators.should_standardise(flattened))
        X = matrix.build_subset(np.arange(table.n_columns), dataset.outputs[0], rng)
    search = estimators.get_adapter(model).model
    arguments = {} if dataset.groups is None else {"groups": dataset.groups}
    if dataset.weights is not None:
        arguments[_get_final_step_prefix(search.estimator) + "sample_weight"] = dataset.weights
    # A search's `scoring` may constrain the class labels too.
    is_classifier = estimators.get_adapter(flattened).task == "classification"
    with wrap_fit_errors(search):
        y = build_training_target(
            model if is_classifier else flattened, dataset.outputs, slice(None)
        )
        prefix = _get_final_step_prefix(model)
        model.fit(X, y, **{prefix + name: value for name, value in arguments.items()})
    if np.isnan(getattr(search, "best_score_", 0)):
        raise ValueError(f"The search's scoring={search.scoring!r} gave no valid score for this y.")
    return model


def _get_final_step_prefix(model: Any) -> str:
    """Return the prefix that routes a fit argument to a pipeline's final step."""
    if not isinstance(model, Pipeline):
        return ""
    return f"{model.steps[-1][0]}__{_get_final_step_prefix(model[-1])}"
