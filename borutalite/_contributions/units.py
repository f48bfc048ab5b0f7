"""Infer the unit of a model's raw output."""

import re

from sklearn.base import is_classifier

from .._adapters.adapter import Adapter, has_base_class

# The libraries' names for the losses with each link function.
_LOGIT_LINK = re.compile("log_loss|binary($|:logi)|logistic|multiclass$|multi:|cross_entropy$")
_LOG_LINK = re.compile("poisson|gamma|tweedie")


def infer_unit(adapter: Adapter) -> str:
    """Return "prediction", "probability", "log-odds", "log of the prediction" or "score"."""
    model, objective = adapter.model, adapter.objective
    if adapter.has_trees and not objective:
        return "probability" if is_classifier(model) else "prediction"
    is_logistic = has_base_class(model, "LogisticRegression", "LinearDiscriminant")
    if is_logistic or _LOGIT_LINK.search(objective):
        return "log-odds"
    if has_base_class(model, "TweedieRegressor"):
        has_log_link = model.link == "log" or (model.link == "auto" and model.power > 0)
        return "log of the prediction" if has_log_link else "prediction"
    if adapter.predicts_times or _LOG_LINK.search(objective + adapter.name.lower()):
        return "log of the prediction"
    return "score" if hasattr(model, "classes_") or adapter.predicts_ranking else "prediction"
