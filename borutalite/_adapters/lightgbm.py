"""The adapter for LightGBM's scikit-learn models and `Booster`. It does not import LightGBM."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._data.containers import check_same_columns
from .._data.storage.matrices import normalize_sparse_format
from .adapter import BoosterAdapter, Split, convert_to_probabilities
from .column_parameters import (
    Remapper,
    reject_remapping,
    remap_column_sets,
    remap_selection,
    remap_values,
    remap_weights,
)
from .trees import Ensemble, Tree, make_chunked_router, make_tree

# A test compares these aliases with the library's list.
_TREE_COUNT_ALIASES = (
    *("n_estimators", "num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees"),
    *("num_round", "num_rounds", "nrounds", "num_boost_round", "max_iter"),
)
_SEED_ALIASES = (
    *("seed", "random_seed", "bagging_seed", "bagging_fraction_seed", "feature_fraction_seed"),
    *("extra_seed", "drop_seed", "data_random_seed", "data_seed", "objective_seed"),
)
_THREAD_ALIASES = ("num_threads", "num_thread", "nthread", "nthreads")
_EARLY_STOPPING_ALIASES = (
    "early_stopping_round",
    "early_stopping_rounds",
    "early_stopping",
    "n_iter_no_change",
)
_CATEGORICAL_ALIASES = (
    "categorical_feature",
    "categorical_features",
    "categorical_column",
    "cat_feature",
    "cat_column",
)
_MONOTONE_ALIASES = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")
_GAIN_FACTOR_ALIASES = ("feature_contri", "feature_contrib", "feature_penalty", "fc", "fp")
_PER_COLUMN_PARAMETERS = (
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
)
_COLUMN_FILE_PARAMETERS = (
    *("forcedsplits_filename", "forced_splits_filename", "forced_splits_file", "forced_splits"),
    *("fs", "forcedbins_filename"),
)

_MIN_LEAF_ROWS = 10  # reduced if the table has too few rows for ten such leaves
_WEIGHT_RTOL = 1e-3  # the model's text rounds the weights


def get_base_parameters(n_rows: int) -> dict[str, Any]:
    """Return parameters for a silent, deterministic booster that drops and bundles no column."""
    min_leaf_rows = max(2, min(_MIN_LEAF_ROWS, n_rows // _MIN_LEAF_ROWS))
    return {
        "min_data_in_leaf": min_leaf_rows,
        "min_data_per_group": min_leaf_rows,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
    }


def can_split(binned: Any) -> bool:
    """Return whether any column of a constructed `Dataset` varies. If none does, training fails."""
    return any(binned.feature_num_bin(j) > 1 for j in range(binned.num_feature()))


def parse_tree_fields(model_text: str, *names: str) -> list[tuple[list[str], ...]]:
    """Return each tree's tokens for the fields `names`. Text is several times faster than JSON."""
    lines_by_field = (re.findall(f"\n{name}=(.*)", model_text) for name in names)
    return [tuple(line.split() for line in lines) for lines in zip(*lines_by_field, strict=True)]


class LightGBMAdapter(BoosterAdapter):
    column_remappers: ClassVar[Mapping[str, Remapper]] = {
        **dict.fromkeys(_CATEGORICAL_ALIASES, remap_selection),
        **dict.fromkeys(_MONOTONE_ALIASES, remap_values),
        **dict.fromkeys(_GAIN_FACTOR_ALIASES, remap_weights),
        **dict.fromkeys(_PER_COLUMN_PARAMETERS, remap_values),
        **dict.fromkeys(_COLUMN_FILE_PARAMETERS, reject_remapping),
        "interaction_constraints": remap_column_sets,
    }
    tree_count_aliases = _TREE_COUNT_ALIASES

    @property
    def needs_validation_set(self) -> bool:
        names = self._list_specified(*_EARLY_STOPPING_ALIASES)
        return any(self.parameters[name] > 0 for name in names)

    @property
    def objective(self) -> str:
        return str(getattr(self._booster, "params", {}).get("objective", ""))

    def get_round_parameters(self, seed: int, single_threaded: bool) -> dict[str, Any]:
        overrides: dict[str, Any] = {"deterministic": True}
        overrides |= dict.fromkeys(["random_state", *self._list_specified(*_SEED_ALIASES)], seed)
        overrides |= dict.fromkeys(["verbosity", *self._list_specified("verbose")], -1)
        if single_threaded:
            overrides |= dict.fromkeys(["n_jobs", *self._list_specified(*_THREAD_ALIASES)], 1)
        # By default it times both summation orders and picks one, which is not reproducible.
        if not self.parameters.get("force_row_wise"):
            overrides["force_col_wise"] = True
        return overrides

    def _build_fit_arguments(self, train: Split, validation: Split | None) -> dict[str, Any]:
        arguments: dict[str, Any] = {"group": train.query_sizes} if self.is_ranker else {}
        if validation:
            arguments |= {
                "eval_X": validation.X,
                "eval_y": self._encode_labels(validation.y, train.y),
                "eval_sample_weight": [validation.weights],
            }
            if self.is_ranker:
                arguments["eval_group"] = [validation.query_sizes]
        return arguments

    def _encode_labels(self, labels: np.ndarray, train_labels: np.ndarray) -> np.ndarray:
        """A classifier encodes its training labels itself, but not `eval_y`."""
        is_classifier = self.task == "classification"
        return np.searchsorted(np.unique(train_labels), labels) if is_classifier else labels

    def compute_importances(self, X: Any) -> np.ndarray:
        return self._booster.feature_importance("gain")

    def predict_probabilities(self, X: Any) -> np.ndarray:
        if callable(self.model.objective_):  # a custom objective has no link function
            return convert_to_probabilities(self.model.predict(X, raw_score=True))
        return super().predict_probabilities(X)

    def compute_shap_values(self, X: Any) -> list[Any]:
        values = self.model.predict(X, pred_contrib=True)
        return values if isinstance(values, list) else [values]  # sparse input: one per class

    @property
    def has_trees(self) -> bool:
        return True

    def read_ensemble(self) -> Ensemble:
        booster = self._booster
        text = booster.model_to_string()
        if "\nis_linear=1" in text:
            raise ValueError("contributions does not support LightGBM's linear trees.")
        cover_field = "leaf_weight" if _has_sample_weights(text) else "leaf_count"
        tree_fields = parse_tree_fields(
            text, "left_child", "right_child", "split_feature", "leaf_value", cover_field
        )
        n_outputs = booster.num_model_per_iteration()
        scale = n_outputs / len(tree_fields) if "\naverage_output" in text else 1.0
        trees = [_read_tree(fields, scale, i % n_outputs) for i, fields in enumerate(tree_fields)]
        leaf_offsets = [len(tree.parents) // 2 for tree in trees]
        options = {"num_threads": 1} if getattr(self.model, "n_jobs", None) == 1 else {}

        def predict_leaves(X: Any) -> np.ndarray:
            return booster.predict(X, pred_leaf=True, **options) + leaf_offsets

        def predict_raw(X: Any) -> np.ndarray:
            return booster.predict(X, raw_score=True, **options) * scale

        return Ensemble(make_chunked_router(trees, predict_leaves), predict_raw)

    @property
    def feature_names(self) -> list[str] | None:
        names = self._booster.feature_name()
        return None if names[0] == "Column_0" else names

    def convert_input(self, X: Any) -> Any:
        """Restore categorical dtypes, because LightGBM reads any other dtype as category codes."""
        # LightGBM warns about sparse classes other than `csr_matrix`.
        X, booster = normalize_sparse_format(super().convert_input(X)), self._booster
        if not (isinstance(X, pd.DataFrame) and booster.pandas_categorical):
            return X
        # The model stores an ordered category as numeric, so only the dtype in X identifies it.
        ((descriptions,),) = parse_tree_fields(
            booster.model_to_string(num_iteration=1), "feature_infos"
        )
        categorical_columns = [
            j
            for j, (description, dtype) in enumerate(zip(descriptions, X.dtypes, strict=False))
            if dtype.kind == "O" or not (description.startswith("[") or description == "none")
        ]
        if len(categorical_columns) != len(booster.pandas_categorical):
            raise ValueError(
                "X must be a pandas frame with the categorical dtypes of the fit, because the "
                "model does not record which columns held its ordered or constant categories."
            )
        X = X.copy(deep=False)
        for j, levels in zip(categorical_columns, booster.pandas_categorical, strict=True):
            column, categories = X.iloc[:, j], pd.Index(levels)
            codes, observed = categories.get_indexer(column), column.dropna()
            if not observed.isin(categories).all() and observed.isin(range(len(categories))).all():
                codes = column.astype(float).fillna(-1).astype(int)  # the column holds codes
            X.isetitem(j, pd.Categorical.from_codes(codes, categories))
        return X

    def check_column_labels(self, labels: list[Any]) -> None:
        """LightGBM ignores names when it predicts, and stores their spaces as underscores."""
        if fitted_names := self.feature_names:
            check_same_columns([str(label).replace(" ", "_") for label in labels], fitted_names)

    @property
    def _booster(self) -> Any:
        return getattr(self.model, "booster_", self.model)


def _has_sample_weights(model_text: str) -> bool:
    """In the first tree, the mean Hessian differs between leaves only through the weights."""
    first_tree = parse_tree_fields(model_text, "leaf_count", "leaf_weight")[0]
    counts, hessians = (np.array(tokens, float) for tokens in first_tree)
    if len(hessians) <= 1:
        return False
    return not np.allclose(hessians / counts, hessians[0] / counts[0], rtol=_WEIGHT_RTOL)


def _read_tree(fields: tuple[list[str], ...], scale: float, output: int) -> Tree:
    """LightGBM numbers its leaves ~0, ~1, ... In the result they follow the internal nodes."""
    *child_fields, columns, leaf_values, leaf_covers = fields
    n_internal = len(columns)
    left, right, split_columns = np.full((3, 2 * n_internal + 1), -1)
    for children, stored in zip((left, right), np.array(child_fields, dtype=int), strict=True):
        children[:n_internal] = np.where(stored < 0, n_internal + ~stored, stored)
    split_columns[:n_internal] = columns
    values, cover = np.zeros((2, len(left)))
    values[n_internal:], cover[n_internal:] = leaf_values, leaf_covers or 1
    return make_tree(left, right, split_columns, values * scale, output, cover)
