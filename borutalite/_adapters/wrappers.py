"""The adapter for meta-estimators that pass all their columns to clones of one inner estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .adapter import Adapter, has_base_class

_META_ESTIMATOR_CLASSES = (
    "TransformedTarget",
    "CalibratedClassifier",
    "OneVsRest",
    "MultiOutputRegressor",
    "MultiOutputClassifier",
)


def find_inner_parameter(model: Any) -> str | None:
    """Return the name of the parameter that holds the inner estimator, if there is one."""
    names = (name for name in ("estimator", "regressor") if hasattr(vars(model).get(name), "fit"))
    return next(names, None)


def is_supported_meta_estimator(model: Any) -> bool:
    return (
        has_base_class(model, *_META_ESTIMATOR_CLASSES) and find_inner_parameter(model) is not None
    )


class MetaEstimatorAdapter(Adapter):
    """Has the properties of the inner estimator, and the mean importances of its fitted clones."""

    def __init__(self, model: Any, get_adapter: Callable[[Any], Adapter]) -> None:
        super().__init__(model)
        self._get_adapter = get_adapter
        self._inner_parameter = str(find_inner_parameter(model))
        self._inner = get_adapter(getattr(model, self._inner_parameter))
        self.is_scale_sensitive = self._inner.is_scale_sensitive
        self.transforms_target = has_base_class(model, "TransformedTarget")

    @property
    def supports_nan(self) -> bool:
        return self._inner.supports_nan

    @property
    def tree_count_parameters(self) -> list[str]:
        return [f"{self._inner_parameter}__{name}" for name in self._inner.tree_count_parameters]

    def compute_importances(self, X: Any) -> np.ndarray:
        model = self.model
        clones = [fold.estimator for fold in getattr(model, "calibrated_classifiers_", [])]
        clones = clones or getattr(model, "estimators_", None) or [model.regressor_]
        return np.mean(
            [self._get_adapter(clone).compute_importances(X) for clone in clones], axis=0
        )
