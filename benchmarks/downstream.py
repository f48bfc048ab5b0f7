"""The test score of a model trained on each selection, with the selection's size and duration."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean
from sklearn.feature_selection import RFECV
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

from borutalite import BorutaLite

from .implementations import is_regression
from .measure import print_header, print_row, time_call
from .tables import load_real_tables, to_numeric_array


def _make_booster(y: np.ndarray, n_threads: int, **parameters: Any) -> Any:
    estimator_class = LGBMRegressor if is_regression(y) else LGBMClassifier
    return estimator_class(
        num_leaves=15, importance_type="gain", n_jobs=n_threads, verbose=-1, **parameters
    )


def _choose_scoring(y: np.ndarray) -> str:
    if is_regression(y):
        return "r2"
    return "roc_auc" if y.max() == 1 else "roc_auc_ovr"


def _select_by_boruta(
    X: pd.DataFrame, y: np.ndarray, n_threads: int, **parameters: Any
) -> np.ndarray:
    selector = BorutaLite(min_features=1, random_state=0, n_jobs=n_threads, **parameters)
    return selector.fit(X, y).get_support(indices=True)


def _select_by_rfecv(X: pd.DataFrame, y: np.ndarray, n_threads: int) -> np.ndarray:
    selector = RFECV(_make_booster(y, n_threads), step=0.05, cv=3, scoring=_choose_scoring(y))
    return selector.fit(to_numeric_array(X), y).get_support(indices=True)


def _select_by_gain(X: pd.DataFrame, y: np.ndarray, n_threads: int) -> np.ndarray:
    return np.sort(np.argsort(-_make_booster(y, n_threads).fit(X, y).feature_importances_)[:10])


# Each takes (X, y, n_threads), and returns column indices.
SELECTORS = {
    "all columns": lambda X, y, n_threads: np.arange(X.shape[1]),
    "relevant": _select_by_boruta,
    "compact": partial(_select_by_boruta, select="compact"),
    "RFECV": _select_by_rfecv,
    "compact, at most 10": partial(_select_by_boruta, select="compact", max_features=10),
    "LightGBM's top 10": _select_by_gain,
}


def measure_downstream_scores(options: Namespace) -> None:
    """Print the AUC or R² of one fixed LightGBM model on random 70/30 splits."""
    records = []
    for table_name, X, y in load_real_tables(options.tables):
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, test_size=0.3, random_state=seed
            )
            if not records:  # a warm-up fit keeps imports and compilation out of the timing
                SELECTORS["compact"](X_train, y_train, options.threads)
            for selector_name, select_columns in SELECTORS.items():
                seconds, columns = time_call(select_columns, X_train, y_train, options.threads)
                model = _make_booster(
                    y, options.threads, n_estimators=200, learning_rate=0.05, colsample_bytree=0.7
                ).fit(X_train.iloc[:, columns], y_train)
                score = get_scorer(_choose_scoring(y))(model, X_test.iloc[:, columns], y_test)
                records.append((selector_name, table_name, score, len(columns), seconds))
    results = pd.DataFrame(records, columns=["selector", "table", "score", "columns", "seconds"])
    means = results.groupby(["selector", "table"], sort=False).mean()
    print_header("selector", "mean score", "largest drop from all columns", "columns", "seconds")
    for selector_name in SELECTORS:
        by_table = means.loc[selector_name]
        largest_drop = (means.loc["all columns"] - by_table)["score"].max()
        print_row(
            selector_name,
            f"{by_table['score'].mean():.4f}",
            f"{largest_drop:.3f}",
            gmean(by_table["columns"]),
            round(gmean(by_table["seconds"]), 2),
        )
