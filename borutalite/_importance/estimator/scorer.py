"""Score one round: fit a new clone of the estimator to the real and shadow columns."""

from typing import Any

import numpy as np

from ..._adapters.estimators import get_adapter
from ..._data.table import Table
from ..._data.target import Output
from ..._dependence.null_model import NullModel
from ..scores import RoundSpec, Scores
from .fitter import Fitter
from .importances import validate_importances
from .isolation import isolate_estimator
from .null_strata import assign_null_strata
from .permutation import compute_permutation_importance
from .settings import EstimatorSettings
from .targets import build_evaluation_target, build_training_target


class EstimatorScorer:
    """The importance scorer of one null model, for a scikit-learn style estimator.

    With `independent_shadows`, each shadow gets its own permutation. Otherwise all share one.
    """

    def __init__(
        self,
        null_model: NullModel,
        input_table: Table,
        settings: EstimatorSettings,
        independent_shadows: bool,
    ) -> None:
        self._fitter = Fitter(null_model, input_table, settings)
        self._draw_permutation = null_model.permutation
        self._independent_shadows = independent_shadows
        self._null_strata = assign_null_strata(null_model.dataset.table, settings)

    def get_null_strata(self) -> np.ndarray:
        return self._null_strata

    def __call__(self, round_spec: RoundSpec) -> Scores:
        active, shadowed = round_spec.active, round_spec.shadowed
        fitter, settings = self._fitter, self._fitter.settings
        rng = np.random.default_rng(round_spec.seed)
        n_permutations = len(shadowed) if self._independent_shadows else 1
        permutations = [self._draw_permutation(rng) for _ in range(n_permutations)]
        n_trees = settings.choose_tree_count(len(active), len(shadowed))
        by_output = []
        with isolate_estimator(settings.single_threaded):
            for outputs in fitter.output_sets:
                X, scored_columns = fitter.inputs.build_with_shadows(
                    active, shadowed, permutations, outputs[0], rng
                )
                model = fitter.create_model(n_trees, rng)
                by_output.append(self._score_columns(model, X, scored_columns, outputs, rng))
        if len(by_output) > 1:  # give all outputs equal weight, whatever their units
            by_output = [scores / (np.abs(scores).sum() or 1) for scores in by_output]
        return Scores(*np.split(np.mean(by_output, axis=0), [len(active)]))

    def _score_columns(
        self,
        model: Any,
        X: Any,
        scored_columns: np.ndarray,
        outputs: list[Output],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Fit the `model`, and return the importances of the `scored_columns` of `X`."""
        fitter, output = self._fitter, outputs[0]
        importance, train_rows = fitter.settings.importance, np.arange(X.shape[0])
        if output.innovations:  # rejection sampling, because not every model accepts weights
            weights = output.innovations.weights
            train_rows = train_rows[rng.random(len(train_rows)) < weights / weights.max()]
        test_rows = validation_rows = train_rows
        if importance == "permutation":
            train_rows, test_rows = fitter.split_rows(train_rows, output, rng)
        if get_adapter(model).needs_validation_set:
            train_rows, validation_rows = fitter.split_rows(train_rows, output, rng)
        has_rows = len(train_rows) and len(test_rows) and len(validation_rows)
        if not (has_rows and np.ptp(output.values[train_rows])):
            return np.zeros(len(scored_columns))

        y = build_training_target(model, outputs, train_rows)
        # A callable gets the whole pipeline and its input. With raw input the transformers are
        # fitted to each copy, so it gets the final step, whose features have to be traced.
        trace_sources = importance != "permutation" and (
            fitter.settings.needs_raw_input or not callable(importance)
        )
        train, validation = fitter.build_fit_splits(model, X, y, train_rows, validation_rows)
        fitted = fitter.fit_model(model, train, validation, scored_columns, trace_sources)
        if trace_sources:
            return fitted.compute_importances(importance, X.shape[1])[scored_columns]
        if callable(importance):
            return validate_importances(importance(model, train.X, train.y), len(scored_columns))
        test = fitter.build_split(X, build_evaluation_target(model, outputs, y), test_rows)
        return compute_permutation_importance(fitted, test, scored_columns, rng).importances
