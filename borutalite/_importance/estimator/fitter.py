"""Fit clones of an estimator to subsets of the rows of one null model."""

from typing import Any

import numpy as np

from ..._adapters import estimators
from ..._adapters.adapter import Split
from ..._data.containers import take_rows
from ..._data.limits import MIN_ROWS
from ..._data.table import Table
from ..._data.target import Output
from ..._dependence.null_model import NullModel
from .model_matrix import ModelMatrix
from .pipeline import FittedPipeline, fit_pipeline
from .raw_input import RawInput
from .settings import EstimatorSettings
from .splitting import split_train_test
from .transformer_copies import PerCopyTransformer

_DEFAULT_QUERY_SIZE = 64  # rows; a ranker needs queries even if the null model has no groups


class Fitter:
    def __init__(
        self, null_model: NullModel, input_table: Table, settings: EstimatorSettings
    ) -> None:
        dataset, model = null_model.dataset, settings.model
        self.settings, self.weights = settings, dataset.weights
        self._groups, self._time = dataset.groups, dataset.time
        self._input_labels, self._n_input_columns = input_table.labels, input_table.n_columns
        # One model is fitted for each set of outputs.
        if estimators.get_adapter(model).needs_multiple_outputs:
            self.output_sets = [dataset.outputs]
        else:
            self.output_sets = [[output] for output in dataset.outputs]
        self.inputs: RawInput | ModelMatrix
        if settings.needs_raw_input:
            self.inputs = RawInput(null_model, input_table)
        else:
            standardise = estimators.should_standardise(model) and not callable(settings.importance)
            self.inputs = ModelMatrix(dataset.table, model, standardise)

    def create_model(self, n_trees: int | None, rng: np.random.Generator) -> Any:
        seed, settings = int(rng.integers(2**31)), self.settings
        return estimators.create_seeded_clone(
            settings.model, seed, n_trees, settings.single_threaded
        )

    def fit_model(
        self,
        model: Any,
        train: Split,
        validation: Split | None,
        scored_columns: np.ndarray,
        trace_sources: bool,
    ) -> FittedPipeline:
        """Fit `model` in place. With raw input, its final step gets only the `scored_columns`."""
        steps = estimators.get_preprocessing_steps(model)
        if self.settings.needs_raw_input:
            transformers = [(name, step) for name, step in steps if not estimators.is_sampler(step)]
            samplers = [(name, step) for name, step in steps if estimators.is_sampler(step)]
            per_copy = PerCopyTransformer(
                transformers, self._input_labels, self._n_input_columns, scored_columns
            )
            steps = [("", per_copy), *samplers]
        return fit_pipeline(steps, estimators.get_adapter(model), train, validation, trace_sources)

    def split_rows(
        self, rows: np.ndarray, output: Output, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return training rows, and test rows whose classes occur in them. Either may be empty."""
        if len(rows) < MIN_ROWS:
            return rows, rows[:0]
        groups, time = (None if key is None else key[rows] for key in (self._groups, self._time))
        train_indices, test_indices = split_train_test(output.take(rows), groups, time, rng)
        train_rows, test_rows = rows[train_indices], rows[test_indices]
        if output.is_classification:
            test_rows = test_rows[np.isin(output.values[test_rows], output.values[train_rows])]
        return train_rows, test_rows

    def build_fit_splits(
        self, model: Any, X: Any, y: np.ndarray, train_rows: np.ndarray, validation_rows: np.ndarray
    ) -> tuple[Split, Split | None]:
        """Return the training split, and the validation split if the `model` needs one."""
        adapter = estimators.get_adapter(model)
        train = self.build_split(X, y, train_rows, adapter.is_ranker)
        if not adapter.needs_validation_set:
            return train, None
        return train, self.build_split(X, y, validation_rows, adapter.is_ranker)

    def build_split(
        self, X: Any, y: np.ndarray, rows: np.ndarray, sort_by_query: bool = False
    ) -> Split:
        query_ids = None
        if sort_by_query:
            groups = self._groups
            if groups is None:
                groups = np.arange(len(y)) // _DEFAULT_QUERY_SIZE
            rows = rows[np.argsort(groups[rows], kind="stable")]
            query_ids = groups[rows]
        X = X if len(rows) == len(y) and not sort_by_query else take_rows(X, rows)
        return Split(X, y[rows], None if self.weights is None else self.weights[rows], query_ids)
