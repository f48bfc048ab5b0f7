"""Factories of the compared selectors, each configured as its documentation recommends."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from borutalite import BorutaLite

type SelectorFactory = Callable[[np.ndarray, int, int], Any]  # takes (y, seed, n_threads)


def is_regression(y: np.ndarray) -> bool:
    return y.dtype.kind == "f"


def _make_forest(y: np.ndarray, n_threads: int) -> Any:
    if is_regression(y):  # "sqrt" is faster than scikit-learn's default
        return RandomForestRegressor(max_depth=5, max_features="sqrt", n_jobs=n_threads)
    return RandomForestClassifier(max_depth=5, class_weight="balanced", n_jobs=n_threads)


def make_borutalite(y: np.ndarray, seed: int, n_threads: int) -> Any:
    return BorutaLite(random_state=seed, n_jobs=n_threads)


def make_borutalite_forest(y: np.ndarray, seed: int, n_threads: int) -> Any:
    return BorutaLite(_make_forest(y, n_threads), random_state=seed, n_jobs=n_threads)


def make_borutalite_lightgbm(y: np.ndarray, seed: int, n_threads: int) -> Any:
    return BorutaLite("lightgbm", random_state=seed, n_jobs=n_threads)


def make_borutapy(y: np.ndarray, seed: int, n_threads: int) -> Any:
    from boruta import BorutaPy

    return BorutaPy(_make_forest(y, n_threads), n_estimators="auto", random_state=seed)


def make_borutapy_lightgbm(y: np.ndarray, seed: int, n_threads: int) -> Any:
    from boruta import BorutaPy
    from lightgbm import LGBMClassifier, LGBMRegressor

    estimator_class = LGBMRegressor if is_regression(y) else LGBMClassifier
    estimator = estimator_class(importance_type="gain", max_depth=5, n_jobs=n_threads, verbose=-1)
    return BorutaPy(estimator, n_estimators=100, random_state=seed)


def make_bankai(y: np.ndarray, seed: int, n_threads: int) -> Any:
    """Return bankai-boruta with its fastest back end, binned extra trees. It only classifies."""
    from bankai_boruta import BankaiBoruta
    from bankai_random_forest import BankaiRandomForestClassifier

    forest = BankaiRandomForestClassifier(
        extra_trees=True,
        extra_trees_backend="binned",
        max_bins=255,
        importance_type="gain",
        max_depth=6,
        n_jobs=n_threads,
    )
    return BankaiBoruta(forest, random_state=seed)


def get_label(factory: SelectorFactory) -> str:
    """Return the name of the selector in a table header."""
    return factory.__name__.removeprefix("make_")


def is_installed(baseline: SelectorFactory) -> bool:
    """Return whether the package that the `baseline` factory needs can be imported."""
    return find_spec("bankai_boruta" if baseline is make_bankai else "boruta") is not None
