"""The LightGBM preset, configured for all-relevant rather than minimal-optimal selection."""

from collections.abc import Iterator
from typing import Any, Self

import lightgbm
import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from ..._adapters.lightgbm import can_split, get_base_parameters, parse_tree_fields

# Stumps
_DRAWS_PER_COLUMN = 4  # the mean number of stumps whose feature subsample includes a column
_MAX_STUMPS = 1000  # each costs a call from Python, so wider tables use larger subsamples
_COLUMNS_PER_SUBSAMPLE_STEP = 64  # a subsample grows by one for each so many columns
_MAX_DEFAULT_SUBSAMPLE = 4  # in a larger subsample, relevant columns mask each other
_MIN_EXPLAINED_VARIANCE = 0.25  # a weaker split masks too little to justify stumps on its residuals
# Boosting
_BOOSTING_LEAVES = 16  # enough for interactions of a few columns
_BOOSTING_LEARNING_RATE = 0.15  # low enough that each of several correlated columns is used
_BOOSTING_FEATURE_FRACTION = 0.5  # so that the strongest column is not the root of every tree
_MULTIPLICITY_PENALTY = 8  # about 2 log of the number of nodes that boosting searches
# Both
_MAX_SCREENED_COLUMNS = 1000  # far more than a table with few rows can confirm
_MAX_CONTRASTS = 10  # each costs a set of trees, so further classes are merged at random
_BOOSTER_PARAMETERS = {"objective": "none", "max_bin": 15, "bin_construct_sample_cnt": 10_000}


class MaxGainLightGBM(BaseEstimator):
    """Scores a column by the maximum gain of any split on it, for a standardised target.

    Greedy boosting attributes all gain to the best of several correlated columns. So most trees are
    stumps on small feature subsamples, with a learning rate of zero. They are repeated on the
    residuals of the best split if that is strong. Then `n_estimators` boosted trees search for
    interactions. With `rank_transform`, a continuous target is replaced by its normal scores.
    """

    takes_categories = True

    def __init__(
        self, n_estimators: int = 40, random_state: int = 0, rank_transform: bool = True
    ) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.rank_transform = rank_transform

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Compute `feature_importances_`. An integer `y` holds class codes."""
        rng = np.random.default_rng(self.random_state)
        targets = list(_build_contrasts(y, self.rank_transform, rng))
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.feature_importances_ = np.zeros(X.shape[1])
        is_wide = X.shape[1] >= 2 * X.shape[0]  # too few rows to detect interactions
        columns: slice | np.ndarray = slice(None)
        if is_wide and isinstance(X, np.ndarray) and X.shape[1] > _MAX_SCREENED_COLUMNS:
            columns = _screen_columns(X, np.array(targets) * weights)
            X = X[:, columns]

        trainer = _Trainer(X, weights, self.random_state)
        for target in targets if trainer.can_split else []:
            trainer.add_stumps(target)
            residuals = trainer.subtract_best_split(target)
            if 0 < residuals.var() < 1 - _MIN_EXPLAINED_VARIANCE:
                trainer.add_stumps(residuals / residuals.std())
            if not is_wide:
                trainer.add_trees(
                    target,
                    n_trees=max(1, self.n_estimators // len(targets)),
                    n_leaves=_BOOSTING_LEAVES,
                    learning_rate=_BOOSTING_LEARNING_RATE,
                    feature_fraction=_BOOSTING_FEATURE_FRACTION,
                )
        self.feature_importances_[columns] = trainer.compute_max_gains()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Trainer:
    """One booster for all stages, because creating one costs more than a thousand stumps."""

    def __init__(self, X: Any, weights: np.ndarray, seed: int) -> None:
        n_rows, self._n_columns = X.shape
        parameters = get_base_parameters(n_rows) | _BOOSTER_PARAMETERS | {"seed": seed}
        binned = lightgbm.Dataset(X, np.zeros(n_rows), params=parameters)
        self._booster = lightgbm.Booster(parameters, binned)
        self._X, self._weights = X, weights
        self.can_split = can_split(binned)

    def add_trees(
        self,
        target: np.ndarray,
        n_trees: int,
        n_leaves: int,
        learning_rate: float,
        feature_fraction: float,
    ) -> None:
        """Add trees that fit `target`, independently of the predictions of the earlier trees."""
        self._booster.reset_parameter(
            {
                "num_leaves": n_leaves,
                "learning_rate": learning_rate or 1e-12,  # LightGBM rejects zero
                "feature_fraction": feature_fraction,
            }
        )
        offset_target = None

        def compute_gradients(raw_scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            """Return the gradient and the Hessian of the squared error."""
            nonlocal offset_target
            if offset_target is None:  # cancels the predictions of the earlier trees
                offset_target = raw_scores + target
            return (raw_scores - offset_target) * self._weights, self._weights

        for _ in range(n_trees):
            self._booster.update(fobj=compute_gradients)

    def add_stumps(self, target: np.ndarray) -> None:
        n_draws = _DRAWS_PER_COLUMN * self._n_columns
        default_size = 1 + self._n_columns // _COLUMNS_PER_SUBSAMPLE_STEP
        subsample_size = max(min(_MAX_DEFAULT_SUBSAMPLE, default_size), -(-n_draws // _MAX_STUMPS))
        n_stumps, fraction = n_draws // subsample_size, subsample_size / self._n_columns
        self.add_trees(target, n_stumps, n_leaves=2, learning_rate=0, feature_fraction=fraction)

    def subtract_best_split(self, target: np.ndarray) -> np.ndarray:
        """Add the best stump over all columns, and return its residuals."""
        start = self._booster.current_iteration()
        # With a feature_fraction of 1, LightGBM would reuse the previous subsample.
        self.add_trees(target, 1, n_leaves=2, learning_rate=1, feature_fraction=0.999)
        if self._booster.current_iteration() == start:  # no column can be split
            return target
        return target - self._booster.predict(self._X, start_iteration=start, num_threads=1)

    def compute_max_gains(self) -> np.ndarray:
        """Return each column's maximum gain. Those of trees larger than a stump are penalised."""
        model_text, max_gains = self._booster.model_to_string(), np.zeros(self._n_columns)
        for columns, gains in parse_tree_fields(model_text, "split_feature", "split_gain"):
            penalty = _MULTIPLICITY_PENALTY * (len(columns) > 1)
            for j, gain in zip(map(int, columns), gains, strict=True):
                max_gains[j] = max(max_gains[j], float(gain) - penalty)
        return max_gains


def _screen_columns(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the real or shadow columns with the best split at a quartile or on missingness.

    LightGBM takes longer to bin a column than this takes to score it.
    """
    is_missing = np.isnan(X)
    quartile_indices = (len(X) - is_missing.sum(axis=0)) * np.array([[1], [2], [3]]) // 4
    lower, median, upper = np.take_along_axis(np.sort(X, axis=0), quartile_indices, axis=0)
    max_gains = np.zeros(X.shape[1])
    for indicator in (np.less(X, lower), np.greater(X, median), np.greater(X, upper), is_missing):
        fraction = indicator.mean(axis=0)
        gains = (targets @ (indicator - fraction)) ** 2 / (fraction * (1 - fraction) + 1e-9)
        max_gains = np.maximum(max_gains, gains.max(axis=0))
    return np.argsort(-max_gains.astype(np.float32), kind="stable")[:_MAX_SCREENED_COLUMNS]


def _build_contrasts(
    y: np.ndarray, rank_transform: bool, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Return standardised targets: a continuous `y`, or indicators of classes or sets of them."""
    if y.dtype.kind == "f":
        targets = [ndtri((rankdata(y) - 0.5) / len(y)) if rank_transform else y]
    else:
        class_sets = (rng.permutation(y.max() + 1) % _MAX_CONTRASTS)[y]
        targets = [class_sets == k for k in range(1 if y.max() == 1 else class_sets.max() + 1)]
    return ((target - target.mean()) / target.std() for target in targets)


def create_lightgbm_forest(is_classification: bool, n_rows: int, n_columns: int) -> Any:
    """Return a random forest with small feature subsamples, for prediction-based importances."""
    model_class = lightgbm.LGBMClassifier if is_classification else lightgbm.LGBMRegressor
    return model_class(
        boosting_type="rf",
        n_estimators=max(64, int(8 * n_columns**0.5)),
        subsample=0.7,
        subsample_freq=1,
        feature_fraction_bynode=(2 * n_columns) ** -0.5,
        num_leaves=16,
        min_child_samples=max(2, min(20, n_rows // 10)),
        max_bin=31,
        n_jobs=1,
    )
