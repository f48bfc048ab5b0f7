"""Turn each kind of output into the binned targets that the forest tests features against."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..._data.dataset import Dataset
from ..._data.survival import Survival
from .target_bins import TargetBins, WeightedBins, make_target_bins

# Twelve bins, evenly spaced in normal scores, keep 98% of their variance.
_BIN_QUANTILES = ndtr(np.linspace(-2, 2, 11))
_ALWAYS_KEPT_WEIGHT = 0.25  # share of all weight; thinning the heaviest rows too would leave few
_MIN_ALWAYS_KEPT_ROWS = 50  # fewer rows that outweigh all others cannot show an effect alone
_MIN_RANKED_STRATUM = 6  # rows; the ranks of fewer lose much of the information in their values
_CONTROLS_PER_EVENT = 2  # more would repeat rows, and add little
_MAX_STRATIFIED_CONTRASTS = 32  # each costs as much as a binary target
_PURE_STRATUM_WEIGHT = 0.001  # for a stratum of one class, so that no weight is zero


class Target(NamedTuple):
    """One interpretation of one output."""

    marginal: WeightedBins  # for the tests of single features on all rows
    trees: WeightedBins  # for the trees and the interaction search, which compare two sides
    values: np.ndarray | None = None  # a number for each row, from which to compute a residual
    has_direction: bool = True  # False for one of several unordered classes


def make_targets(dataset: Dataset) -> list[Target]:
    """Return one target for each output, or two if whole numbers may be labels or quantities."""
    targets = []
    for output in dataset.outputs:
        if output.innovations:
            contrasts = output.innovations.residuals
            is_nominal = len(contrasts) > 1 and not output.is_ambiguous
            targets += [
                _make_residual_target(values, dataset)._replace(
                    has_direction=k == 0 and not is_nominal
                )
                for k, values in enumerate(contrasts)
            ]
        elif output.survival:
            targets.append(_make_survival_target(output.survival, dataset))
        else:
            is_nominal = output.is_classification and not output.is_ordered
            if is_nominal or output.is_ambiguous:
                targets += _make_class_targets(output.classes, dataset)
            if not is_nominal or output.is_ambiguous:
                targets.append(make_numeric_target(output.values, dataset))
    return targets


def make_numeric_target(values: np.ndarray, dataset: Dataset, by_rank: bool = True) -> Target:
    """With `by_rank`, the `values` become normal scores, so that no outlier dominates."""
    if dataset.strata is not None:
        values = _standardize_within_strata(values, dataset, by_rank)
    # Single precision throughout: the client of a tall lazy table holds little else than these.
    rows, ranks = _rank_rows(values)
    bounds = _find_bin_bounds(ranks)
    scores = np.empty(len(rows), np.float32)
    scores[rows] = _compute_normal_scores(ranks) if by_rank else values[rows]
    means = np.array([scores[chunk].mean(dtype=float) for chunk in np.split(rows, bounds[1:-1])])
    bins = make_target_bins(rows, ranks, bounds, np.zeros(len(means), np.intp), means, by_rank)
    weighted = _apply_probabilities(bins, _compute_keep_probabilities(dataset.weights))
    return Target(weighted, weighted, scores)


def _make_residual_target(residuals: np.ndarray, dataset: Dataset) -> Target:
    """Only the mean of such residuals is independent of a null feature, so ranks would not do.

    Trees compare the positive with the negative ones, drawn in proportion to their size.
    """
    if dataset.strata is not None:
        residuals = _standardize_within_strata(residuals, dataset, by_rank=False)
    probabilities = _compute_keep_probabilities(dataset.weights)
    sizes = np.abs(residuals) * (1 if probabilities is None else probabilities)
    rows = np.argsort(residuals > 0, kind="stable")
    bounds = np.array([0, np.count_nonzero(residuals <= 0), len(rows)])
    bins = make_target_bins(rows, 0 * rows, bounds, np.zeros(2, np.intp), np.arange(2.0))
    marginal = _apply_probabilities(_round_randomly(residuals, dataset), probabilities)
    return Target(marginal, _apply_probabilities(bins, sizes / (sizes.max() or 1)))


def _make_class_targets(classes: np.ndarray, dataset: Dataset) -> list[Target]:
    """Only two classes can be balanced within strata. There, each class is tested against the rest.

    Beyond `_MAX_STRATIFIED_CONTRASTS`, classes are merged at random.
    """
    n_classes = classes.max() + 1
    if dataset.strata is None or n_classes == 2:
        return [_make_class_target(classes, dataset)]
    n_contrasts = min(n_classes, _MAX_STRATIFIED_CONTRASTS)
    merged = (dataset.table.create_rng("class merging").permutation(n_classes) % n_contrasts)[
        classes
    ]
    targets = (_make_class_target(1 * (merged == k), dataset) for k in range(n_contrasts))
    return [target._replace(values=None, has_direction=False) for target in targets]


def _make_class_target(classes: np.ndarray, dataset: Dataset) -> Target:
    counts = np.bincount(classes)
    rows = np.argsort(classes.astype(np.int16), kind="stable").astype(np.int32)
    bounds, labels = np.append(0, np.cumsum(counts)), np.arange(len(counts))
    is_binary = len(counts) == 2
    contrasts, values = (0 * labels, labels) if is_binary else (labels, np.ones_like(labels))
    bins = make_target_bins(rows, np.zeros_like(rows), bounds, contrasts, values.astype(float))

    def normalize_by_class(weights: np.ndarray) -> np.ndarray:
        """A weight that a whole class shares affects no relevance, so it drops no rows."""
        probabilities = np.empty(len(rows))
        for class_rows in np.split(rows, bounds[1:-1]):
            probabilities[class_rows] = _compute_keep_probabilities(weights[class_rows])
        return probabilities

    probabilities = None if dataset.weights is None else normalize_by_class(dataset.weights)
    marginal = trees = _apply_probabilities(bins, probabilities)
    if (strata := dataset.strata) is not None:
        # Overlap weights balance the classes in each stratum, so a batch effect is no signal.
        cells = pd.factorize(strata * len(counts) + classes)[0]
        totals = np.bincount(strata, probabilities)[strata]
        overlap = 1 - np.bincount(cells, probabilities)[cells] / totals
        weights = (overlap + _PURE_STRATUM_WEIGHT) * (1 if probabilities is None else probabilities)
        trees = _apply_probabilities(bins, normalize_by_class(weights))
        # The residuals of the Cochran-Mantel-Haenszel test, which drops no rows.
        residuals = _round_randomly((2 * classes - 1) * overlap, dataset)
        marginal = _apply_probabilities(residuals, probabilities)
    return Target(marginal, trees, classes if is_binary else None)


def _make_survival_target(survival: Survival, dataset: Dataset) -> Target:
    """The marginal tests use martingale residuals, which makes each a log-rank test.

    Trees compare the events with controls: all rows, drawn in proportion to their cumulative
    hazard. A null feature has one distribution in both, even if it is associated with censoring.
    """
    probabilities = _compute_keep_probabilities(dataset.weights)
    hazards = survival.compute_cumulative_hazard(dataset.strata, probabilities)
    n_copies = np.ceil(_CONTROLS_PER_EVENT * hazards).astype(np.intp)
    controls, cases = np.repeat(np.arange(len(n_copies)), n_copies), np.flatnonzero(survival.event)
    rows = np.append(controls, cases)
    bounds = np.array([0, len(controls), len(rows)])
    bins = make_target_bins(rows, 0 * rows, bounds, np.zeros(2, np.intp), np.arange(2.0))
    sampling = np.ones(len(rows)) if probabilities is None else probabilities[rows]
    sampling[: len(controls)] *= _CONTROLS_PER_EVENT * hazards[controls] / n_copies[controls]
    residuals = _round_randomly(survival.event - hazards, dataset)
    return Target(_apply_probabilities(residuals, probabilities), WeightedBins(bins, sampling))


def _apply_probabilities(bins: TargetBins, probabilities: np.ndarray | None) -> WeightedBins:
    return WeightedBins(bins, None if probabilities is None else probabilities[bins.rows])


def _compute_keep_probabilities(weights: np.ndarray | None) -> np.ndarray | None:
    """Return probabilities in proportion to the `weights`, and 1 for the heaviest rows."""
    if weights is None:
        return None
    ordered = np.sort(weights)
    cumulative = np.cumsum(ordered)
    by_weight = np.searchsorted(cumulative, (1 - _ALWAYS_KEPT_WEIGHT) * cumulative[-1])
    by_count = len(weights) - 1 - min(_MIN_ALWAYS_KEPT_ROWS, len(weights) // 4)
    return np.minimum(1, weights / ordered[min(by_weight, by_count)])


def _round_randomly(residuals: np.ndarray, dataset: Dataset) -> TargetBins:
    """Bin `residuals` by stochastic rounding, which keeps their mean in any set of rows.

    Only that mean is independent of a null feature, so ranks would not do.
    """
    grid = np.unique(np.quantile(residuals, [0, *_BIN_QUANTILES, 1], method="nearest"))
    positions = np.interp(residuals, grid, np.arange(len(grid)))
    uniforms = dataset.table.create_rng("stochastic rounding").random(len(residuals))
    codes = (positions + uniforms).astype(np.int16)
    rows = np.argsort(codes, kind="stable")
    bounds = np.searchsorted(codes[rows], np.arange(len(grid) + 1))
    return make_target_bins(rows, codes[rows], bounds, np.zeros(len(grid), np.intp), grid)


def _standardize_within_strata(values: np.ndarray, dataset: Dataset, by_rank: bool) -> np.ndarray:
    """Return quantiles within each stratum, with random tie-breaking, or else residuals."""
    strata = np.asarray(dataset.strata)
    sizes = np.bincount(strata)
    if not by_rank or np.median(sizes[strata]) < _MIN_RANKED_STRATUM:
        statistic = "median" if by_rank else "mean"
        return values - pd.Series(values).groupby(strata).transform(statistic).to_numpy()
    tie_breakers = dataset.table.create_rng("ties").random(len(values))
    ranks = np.empty(len(values))
    ranks[np.lexsort((tie_breakers, values, strata))] = np.arange(len(values)) + 0.5
    return (ranks - (np.cumsum(sizes) - sizes)[strata]) / sizes[strata]


def _rank_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in ascending order of `values`, and the dense rank of each of those."""
    rows, ranks = np.argsort(values).astype(np.int32), np.zeros(len(values), np.int32)
    np.cumsum(_find_increases(values[rows]), out=ranks[1:], dtype=np.int32)
    if ranks[-1] < len(rows) - 1:  # the fast sort leaves ties in an order that depends on the CPU
        keys = ranks.astype(np.int64)
        keys <<= 32
        keys |= rows
        keys.sort()
        rows[:] = keys  # their lower halves
    return rows, ranks


def _find_increases(ordered: np.ndarray) -> np.ndarray:
    return ordered[1:] > ordered[:-1]


def _find_bin_bounds(ranks: np.ndarray) -> np.ndarray:
    """A run of ties stays in one bin, on the side of the edge where its middle lies."""
    edges = _BIN_QUANTILES * len(ranks)
    start, stop = np.searchsorted(ranks, ranks[edges.astype(int)] + np.array([[0], [1]], np.int32))
    return np.unique([0, *np.where(start + stop >= 2 * edges, start, stop), len(ranks)])


def _compute_normal_scores(ranks: np.ndarray) -> np.ndarray:
    is_start = np.concatenate([[True], _find_increases(ranks), [True]])
    starts = np.flatnonzero(is_start).astype(np.int32)
    quantiles = np.add(starts[:-1], starts[1:], dtype=float)
    quantiles /= 2 * len(ranks)
    return ndtri(quantiles, out=quantiles).astype(np.float32)[ranks]
