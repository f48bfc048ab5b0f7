"""The adapter for CatBoost, whose `get_params` lists only the parameters that were specified."""

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from .adapter import BoosterAdapter, Split
from .column_parameters import (
    Remapper,
    reject_remapping,
    remap_prefixed,
    remap_selection,
    remap_values,
    remap_weights,
)

_FEATURE_TYPE_PARAMETERS = ("cat_features", "text_features", "embedding_features")
_EARLY_STOPPING_PARAMETERS = ("early_stopping_rounds", "od_wait", "od_pval", "use_best_model")
_SILENT_VALUES = {"verbose": 0, "logging_level": "Silent", "silent": True}
# The task of the base class `CatBoost` follows from its loss function.
_CLASSIFICATION_LOSSES = re.compile("Logloss|CrossEntropy|MultiClass|Focal")
_RANKING_LOSSES = re.compile("Rank|PairLogit|Query|LambdaMart|StochasticFilter")


class CatBoostAdapter(BoosterAdapter):
    column_remappers: ClassVar[Mapping[str, Remapper]] = {
        **dict.fromkeys((*_FEATURE_TYPE_PARAMETERS, "ignored_features"), remap_selection),
        **dict.fromkeys(
            ("monotone_constraints", "first_feature_use_penalties", "per_object_feature_penalties"),
            remap_values,
        ),
        "feature_weights": remap_weights,
        **dict.fromkeys(("per_float_feature_quantization", "per_feature_ctr"), remap_prefixed),
        **dict.fromkeys(
            ("input_borders", "fixed_binary_splits", "text_processing"), reject_remapping
        ),
    }
    tree_count_aliases = ("iterations", "n_estimators", "num_boost_round", "num_trees")

    @property
    def task(self) -> str:
        if self.name != "CatBoost":
            return super().task
        is_classifier = _CLASSIFICATION_LOSSES.search(self.objective) and not self.is_ranker
        return "classification" if is_classifier else "regression"

    @property
    def is_ranker(self) -> bool:
        return super().is_ranker or bool(_RANKING_LOSSES.search(self.objective))

    @property
    def needs_multiple_outputs(self) -> bool:
        return self.objective.startswith(("MultiLogloss", "MultiCrossEntropy"))

    @property
    def needs_encoded_labels(self) -> bool:
        class_parameters = self._list_specified("classes_count", "class_names")
        return class_parameters == ["classes_count"] or "CrossEntropy" in self.objective

    @property
    def needs_validation_set(self) -> bool:
        return any(map(self.parameters.get, _EARLY_STOPPING_PARAMETERS))

    @property
    def objective(self) -> str:
        return str(self.parameters.get("objective") or self.parameters.get("loss_function", ""))

    def check_parameters(self) -> None:
        if self._list_specified("target_border"):
            raise ValueError("The estimator's target_border is not supported. Binarize y instead.")

    def get_column_parameters(self) -> dict[str, Any]:
        parameters = super().get_column_parameters()
        if set(parameters.get("text_processing", {}).get("feature_processing", ())) <= {"default"}:
            parameters.pop("text_processing", None)
        return parameters

    def clone_model(self) -> Any:
        """The constructor copies list arguments, which fails a check in scikit-learn's `clone`."""
        import catboost

        model_class, parameters = type(self.model), deepcopy(self.model.get_params())
        if model_class is not catboost.CatBoost:
            return model_class(**parameters)
        if self.task == "classification":
            return catboost.CatBoostClassifier().set_params(**parameters)
        model_class = catboost.CatBoostRanker if self.is_ranker else catboost.CatBoostRegressor
        return model_class(loss_function=None).set_params(**parameters)

    def get_round_parameters(self, seed: int, single_threaded: bool) -> dict[str, Any]:
        """CatBoost rejects two aliases of one parameter, so override the alias that is in use."""
        seed_names = self._list_specified("random_state") or ["random_seed"]
        verbosity_names = self._list_specified(*_SILENT_VALUES) or ["silent"]
        overrides: dict[str, Any] = dict.fromkeys(seed_names, seed)
        overrides |= {name: _SILENT_VALUES[name] for name in verbosity_names}
        if single_threaded:
            overrides["thread_count"] = 1
        return overrides | {"allow_writing_files": False}

    def _build_fit_arguments(self, train: Split, validation: Split | None) -> dict[str, Any]:
        from catboost import Pool

        feature_types = {name: self.parameters.get(name) for name in _FEATURE_TYPE_PARAMETERS}
        arguments: dict[str, Any] = {"group_id": train.query_ids} if self.is_ranker else {}
        if hasattr(train.X, "dtypes") and feature_types["cat_features"] is None:
            categorical_columns = np.flatnonzero(train.X.dtypes == "category").tolist()
            arguments["cat_features"] = feature_types["cat_features"] = categorical_columns
        if validation:
            X, y, weights, query_ids = validation
            arguments["eval_set"] = Pool(X, y, weight=weights, group_id=query_ids, **feature_types)
        return arguments

    def compute_importances(self, X: Any) -> np.ndarray:
        """A ranker's default importance type would need the training rows again."""
        return self.model.get_feature_importance(type="PredictionValuesChange")

    def predict_values(self, X: Any) -> np.ndarray:
        values = super().predict_values(X)
        has_variance_column = self.objective == "RMSEWithUncertainty"
        return values[:, :1] if has_variance_column else values

    def compute_shap_values(self, X: Any) -> list[Any]:
        from catboost import Pool

        pool = Pool(X, cat_features=self.model.get_cat_feature_indices())
        n_threads = self.parameters.get("thread_count", -1)
        return [self.model.get_feature_importance(pool, type="ShapValues", thread_count=n_threads)]
