"""The adapter for XGBoost's scikit-learn models and `Booster`."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .adapter import BoosterAdapter, Split, convert_to_probabilities, has_base_class
from .column_parameters import Remapper, remap_column_sets, remap_values, remap_weights
from .trees import Ensemble, Tree, make_chunked_router, make_tree


class XGBoostAdapter(BoosterAdapter):
    column_remappers: ClassVar[Mapping[str, Remapper]] = {
        "feature_types": lambda value, mapping: remap_values(value, mapping, default="q"),
        "feature_weights": lambda value, mapping: np.array(remap_weights(value, mapping)),
        "interaction_constraints": lambda value, mapping: str(remap_column_sets(value, mapping)),
        "monotone_constraints": lambda value, mapping: tuple(remap_values(value, mapping)),
    }
    tree_count_aliases = ("n_estimators",)

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.is_scale_sensitive = self._is_gblinear

    @property
    def supports_categories(self) -> bool:
        return not self._is_gblinear and self.model.tree_method != "exact"

    @property
    def needs_encoded_labels(self) -> bool:
        return True

    @property
    def needs_multiple_outputs(self) -> bool:
        """True if `base_score` has several entries, unless they are for quantiles of one output."""
        has_quantiles = self._list_specified("quantile_alpha")
        return (
            self.task == "regression" and not has_quantiles and np.size(self.model.base_score) > 1
        )

    @property
    def needs_validation_set(self) -> bool:
        callbacks = self.model.callbacks or []
        return bool(self.model.early_stopping_rounds) or any(
            has_base_class(callback, "EarlyStopping") for callback in callbacks
        )

    @property
    def objective(self) -> str:
        if self._is_scikit_learn_api:
            return str(self.model.objective)
        return str(json.loads(self.model.save_config())["learner"]["objective"]["name"])

    def get_round_parameters(self, seed: int, single_threaded: bool) -> dict[str, Any]:
        overrides = super().get_round_parameters(seed, single_threaded) | {"verbosity": 0}
        if single_threaded:
            overrides |= dict.fromkeys(self._list_specified("nthread"), 1)
        if self._is_gblinear:  # its threads race, which is not reproducible
            overrides["n_jobs"] = 1
        return overrides

    def _build_fit_arguments(self, train: Split, validation: Split | None) -> dict[str, Any]:
        arguments: dict[str, Any] = {"verbose": False}
        if self.is_ranker:
            arguments["qid"] = train.query_ids
        if validation:
            arguments["eval_set"] = [(validation.X, validation.y)]
            if self.is_ranker:
                arguments["eval_qid"] = [validation.query_ids]
            else:
                arguments["sample_weight_eval_set"] = [validation.weights]
        return arguments

    def fit(self, train: Split, validation: Split | None) -> None:
        if hasattr(train.X, "dtypes") and self.supports_categories:
            self.model.set_params(enable_categorical=True)
        if self.is_ranker and train.weights is not None:  # it takes a weight per query, not per row
            sizes = train.query_sizes
            totals = np.add.reduceat(train.weights, np.cumsum(sizes) - sizes)
            train = train._replace(weights=totals / sizes)
        super().fit(train, validation)

    def get_coefficients(self, n_columns: int) -> np.ndarray:
        """XGBoost stores them by column, but shapes a multiclass `coef_` as if by class."""
        coefficients = np.reshape(self.model.coef_, (n_columns, -1)).T
        # The softmax is invariant to an offset that is common to all classes.
        is_multiclass = getattr(self.model, "n_classes_", 2) > 2
        return coefficients - coefficients.mean(axis=0) * is_multiclass

    def compute_importances(self, X: Any) -> np.ndarray:
        if self._is_gblinear:
            return super().compute_importances(X)
        booster = self._booster
        gains = booster.get_score(importance_type=self.model.importance_type or "total_gain")
        names = booster.feature_names or [f"f{j}" for j in range(X.shape[1])]
        return np.array([gains.get(name, 0.0) for name in names])

    def predict_probabilities(self, X: Any) -> np.ndarray:
        if self.objective == "binary:logitraw":
            return convert_to_probabilities(self.model.predict(X, output_margin=True))
        return super().predict_probabilities(X)

    def compute_shap_values(self, X: Any) -> list[Any]:
        return [self._booster.predict(self._to_dmatrix(X), pred_contribs=True)]

    @property
    def has_trees(self) -> bool:
        return True

    def read_ensemble(self) -> Ensemble:
        booster = self._booster
        # Stop at the best iteration, as the model's `predict` does. A sliced booster loses its
        # categories, so it supplies the trees but does not predict.
        is_truncated = self._is_scikit_learn_api and booster.attr("best_iteration") is not None
        n_iterations = booster.best_iteration + 1 if is_truncated else 0  # 0 means all
        predict = partial(booster.predict, iteration_range=(0, n_iterations))
        trees = _read_trees(booster[:n_iterations] if is_truncated else booster)
        return Ensemble(
            make_chunked_router(trees, lambda X: predict(self._to_dmatrix(X), pred_leaf=True)),
            lambda X: predict(self._to_dmatrix(X), output_margin=True),
        )

    @property
    def feature_names(self) -> list[str] | None:
        return self._booster.feature_names

    def convert_input(self, X: Any) -> Any:
        """Restore categorical dtypes, because XGBoost reads any other dtype as category codes."""
        X, feature_types = super().convert_input(X), self._booster.feature_types or []
        if not (isinstance(X, pd.DataFrame) and self.feature_names and "c" in feature_types):
            return X
        X = X.copy(deep=False)
        for j, (feature_type, (_, column)) in enumerate(
            zip(feature_types, X.items(), strict=False)
        ):
            if feature_type == "c" and not isinstance(column.dtype, pd.CategoricalDtype):
                # Integer levels arrive as floats from an array, or if a value is missing.
                X.isetitem(j, pd.Categorical(column.convert_dtypes().tolist()))
        return X

    @property
    def _booster(self) -> Any:
        return self.model.get_booster() if self._is_scikit_learn_api else self.model

    @property
    def _is_gblinear(self) -> bool:
        return getattr(self.model, "booster", None) == "gblinear"

    @property
    def _is_scikit_learn_api(self) -> bool:
        return hasattr(self.model, "get_booster")

    def _to_dmatrix(self, X: Any) -> Any:
        """Return the `DMatrix` that the model's `predict` would build."""
        from xgboost import DMatrix

        model = self.model
        options: dict[str, Any] = {
            "enable_categorical": True,
            "nthread": getattr(model, "n_jobs", None),
        }
        if self._is_scikit_learn_api:
            options |= {"missing": model.missing, "feature_types": model.feature_types}
        return DMatrix(X, **options)


def _read_trees(booster: Any) -> list[Tree]:
    serialized = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    model = serialized.get("gbtree", serialized)["model"]
    trees = model.get("trees")
    if trees is None or any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise ValueError("contributions does not support XGBoost's gblinear or multi-output trees.")
    weights = serialized.get("weight_drop") or model.get("weight_drop") or [1] * len(trees)
    return [
        make_tree(
            tree["left_children"],
            tree["right_children"],
            tree["split_indices"],
            np.multiply(tree["split_conditions"], weight),  # this field holds a leaf's value
            output,
            np.array(tree["sum_hessian"]),
        )
        for tree, output, weight in zip(trees, model["tree_info"], weights, strict=True)
    ]
