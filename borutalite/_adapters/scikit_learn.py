"""The adapter for scikit-learn's models, and for any other that follows its conventions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import KFold
from sklearn.utils import check_array

from .adapter import Adapter, has_base_class, is_from_module
from .column_parameters import (
    Remapper,
    reject_remapping,
    remap_column_sets,
    remap_selection,
    remap_values,
)
from .trees import Ensemble, LeafAssignment, Router, Tree, make_tree

_LINEAR_MODULES = ("sklearn.linear_model", "sklearn.discriminant_analysis")
_SCALE_SENSITIVE_MODULES = (
    *(*_LINEAR_MODULES, "sklearn.svm", "sklearn.neighbors", "sklearn.neural_network"),
    *("sksurv.linear_model", "sksurv.svm"),
)
_TREE_CLASSES = ("DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting")


class ScikitLearnAdapter(Adapter):
    column_remappers: ClassVar[Mapping[str, Remapper]] = {
        "categorical_features": remap_selection,
        "interaction_cst": remap_column_sets,
        "monotonic_cst": remap_values,
        **dict.fromkeys(
            ("alpha", "min_categories", "penalty_factor"),
            lambda value, mapping: np.array(remap_values(value, mapping)),
        ),
        **dict.fromkeys(("precompute", "metric_params"), reject_remapping),
    }

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.is_forest = has_base_class(model, "BaseForest")
        self.is_linear = has_base_class(model, "LinearSV") or is_from_module(
            model, *_LINEAR_MODULES
        )
        self.is_scale_sensitive = is_from_module(model, *_SCALE_SENSITIVE_MODULES)

    @property
    def needs_multiple_outputs(self) -> bool:
        """Also true if `alpha` or `class_weight` has an entry per output."""
        parameters = self.parameters
        has_penalties = self._has_alpha_per_output and np.size(parameters.get("alpha", 0)) > 1
        has_weights = isinstance(parameters.get("class_weight"), list)
        return has_penalties or has_weights or super().needs_multiple_outputs

    @property
    def _has_alpha_per_output(self) -> bool:
        return has_base_class(self.model, "Ridge", "KernelRidge")

    def get_round_parameters(self, seed: int, single_threaded: bool) -> dict[str, Any]:
        """Skip deprecated parameters, which would warn, and `n_jobs=None`, which is one thread."""
        parameters = self.parameters
        is_sequential = is_from_module(self.model, "sklearn") and parameters.get("n_jobs") is None
        overrides = super().get_round_parameters(seed, single_threaded and not is_sequential)
        if has_base_class(self.model, "TargetEncoder") and isinstance(parameters["cv"], int):
            overrides["cv"] = KFold(parameters["cv"], shuffle=True, random_state=seed)
        return {
            name: value for name, value in overrides.items() if parameters[name] != "deprecated"
        }

    def get_column_parameters(self) -> dict[str, Any]:
        """Skip scalars, which apply to all columns, and an `alpha` per output or per row."""
        parameters = super().get_column_parameters()
        if self._has_alpha_per_output or has_base_class(self.model, "GaussianProcess"):
            parameters.pop("alpha", None)
        if all(map(np.isscalar, parameters.get("metric_params", {}).values())):
            parameters.pop("metric_params", None)
        return {name: value for name, value in parameters.items() if not np.isscalar(value)}

    def get_coefficients(self, n_columns: int) -> np.ndarray:
        if has_base_class(self.model, "CoxnetSurvivalAnalysis"):
            return self.model.coef_[:, -1:].T  # it predicts with the end of its regularisation path
        if has_base_class(self.model, "ComponentwiseGradientBoosting"):
            return self.model.coef_[None, 1:]  # the intercept comes first
        return super().get_coefficients(n_columns)

    @property
    def has_trees(self) -> bool:
        return has_base_class(self.model, *_TREE_CLASSES)

    def read_ensemble(self) -> Ensemble:
        is_boosted = has_base_class(self.model, "GradientBoosting")
        return self._read_boosted_trees() if is_boosted else self._read_forest()

    def _read_forest(self) -> Ensemble:
        """Read a forest or a single tree. The terms sum to the prediction or the probabilities."""
        model = self.model
        estimators = getattr(model, "estimators_", [model])
        if is_classifier(model) and model.n_outputs_ > 1:
            raise ValueError("contributions does not support classifiers with multiple outputs.")

        def read_tree(_: int, tree: Any) -> Tree:
            values = tree.value / len(estimators)
            return make_tree(tree.children_left, tree.children_right, tree.feature, values)

        predict_raw = model.predict_proba if is_classifier(model) else model.predict
        return Ensemble(self._make_router(estimators, read_tree), predict_raw)

    def _read_boosted_trees(self) -> Ensemble:
        model = self.model
        if model.init not in (None, "zero"):
            raise ValueError("contributions does not support boosting with an `init` model.")
        if getattr(model, "dropout_rate", 0):
            raise ValueError("contributions does not support boosting with `dropout_rate`.")

        def read_tree(index: int, tree: Any) -> Tree:
            structure = (tree.children_left, tree.children_right, tree.feature)
            values, output = tree.value * model.learning_rate, index % model.estimators_.shape[1]
            return make_tree(*structure, values, output, tree.weighted_n_node_samples)

        def predict_raw(X: Any) -> np.ndarray:
            if is_classifier(model):
                return model.decision_function(X)
            return np.log(model.predict(X)) if self.predicts_times else model.predict(X)

        return Ensemble(self._make_router(list(model.estimators_.ravel()), read_tree), predict_raw)

    def _make_router(self, estimators: list[Any], read_tree: Callable[[int, Any], Tree]) -> Router:
        """Return a router that converts one tree at a time, to bound the memory."""

        def route_rows(X: Any) -> Iterator[LeafAssignment]:
            finite = "allow-nan" if self.supports_nan else True
            X = check_array(X, dtype=np.float32, accept_sparse="csr", ensure_all_finite=finite)
            for index, estimator in enumerate(estimators):
                tree = estimator.tree_
                yield LeafAssignment(read_tree(index, tree), slice(None), tree.apply(X))

        return route_rows
