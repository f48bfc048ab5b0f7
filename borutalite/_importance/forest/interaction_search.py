"""Find features that matter only together, which trees would seldom meet by chance.

A scan of binarized features proposes pairs, triples and near duplicates. Each candidate's product,
or difference, then gets a score test that adjusts for its lower-order terms. It counts only if it
passes a Bonferroni threshold for all that could have been proposed, so most tables yield nothing.

Each scan has a work budget. As the features grow in number it reads fewer rows, and once those are
at their minimum it covers only the features that score highest alone.
"""

from itertools import combinations
from math import comb, factorial
from typing import NamedTuple

import numpy as np

from .bayes_factors import SEARCH_WEIGHT, to_bayes_factor
from .bits import MIN_BALANCE, WORD_BITS, binarize, scan_pairs, unpack_signs
from .feature_set import FeatureSet
from .target_bins import TargetBins

_ERROR_RATE = 0.01  # Chernoff's bound on a find in pure noise; the true rate is about a sixth of it
_PROPOSAL_FACTOR = 0.8  # of the threshold, because the scan's statistic is approximate
_MAX_ROWS = 8192  # trees see as many, and find weaker pairs if one feature has a main effect
_MAX_CONTRASTS = 8  # targets or classes that share the budgets; the largest classes come first
# By the size of the set: the words that a scan may compare, and the fewest that it reads of a bit.
_WORK_BUDGETS = {2: 2**30, 3: 2**23}  # about 100 ms and 2 ms
_MIN_WORDS = {2: 2, 3: 4}
# Candidates are tested in floats, the best first: so many words of them, or at least so many.
_MAX_TESTED_WORDS, _MIN_TESTED = 512, 8
_DUPLICATE_CORRELATION = 0.85  # of two bits whose columns correlate by 0.97; never by chance
_ROUNDING = 1e-9  # relative variance; single precision leaves less than this of an exact copy
_ALTERNATING_BITS = 0xAAAA_AAAA_AAAA_AAAA  # the target, since rows are low and high in turn


class Interactions(NamedTuple):
    """Arrays have an entry for each feature of the searched set."""

    bayes_factors: np.ndarray
    partners: np.ndarray  # the other feature of its best interaction, if it needs one; else -1


class InteractionSearch:
    """A search among the `features` that can be repeated under any pairing of rows.

    `marginal_scores` rank the features, and `balances` is as in FEATURE_SUMMARY. A candidate must
    include a feature outside `obvious_mask`.
    """

    def __init__(
        self,
        features: FeatureSet,
        targets: list[TargetBins],
        marginal_scores: np.ndarray,
        balances: np.ndarray,
        obvious_mask: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._table, self._obvious_mask = features.table.sample, obvious_mask
        self._original_indices = features.original_indices
        # The histogram's cuts are coarser than those of the bits, hence the margin.
        ranked = np.flatnonzero(balances >= MIN_BALANCE / 2)
        ranked = ranked[np.argsort(-marginal_scores[ranked], kind="stable")]
        contrasts = _list_contrasts(targets)
        self._n_contrasts = len(contrasts)
        n_features, n_words = self._fit_to_budget(len(ranked), 2, _MAX_ROWS // WORD_BITS)
        samples = (_sample_alternately(*sides, n_words, rng) for sides in contrasts)
        threshold = self._get_threshold(comb(n_features, 2))
        self._samples = [rows for rows in samples if n_features > 1 and len(rows) / 2 >= threshold]
        if self._samples:
            ranked = ranked[:n_features]
            self._binarization = binarize(*features.table.sample_dense(features.indices[ranked]))
            self._bit_features = ranked[self._binarization.sources]

    def run(self, permutation: np.ndarray) -> Interactions:
        """Search with target row i paired with row `permutation[i]` of the sample."""
        n_features = len(self._obvious_mask)
        result = Interactions(np.zeros(n_features), np.full(n_features, -1))
        for target_rows in self._samples:
            rows = permutation[target_rows]
            bits = self._binarization.pack(rows)
            for size in _WORK_BUDGETS:
                self._test_products(bits, size, result)
            self._test_differences(bits, rows, result)
        result.partners[self._obvious_mask] = -1
        return result

    def _fit_to_budget(self, n_bits: int, size: int, max_words: int) -> tuple[int, int]:
        """Return the numbers of bits and of words that a scan of sets of `size` covers."""
        budget = _WORK_BUDGETS[size] // self._n_contrasts
        n_bits = min(n_bits, int((factorial(size) * budget / _MIN_WORDS[size]) ** (1 / size)))
        return n_bits, min(max_words, budget // max(1, comb(n_bits, size)))

    def _get_threshold(self, n_sets: int) -> float:
        return float(2 * np.log(max(1, n_sets) * self._n_contrasts / _ERROR_RATE))

    def _test_products(self, bits: np.ndarray, size: int, result: Interactions) -> None:
        n_bits, n_words = self._fit_to_budget(bits.shape[1], size, len(bits))
        if n_bits < size:
            return
        scanned, n_sets = np.ascontiguousarray(bits[:n_words, :n_bits]), comb(n_bits, size)
        targets, first_bits = (
            np.full((n_words, 1), _ALTERNATING_BITS, np.uint64),
            np.zeros(1, np.intp),
        )
        if size == 3:  # with the target flipped by one bit, the product of two is that of three
            targets, first_bits = targets ^ scanned, np.arange(1, n_bits + 1)
        threshold = _PROPOSAL_FACTOR * self._get_threshold(n_sets)
        candidates = _propose(scanned, targets, first_bits, threshold)[:, 3 - size :]
        if len(candidates := self._filter_candidates(candidates, len(bits))):
            signs = [unpack_signs(bits[:, indices]) for indices in candidates.T]
            subsets = (subset for k in range(size) for subset in combinations(signs, k + 1))
            self._record(
                candidates, [np.prod(subset, axis=0) for subset in subsets], n_sets, result
            )

    def _test_differences(self, bits: np.ndarray, rows: np.ndarray, result: Interactions) -> None:
        """Bins are too coarse for the difference of near duplicates, so it reads their values."""
        ones, threshold = ~np.zeros((1, 1), np.uint64), _DUPLICATE_CORRELATION**2 * WORD_BITS
        pairs = _propose(bits[:1], ones, np.zeros(1, np.intp), threshold)[:, 1:]
        bit_indices = self._original_indices[self._bit_features]
        holds_values = (bit_indices[pairs] < self._table.n_columns).all(axis=1)
        if len(pairs := self._filter_candidates(pairs[holds_values], len(bits))):
            with np.errstate(all="ignore"):
                values = [
                    self._table.read(rows, side).T.astype(float) for side in bit_indices[pairs.T]
                ]
                is_known = np.isfinite(values[0] + values[1])
                terms = [is_known * 1.0, *(np.where(is_known, side, 0) for side in values)]
                self._record(pairs, terms, bits.shape[1], result)

    def _filter_candidates(self, candidates: np.ndarray, n_words: int) -> np.ndarray:
        """Return the first sets of bits whose features are distinct, and not all obvious."""
        features = np.sort(self._bit_features[candidates], axis=1)
        is_new = ~self._obvious_mask[features].all(axis=1) & np.diff(features, axis=1).all(axis=1)
        return candidates[is_new][: max(_MIN_TESTED, _MAX_TESTED_WORDS // n_words)]

    def _record(
        self, candidates: np.ndarray, terms: list[np.ndarray], n_sets: int, result: Interactions
    ) -> None:
        """Credit each significant candidate's features, less 2 log of the sets that one is in."""
        statistics = _test_last_term(terms)
        penalty = 2 * np.log(max(1, n_sets * candidates.shape[1] / len(self._bit_features)))
        for k in np.flatnonzero(statistics > self._get_threshold(n_sets)):
            features = self._bit_features[candidates[k]]
            bayes_factor = SEARCH_WEIGHT * to_bayes_factor.py_func(float(statistics[k]) - penalty)
            is_best = result.bayes_factors[features] < bayes_factor
            result.bayes_factors[features[is_best]] = bayes_factor
            result.partners[features[is_best]] = np.roll(features, 1)[is_best]


def _list_contrasts(targets: list[TargetBins]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the low and the high rows of each contrast to search.

    A numeric target compares its outer tertiles, and unordered classes each class with the rest.
    """
    contrasts, per_target = [], max(1, _MAX_CONTRASTS // len(targets))
    for target in targets[:_MAX_CONTRASTS]:
        sizes, rows, ranks = np.diff(target.bounds), target.rows, target.ranks
        if target.is_ordered and len(sizes) > 2 and len(rows):
            low, high = ranks[[len(rows) // 3, -1 - len(rows) // 3]]
            is_low = ranks <= (low if low < ranks[-1] else low - 1)
            contrasts.append((rows[is_low], rows[~is_low & (ranks >= high)]))
            continue
        for k in np.argsort(-sizes, kind="stable")[: 1 if target.is_ordered else per_target]:
            is_low = np.repeat(np.arange(len(sizes)) == k, sizes)
            contrasts.append((rows[is_low], rows[~is_low]))
    return contrasts


def _sample_alternately(
    low: np.ndarray, high: np.ndarray, max_words: int, rng: np.random.Generator
) -> np.ndarray:
    """Return random `low` and `high` rows in turn, in whole words."""
    n_each = min(max_words, 2 * min(len(low), len(high)) // WORD_BITS) * WORD_BITS // 2
    return np.column_stack(
        [rng.choice(side, n_each, replace=False) for side in (low, high)]
    ).ravel()


def _propose(
    bits: np.ndarray, targets: np.ndarray, first_bits: np.ndarray, threshold: float
) -> np.ndarray:
    """Return (candidates, 3) indices of a target and two bits, the best first. See `scan_pairs`."""
    best = np.zeros((targets.shape[1], bits.shape[1], 2))
    scan_pairs(bits, np.ascontiguousarray(targets.T), first_bits, threshold, best)
    target, first = np.nonzero(best[:, :, 0])
    statistics, second = best[target, first].T
    candidates = np.column_stack([target, first, second.astype(np.intp)])
    return candidates[np.argsort(-statistics, kind="stable")]


def _test_last_term(terms: list[np.ndarray]) -> np.ndarray:
    """Return the squared z of the last of the (candidates, rows) `terms`, adjusted for the others.

    It uses the sandwich variance, which holds however the terms are distributed and related.
    """
    basis: list[np.ndarray] = []
    for term in terms:  # Gram-Schmidt
        term = term - term.mean(axis=1, keepdims=True)
        total = _dot_rows(term, term)
        for vector in basis:
            term = term - _dot_rows(term, vector) * vector
        remainder = _dot_rows(term, term)
        is_independent = remainder > _ROUNDING * total
        basis.append(term * is_independent / np.sqrt(remainder + ~is_independent))
    residual = (np.arange(terms[0].shape[1]) % 2 - 0.5).astype(terms[0].dtype)
    for vector in basis[:-1]:
        residual = residual - _dot_rows(residual, vector) * vector
    products = basis[-1] * residual
    return products.sum(axis=1) ** 2 / (_dot_rows(products, products)[:, 0] + 1e-12)


def _dot_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...r,...r->...", first, second)[:, None]
