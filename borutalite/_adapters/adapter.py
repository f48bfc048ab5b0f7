"""The interface to a model library. Its defaults follow scikit-learn's conventions."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

from .._data.containers import is_frame, to_pandas_frame
from .._data.storage.matrices import compute_column_std, replace_nan_with_zero, to_dense
from .column_parameters import ColumnMapping, Remapper
from .trees import Ensemble

# Values of a column parameter that apply to all columns, and so need no remapping.
_GLOBAL_KEYWORDS = ("auto", "from_dtype", "pairwise", "no_interactions", "")


class Split(NamedTuple):
    """The training, validation or test rows of one fit."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    query_ids: np.ndarray | None = None  # for a ranker, in ascending order

    @property
    def query_sizes(self) -> np.ndarray:
        return np.unique(np.asarray(self.query_ids), return_counts=True)[1]


class NoImportanceError(ValueError):
    """The model provides no importance for its input columns."""


class Adapter:
    """Wraps one model that is not a pipeline, fitted or not.

    Only `remap_column_parameters` and `fit` mutate the model. They are called only on clones.
    """

    # The parameters that refer to columns by name or index, and the function that remaps each.
    column_remappers: ClassVar[Mapping[str, Remapper]] = {}

    is_forest = False  # its trees are independent, so their number affects only the variance
    is_linear = False  # its raw output is `intercept_ + X @ coef_.T`
    is_scale_sensitive = False
    transforms_target = False
    supports_sparse_nan = False

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model.get_params(deep=False)

    @property
    def name(self) -> str:
        return type(self.model).__name__

    # Before fitting

    @property
    def task(self) -> str:
        """One of "classification", "regression", "survival", or "auto" if none is declared."""
        if is_from_module(self.model, "sksurv"):
            return "survival"
        estimator_type = getattr(self._tags, "estimator_type", None)
        estimator_type = estimator_type or getattr(self.model, "_estimator_type", "")
        tasks = {"classifier": "classification", "regressor": "regression"}
        return tasks.get(estimator_type, "auto")

    @property
    def supports_nan(self) -> bool:
        return self._tags is not None and self._tags.input_tags.allow_nan

    @property
    def supports_categories(self) -> bool:
        """Whether it accepts categorical dtypes. No tag declares that, but an attribute may."""
        return getattr(self.model, "takes_categories", False)

    @property
    def max_levels(self) -> int | None:
        """The maximum number of levels in a categorical column, if there is a limit."""
        return None

    @property
    def needs_encoded_labels(self) -> bool:
        """Whether the classes must be numbered 0, 1, ..."""
        return False

    @property
    def needs_multiple_outputs(self) -> bool:
        return self._tags is not None and not self._tags.target_tags.single_output

    @property
    def needs_positive_input(self) -> bool:
        return self._tags is not None and self._tags.input_tags.positive_only

    @property
    def needs_validation_set(self) -> bool:
        """Whether it uses early stopping on rows that the caller must supply."""
        return False

    @property
    def is_ranker(self) -> bool:
        return False

    @property
    def objective(self) -> str:
        """The library's name for the loss function, or ""."""
        return str(getattr(self.model, "loss", ""))

    @property
    def predicts_ranking(self) -> bool:
        """Whether only the order of its predictions is meaningful."""
        return self.is_ranker or self.is_cox or self.task == "survival"

    @property
    def predicts_times(self) -> bool:
        """Whether it is a survival model that predicts times rather than risks."""
        parameters = self.parameters
        has_regression_loss = (
            parameters.get("loss", "coxph") != "coxph" or parameters.get("rank_ratio", 1) < 1
        )
        return self.task == "survival" and (
            has_regression_loss or has_base_class(self.model, "IPCRidge")
        )

    @property
    def is_cox(self) -> bool:
        """Whether its target is survival times, negated where they are censored."""
        return self.objective.lower() in ("survival:cox", "cox")

    @property
    def tree_count_parameters(self) -> list[str]:
        return ["n_estimators"] if "n_estimators" in self.parameters else []

    def check_parameters(self) -> None:
        """Raise ValueError for a parameter that makes the model learn a target other than `y`."""

    def get_column_parameters(self) -> dict[str, Any]:
        """Return the parameters that are set and refer to particular columns."""
        values = {name: self.parameters.get(name) for name in self.column_remappers}
        return {
            name: value
            for name, value in values.items()
            if value is not None and not (isinstance(value, str) and value in _GLOBAL_KEYWORDS)
        }

    def clone_model(self) -> Any:
        return clone(self.model)

    def get_round_parameters(self, seed: int, single_threaded: bool) -> dict[str, Any]:
        """Return the parameter overrides that make a fit silent and reproducible."""
        overrides = {"random_state": seed, "seed": seed, "verbose": 0}
        if single_threaded:
            overrides["n_jobs"] = 1
        current = self.parameters  # `verbose=False` is silent already
        return {
            name: value
            for name, value in overrides.items()
            if current.get(name, False) is not False
        }

    def remap_column_parameters(self, mapping: ColumnMapping) -> None:
        for name, value in self.get_column_parameters().items():
            try:
                self.model.set_params(**{name: self.column_remappers[name](value, mapping)})
            except (ValueError, TypeError, SyntaxError) as error:
                raise ValueError(
                    f"The estimator's {name} cannot be extended to the shadow columns: {error}."
                ) from error

    def fit(self, train: Split, validation: Split | None) -> None:
        weights = {} if train.weights is None else {"sample_weight": train.weights}
        self.model.fit(train.X, train.y, **weights, **self._build_fit_arguments(train, validation))

    def _build_fit_arguments(self, train: Split, validation: Split | None) -> dict[str, Any]:
        return {}

    # After fitting

    def compute_importances(self, X: Any) -> np.ndarray:
        """Return the gains of a tree model, or the absolute standardised coefficients."""
        if hasattr(self.model, "coef_"):
            return np.abs(self.get_coefficients(X.shape[1])).sum(axis=0) * compute_column_std(X)
        try:
            return self.model.feature_importances_
        except (AttributeError, NotImplementedError) as error:
            raise NoImportanceError(
                f"{self.name} has neither feature_importances_ nor coef_. Use "
                "importance='permutation', which works with any model."
            ) from error

    def compute_term_std(self, X: Any, term_indices: np.ndarray, n_terms: int) -> np.ndarray:
        """Return the standard deviation of each term of a linear model, summed over outputs.

        `term_indices` assigns each column to a term. An offset that is common to all dummy
        variables of one term cancels.
        """
        X = replace_nan_with_zero(X)
        terms_by_output = (
            sum_weighted_columns(X, coefficients, term_indices, n_terms)
            for coefficients in self.get_coefficients(len(term_indices))
        )
        return np.sum([compute_column_std(terms) for terms in terms_by_output], axis=0)

    def get_coefficients(self, n_columns: int) -> np.ndarray:
        """Return `coef_` with the shape (outputs, columns)."""
        coefficients = np.atleast_2d(to_dense(self.model.coef_))
        for candidate in (coefficients, coefficients.T):
            if candidate.shape[-1] == n_columns:
                return candidate.reshape(-1, n_columns)
        raise NoImportanceError(
            f"The coef_ of {self.name} has shape {coefficients.shape} for {n_columns} columns. Use "
            "importance='permutation', which works with any model."
        )

    def predict_values(self, X: Any) -> np.ndarray:
        """Return the predictions as (rows, k): one for each output, or for each quantile."""
        return np.reshape(self.model.predict(X), (X.shape[0], -1))

    def predict_probabilities(self, X: Any) -> np.ndarray:
        """Return (rows, classes), in the order of `classes_`."""
        return self.model.predict_proba(X)

    def compute_shap_values(self, X: Any) -> list[Any]:
        """Return per-row arrays in which each class has a value per column, then the bias."""
        raise ValueError(
            "importance='shap' needs LightGBM, XGBoost or CatBoost. For a "
            f"{self.name}, try 'contribution' or 'permutation'."
        )

    @property
    def has_trees(self) -> bool:
        """Whether `read_ensemble` is implemented for this model."""
        return False

    def read_ensemble(self) -> Ensemble:
        raise NotImplementedError

    @property
    def feature_names(self) -> list[str] | None:
        """The column names that it was fitted with, if any."""
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else list(names)

    def convert_input(self, X: Any) -> Any:
        """Return `X` in the container that the fitted model expects.

        That is a pandas frame if it was fitted with column names, and otherwise an array or a
        sparse matrix.
        """
        names = self.feature_names
        if is_frame(X):
            frame = to_pandas_frame(X)
            if names or not all(isinstance(label, str) for label in frame):
                return frame
            return pd.DataFrame(frame.to_numpy()).fillna(np.nan).infer_objects().to_numpy()
        if not names or len(names) != X.shape[1]:  # the model reports a wrong width itself
            return X
        return to_pandas_frame(X).set_axis(names, axis=1).infer_objects()

    def check_column_labels(self, labels: list[Any]) -> None:
        """Raise ValueError if `labels` differ from the fit's, where the library does not check."""

    @property
    def _tags(self) -> Any:
        return self.model.__sklearn_tags__() if hasattr(self.model, "__sklearn_tags__") else None


class BoosterAdapter(Adapter):
    """The behaviour that LightGBM, XGBoost and CatBoost share."""

    supports_sparse_nan = True
    tree_count_aliases: tuple[str, ...]  # the canonical name comes first

    @property
    def supports_nan(self) -> bool:
        return True

    @property
    def supports_categories(self) -> bool:
        return True

    @property
    def is_ranker(self) -> bool:
        return self.name.endswith("Ranker")

    @property
    def tree_count_parameters(self) -> list[str]:
        return self._list_specified(*self.tree_count_aliases) or [self.tree_count_aliases[0]]

    def _list_specified(self, *names: str) -> list[str]:
        """Return those of the parameter `names` whose value is not None."""
        parameters = self.parameters
        return [name for name in names if parameters.get(name) is not None]


def has_base_class(model: Any, *name_prefixes: str) -> bool:
    """Match the class and its bases by name prefix, so that no library has to be imported."""
    return any(base.__name__.startswith(name_prefixes) for base in type(model).__mro__)


def is_from_module(model: Any, *modules: str) -> bool:
    """Return whether the class or one of its bases is defined in or under one of the `modules`."""
    prefixes = tuple(f"{module}." for module in modules)
    return any(f"{base.__module__}.".startswith(prefixes) for base in type(model).__mro__)


def convert_to_probabilities(raw_scores: np.ndarray) -> np.ndarray:
    """Apply the logistic function to (rows,) log-odds, or the softmax to (rows, classes) scores."""
    if raw_scores.ndim == 1:
        raw_scores = np.column_stack([np.zeros_like(raw_scores), raw_scores])
    return softmax(raw_scores, axis=1)


def sum_weighted_columns(
    X: Any, weights: np.ndarray, term_indices: np.ndarray, n_terms: int
) -> Any:
    """Return (rows, terms): each column times its weight, summed by term. Sparse if `X` is."""
    n_columns = len(term_indices)
    row_pointers = np.arange(n_columns + 1)
    return X @ sparse.csr_array((weights, term_indices, row_pointers), (n_columns, n_terms))
