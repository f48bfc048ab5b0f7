"""Recall, false positives and duration on synthetic data, alone and against baselines."""

from argparse import Namespace
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from borutalite import datasets

from .implementations import (
    SelectorFactory,
    get_label,
    is_installed,
    make_bankai,
    make_borutalite,
    make_borutalite_forest,
    make_borutalite_lightgbm,
    make_borutapy,
    make_borutapy_lightgbm,
)
from .measure import print_header, print_row, time_call

CLASSIFICATION_DATASETS = [
    "noise",
    "fading",
    "xor",
    "hypercube",
    "cardinality",
    "imbalanced",
    "multiclass",
    "tall",
]
REGRESSION_DATASETS = ["friedman", "genes", "heavy_tail"]
DEFAULT_QUALITY_SEEDS = 100
# An error rate near 5% needs more runs, and "tall" is slow.
QUALITY_SEEDS = {"noise": 1000, "noise_wide": 1000, "tall": 20}
WARM_UP_ROWS = 200


class Metrics(NamedTuple):
    recall: float | None  # None if no column is relevant
    false_positives: float  # mean per run
    false_discovery_rate: float
    familywise_error_rate: float  # fraction of runs with any false positive
    seconds: float  # median

    def __str__(self) -> str:
        recall = "-" if self.recall is None else f"{self.recall:.2f}"
        return f"{recall} / {self.false_positives:.1f} / {self.seconds:.3g}"


def evaluate_selector(
    make_selector: SelectorFactory, dataset_name: str, n_seeds: int, options: Namespace
) -> Metrics:
    """Return the metrics of one fit on each of `n_seeds` draws of the dataset."""
    recalls, false_positives, n_confirmed, durations = [], [], [], []
    for seed in range(options.first_seed, options.first_seed + n_seeds):
        X, y, relevant = datasets.make(dataset_name, seed)
        if not durations:  # a warm-up fit keeps imports and compilation out of the timing
            rows = slice(None, None, max(1, len(y) // WARM_UP_ROWS))
            X_small = np.column_stack([y[rows], X[rows, :3]]).astype(X.dtype)
            make_selector(y, seed, options.threads).fit(X_small, y[rows])
        seconds, selector = time_call(make_selector(y, seed, options.threads).fit, X, y)
        if relevant.any():
            recalls.append(selector.support_[relevant].mean())
        false_positives.append(selector.support_[~relevant].sum())
        n_confirmed.append(selector.support_.sum())
        durations.append(seconds)
    return Metrics(
        recall=np.mean(recalls) if recalls else None,
        false_positives=np.mean(false_positives),
        false_discovery_rate=np.mean(false_positives / np.maximum(n_confirmed, 1)),
        familywise_error_rate=np.mean(np.greater(false_positives, 0)),
        seconds=np.median(durations),
    )


def compare_selectors(
    candidate: SelectorFactory, baseline: SelectorFactory, names: list[str], options: Namespace
) -> None:
    """Print recall / false positives / seconds of both selectors on the datasets in `names`."""
    names = [name for name in names if name in (options.on or names)]
    if not names:
        return
    print_header("dataset", get_label(candidate), get_label(baseline), "speed-up")
    speedups = []
    for name in names:
        metrics = evaluate_selector(candidate, name, options.seeds, options)
        if not is_installed(baseline):
            print_row(name, metrics, "not installed", "-")
            continue
        baseline_metrics = evaluate_selector(baseline, name, options.seeds, options)
        speedup = baseline_metrics.seconds / metrics.seconds
        speedups.append(speedup)
        print_row(
            name, metrics, baseline_metrics, f"{speedup:.0f}" if speedup >= 10 else f"{speedup:.1f}"
        )
    print(f"\nGeometric mean speed-up: {gmean(speedups):.1f}.\n" if speedups else "")


def compare_defaults(options: Namespace) -> None:
    """Compare the built-in forest with bankai-boruta and BorutaPy."""
    compare_selectors(make_borutalite, make_bankai, CLASSIFICATION_DATASETS, options)
    compare_selectors(make_borutalite, make_borutapy, REGRESSION_DATASETS, options)


def compare_estimators(options: Namespace) -> None:
    """Compare with BorutaPy when both use LightGBM, and when both use the same forest."""
    lightgbm_datasets = ["genes", "cardinality", "hypercube"]
    compare_selectors(make_borutalite_lightgbm, make_borutapy_lightgbm, lightgbm_datasets, options)
    compare_selectors(make_borutalite_forest, make_borutapy, ["friedman", "cardinality"], options)


def measure_quality(options: Namespace) -> None:
    """Print the recall and the error rates of the default selector on every dataset."""
    print_header("dataset", "seeds", "recall", "false positives per run", "FDR", "FWER")
    for name in options.on or datasets.NAMES:
        n_seeds = QUALITY_SEEDS.get(name, DEFAULT_QUALITY_SEEDS)
        metrics = evaluate_selector(make_borutalite, name, n_seeds, options)
        recall = "-" if metrics.recall is None else f"{metrics.recall:.3f}"
        rates = f"{metrics.false_discovery_rate:.1%}", f"{metrics.familywise_error_rate:.1%}"
        print_row(name, n_seeds, recall, f"{metrics.false_positives:.2f}", *rates)
