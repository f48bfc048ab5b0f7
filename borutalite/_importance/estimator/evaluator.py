"""Evaluate column subsets with the user's estimator, with its parameters unchanged."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._adapters.estimators import get_adapter
from ..._data.dataset import Dataset
from ..._data.target import Output
from ..._dependence.null_model import NullModel
from ..._dependence.permutation import RowPermutation
from ..scores import HeldOutScores
from .fitter import Fitter
from .isolation import isolate_estimator
from .permutation import compute_constant_losses, compute_permutation_importance
from .raw_input import RawInput
from .settings import EstimatorSettings
from .targets import build_evaluation_target, build_training_target


def can_predict(settings: EstimatorSettings) -> bool:
    """Return whether the user passed an estimator that has a `predict` method."""
    return not settings.is_preset and hasattr(get_adapter(settings.model).model, "predict")


class EstimatorEvaluator:
    """A `SubsetEvaluator`. Its column indices refer to `candidates`.

    Losses are relative to those of a constant prediction, so all outputs have equal weight.
    """

    def __init__(
        self,
        dataset: Dataset,
        candidates: np.ndarray,
        settings: EstimatorSettings,
        seed: np.random.SeedSequence,
    ) -> None:
        self._candidates, self._seed = candidates, seed
        input_table = dataset.table
        if not settings.needs_raw_input:
            dataset = replace(dataset, table=input_table.select_columns(candidates))
        columns = np.arange(dataset.table.n_columns)
        null_strata = np.zeros_like(columns)
        null_model = NullModel(dataset, RowPermutation(dataset), columns, columns, null_strata)
        self._fitter = Fitter(null_model, input_table, settings)

    def bind_columns(
        self, columns: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], HeldOutScores]:
        return partial(self._evaluate_fold, columns)

    def _evaluate_fold(
        self, columns: np.ndarray, train_rows: np.ndarray, test_rows: np.ndarray
    ) -> HeldOutScores:
        """Return the test losses and the permutation importances, averaged over the outputs."""
        rng, fitter = np.random.default_rng(self._seed), self._fitter
        with isolate_estimator(fitter.settings.single_threaded):
            by_output = [
                self._evaluate_outputs(outputs, columns, train_rows, test_rows, rng)
                for outputs in fitter.output_sets
            ]
        return HeldOutScores(*(np.mean(field, axis=0) for field in zip(*by_output, strict=True)))

    def _evaluate_outputs(
        self,
        outputs: list[Output],
        columns: np.ndarray,
        train_rows: np.ndarray,
        test_rows: np.ndarray,
        rng: np.random.Generator,
    ) -> HeldOutScores:
        fitter = self._fitter
        if isinstance(fitter.inputs, RawInput):
            scored_columns = self._candidates[columns]
            X = fitter.inputs.build_subset(scored_columns)
        else:
            scored_columns = np.arange(len(columns))
            X = fitter.inputs.build_subset(columns, outputs[0], rng)
        model = fitter.create_model(None, rng)
        adapter, validation_rows = get_adapter(model), train_rows
        if adapter.needs_validation_set:
            inner_split = fitter.split_rows(train_rows, outputs[0], rng)
            if all(map(len, inner_split)):  # otherwise it validates on the training rows
                train_rows, validation_rows = inner_split
        y = build_training_target(model, outputs, train_rows)
        train, validation = fitter.build_fit_splits(model, X, y, train_rows, validation_rows)
        fitted = fitter.fit_model(model, train, validation, scored_columns, trace_sources=False)
        y = build_evaluation_target(model, outputs, y)
        test = fitter.build_split(X, y, test_rows)
        losses, importances = compute_permutation_importance(fitted, test, scored_columns, rng)
        constant_loss = compute_constant_losses(adapter, y, y).mean()
        return HeldOutScores(losses / constant_loss, importances / constant_loss)

    def compute_baseline_losses(self, train_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        fitter, model = self._fitter, self._fitter.settings.model
        adapter, by_output = get_adapter(model), []
        weights = None if fitter.weights is None else fitter.weights[train_rows]
        for outputs in fitter.output_sets:
            y = build_training_target(model, outputs, train_rows)
            y = build_evaluation_target(model, outputs, y)
            losses = compute_constant_losses(adapter, y[train_rows], y[test_rows], weights)
            by_output.append(losses / compute_constant_losses(adapter, y, y).mean())
        return np.mean(by_output, axis=0)
