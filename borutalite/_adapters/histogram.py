"""The adapter for scikit-learn's histogram gradient boosting.

Its trees have no public API, so this module uses private attributes. The tests compare the result
with the model's predictions.
"""

from copy import copy
from typing import Any

import numpy as np

from .._data.storage.matrices import to_dense
from .scikit_learn import ScikitLearnAdapter
from .terms import compute_mean_absolute_terms
from .trees import Ensemble, make_chunked_router, make_tree

# Relative to the mean absolute leaf value. Regularisation and rounding cause less than this.
_ZERO_MEAN_TOLERANCE = 0.01


class HistGradientBoostingAdapter(ScikitLearnAdapter):
    @property
    def max_levels(self) -> int:
        return self.model.max_bins  # each level needs a bin

    @property
    def supports_categories(self) -> bool:
        return True

    @property
    def tree_count_parameters(self) -> list[str]:
        return ["max_iter"]

    @property
    def has_trees(self) -> bool:
        return True

    def compute_importances(self, X: Any) -> np.ndarray:
        return compute_mean_absolute_terms(self, X)

    def convert_input(self, X: Any) -> Any:
        return super().convert_input(to_dense(X))

    def read_ensemble(self) -> Ensemble:
        model = self.model
        # Internally, the categorical columns come first.
        columns = np.arange(model.n_features_in_)
        if model.is_categorical_ is not None:
            columns = np.argsort(~model.is_categorical_, kind="stable")

        # Nodes store row counts but no weights. A weighted fit keeps its stored internal values.
        is_weighted = _has_sample_weights(model)
        trees, index_predictors = [], []
        for iteration in model._predictors:
            for output, predictor in enumerate(iteration):
                nodes = predictor.nodes
                left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
                structure = (left, nodes["right"], columns[nodes["feature_idx"]])
                # Only the leaf values include the learning rate.
                values = nodes["value"] * np.where(nodes["is_leaf"], 1, model.learning_rate)
                cover = None if is_weighted else nodes["count"]
                trees.append(make_tree(*structure, values, output, cover))
                index_predictor = copy(predictor)
                index_predictor.nodes = nodes.copy()
                index_predictor.nodes["value"] = np.arange(len(nodes))
                index_predictors.append(index_predictor)

        # A copy of the model with one output per tree, which predicts the index of the leaf.
        leaf_model = copy(model)
        leaf_model._predictors = [index_predictors]
        leaf_model.n_trees_per_iteration_ = len(index_predictors)
        leaf_model._baseline_prediction = np.zeros((1, len(index_predictors)))

        def predict_raw(X: Any) -> np.ndarray:
            raw_scores = model._raw_predict(X)
            return raw_scores[:, 0] if raw_scores.shape[1] == 1 else raw_scores

        return Ensemble(make_chunked_router(trees, leaf_model._raw_predict), predict_raw)


def _has_sample_weights(model: Any) -> bool:
    """With equal weights and these losses, the first tree's leaf values have a mean of zero."""
    nodes = model._predictors[0][0].nodes
    leaves = nodes[nodes["is_leaf"] == 1]
    mean = np.average(leaves["value"], weights=leaves["count"])
    mean_absolute = np.average(np.abs(leaves["value"]), weights=leaves["count"])
    is_nonzero = abs(mean) > _ZERO_MEAN_TOLERANCE * mean_absolute
    return is_nonzero and model.loss in ("squared_error", "log_loss")
