"""One round of the built-in forest: marginal tests, trees and the interaction search.

Their Bayes factors add up for each feature. The shadows' scores are a null distribution as far as
whatever uses the target treats a feature and its shadow alike; docs/method.md lists the exceptions.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._dependence.null_model import NullModel
from ..._dependence.permutation import RowPermutation
from ..scores import Purpose, RoundSpec, Scores
from .bayes_factors import to_score
from .blocks import BLOCK_WIDTH
from .effects import compute_effects
from .ensemble import DEFAULT_TREES, MIN_TREES, TreeFeatures, add_tree_tests, get_rows_per_tree
from .feature_set import FeatureSet
from .interaction_search import Interactions, InteractionSearch
from .moderation import compute_moderation_factors
from .residual import compute_residual
from .storage import bin_table
from .storage.base import RowPairing
from .target_bins import TargetBins
from .targets import Target, make_numeric_target, make_targets

_OBVIOUS_MARGIN = 6  # above 2 log(features), the expected maximum of as many null scores
# The interaction search is expensive, and seldom finds anything in shadows. So it runs on at most
# four permutations, or two if those find nothing, and each round reuses one of the results.
_MAX_SHADOW_SEARCHES, _MIN_SHADOW_SEARCHES = 4, 2
# The highest scores hardly depend on the trees. So a round that is not `Purpose.FULL` grows this
# share of them, and at most one tree for so many rows.
_REDUCED_TREE_SHARE, _ROWS_PER_REDUCED_TREE = 0.25, 16
_MIN_STRATUM_COLUMNS = 16  # fewer have too few shadows to estimate a null distribution
_MAX_DECORRELATED_CELLS = 2**22  # permuting more column by column costs more than it saves


class _PreparedTarget(NamedTuple):
    target: Target
    bayes_factors: np.ndarray  # of the marginal tests of all real features
    summaries: np.ndarray


class ForestScorer:
    """Scores the columns of one null model.

    Shadows are the binned table read through one permutation, so they need no copy and keep the
    columns' correlations. With `independent_shadows`, each column has its own permutation, if the
    storage can do that.
    """

    def __init__(
        self,
        null_model: NullModel,
        n_trees: int | None = None,
        independent_shadows: bool = False,
        n_threads: int = 1,
    ) -> None:
        self._null_model, dataset = null_model, null_model.dataset
        table, rng = dataset.table, dataset.table.create_rng("forest")
        targets = make_targets(dataset)
        self._binned = binned = bin_table(null_model, targets, n_threads)
        self._independent_shadows = independent_shadows and binned.can_permute_columns
        self._all_features = self._real = FeatureSet.create(binned, np.arange(table.n_columns))
        self._moderation_factors = compute_moderation_factors(table)

        seed = int(rng.integers(2**63))
        originals = [self._prepare_target(target, seed) for target in targets]
        self._column_types = self._classify_columns(originals[0].summaries)
        strata = 2 * null_model.null_strata + self._column_types[null_model.tested]
        self._null_strata = np.full(table.n_columns, -1)  # for the columns that are only context
        self._null_strata[null_model.tested] = np.unique(strata, return_inverse=True)[1]
        residuals = [
            self._find_residual(*pair, seed) for pair in zip(targets, originals, strict=True)
        ]
        del targets  # their rows are most of what the client of a lazy table holds
        self._targets = originals + [
            self._prepare_target(make_numeric_target(residual, dataset, by_rank=False), seed)
            for residual in residuals
            if residual is not None
        ]
        n_trees = n_trees or DEFAULT_TREES
        self._n_trees = max(n_trees // len(self._targets), min(n_trees, MIN_TREES))
        self._interactions, self._shadow_interactions = self._search_interactions(originals, rng)
        summaries = np.array([target.summaries for target in originals])
        self.effects = compute_effects(
            table, self._all_features, summaries, self._interactions.partners
        )

    @property
    def needs_threads(self) -> bool:
        return self._binned.needs_threads

    @property
    def purposes(self) -> frozenset[Purpose]:
        """The kinds of round that it can run at a lower cost or variance than a full one."""
        table = self._null_model.dataset.table
        can_decorrelate = (
            self._binned.can_permute_columns
            and table.n_rows * table.n_columns <= _MAX_DECORRELATED_CELLS
            # Only these are closed under composition, which `_decorrelated` relies on.
            and isinstance(self._null_model.permutation, RowPermutation)
        )
        return frozenset(Purpose) - (set() if can_decorrelate else {Purpose.NULL})

    def get_null_strata(self) -> np.ndarray:
        return self._column_types

    def __call__(self, round_spec: RoundSpec) -> Scores:
        rng = np.random.default_rng(round_spec.seed)
        real = self._real  # read once, because other threads may replace it
        if real.columns.tobytes() != round_spec.active.tobytes():
            real = self._real = FeatureSet.create(self._binned, round_spec.active)
        shadow, pairing = self._draw_shadows(round_spec, rng)
        real_positions, shadow_positions = self._get_positions(real), self._get_positions(shadow)

        totals = np.zeros(len(real.indices)), np.zeros(len(shadow.indices))
        for target, cached_bayes_factors, _ in self._targets:
            thinning_seed = int(rng.integers(2**63))
            bins = target.marginal.draw(thinning_seed)
            if target.marginal.keep_probabilities is None:
                real_values = cached_bayes_factors[real_positions]
            else:
                real_values = real.run_marginal_tests(self._binned.identity, bins)[0]
            values = real_values, shadow.run_marginal_tests(pairing, bins)[0]
            bins = bins if target.trees is target.marginal else target.trees.draw(thinning_seed)
            self._add_trees(real, shadow, pairing, bins, round_spec.purpose, rng, values)
            for total, target_values in zip(totals, values, strict=True):
                total += target_values / len(self._targets)
        if self._shadow_interactions:
            searched = self._shadow_interactions[rng.integers(len(self._shadow_interactions))]
            totals[0][:] += self._interactions.bayes_factors[real_positions]
            totals[1][:] += searched[shadow_positions]

        scores = Scores(
            real.compute_column_scores(totals[0]), shadow.compute_column_scores(totals[1])
        )
        if (factors := self._moderation_factors) is None:
            return scores
        return Scores(scores.real * factors[real.columns], scores.shadow * factors[shadow.columns])

    # Once for each fit

    def _prepare_target(self, target: Target, seed: int) -> _PreparedTarget:
        bins, identity = target.marginal.draw(seed), self._binned.identity
        bayes_factors, summaries = self._all_features.run_marginal_tests(
            identity, bins, summarize=True
        )
        summaries["correlation"] *= target.has_direction
        return _PreparedTarget(self._binned.prepare_target(target), bayes_factors, summaries)

    def _classify_columns(self, summaries: np.ndarray) -> np.ndarray:
        """Return 1 for binary columns, if there are many of those and of others, and else 0.

        A binary column has one cut, and so lower null scores than the shadows of other columns.
        """
        features, n_columns = self._all_features, self._binned.sample.n_columns
        holds_values = features.original_indices < n_columns
        is_binary = summaries["is_binary"][holds_values]
        types = np.zeros(n_columns, np.intp)
        if min(is_binary.sum(), (~is_binary).sum()) >= _MIN_STRATUM_COLUMNS:
            types[features.slots[holds_values]] = is_binary
        return types

    def _find_obvious_features(self, scores: np.ndarray) -> np.ndarray:
        return scores > 2 * np.log(len(self._binned.info.columns)) + _OBVIOUS_MARGIN

    def _find_residual(
        self, target: Target, prepared: _PreparedTarget, seed: int
    ) -> np.ndarray | None:
        scores = to_score(prepared.bayes_factors)
        obvious = np.flatnonzero(self._find_obvious_features(scores))
        if target.values is None or not len(obvious) or not self._null_model.allows_residual:
            return None
        order = np.argsort(-scores[obvious], kind="stable")
        ranked = self._all_features.original_indices[obvious[order]]
        return compute_residual(target.values, target.trees.draw(seed).rows, self._binned, ranked)

    def _search_interactions(
        self, targets: list[_PreparedTarget], rng: np.random.Generator
    ) -> tuple[Interactions, list[np.ndarray]]:
        """Return what the search finds in the real features, and if anything, in some shadows."""
        scores = to_score(np.max([target.bayes_factors for target in targets], axis=0))
        search = InteractionSearch(
            self._all_features,
            [prepared.target.trees.draw(int(rng.integers(2**63))) for prepared in targets],
            scores,
            targets[0].summaries["balance"],
            self._find_obvious_features(scores),
            rng,
        )
        interactions = search.run(self._binned.identity.sample_rows)
        in_shadows: list[np.ndarray] = []
        while (interactions.partners >= 0).any() and len(in_shadows) < _MAX_SHADOW_SEARCHES:
            in_shadows.append(search.run(self._binned.draw_pairing(rng).sample_rows).bayes_factors)
            if len(in_shadows) == _MIN_SHADOW_SEARCHES and not np.any(in_shadows):
                break
        return interactions, in_shadows

    @cached_property
    def _decorrelated(self) -> FeatureSet:
        """All columns, each permuted on its own. Permuting its rows gives a new such table."""
        return self._all_features.permute_columns(self._binned.sample.create_rng("decorrelation"))

    @cached_property
    def _positions(self) -> np.ndarray:
        positions = np.zeros(self._binned.info.n_padded, np.intp)
        positions[self._all_features.original_indices] = np.arange(len(self._all_features.indices))
        return positions

    # In each round

    def _get_positions(self, features: FeatureSet) -> np.ndarray:
        """Return the index of each of the `features` among all features."""
        return self._positions.take(features.original_indices)

    def _draw_shadows(
        self, round_spec: RoundSpec, rng: np.random.Generator
    ) -> tuple[FeatureSet, RowPairing]:
        shadow = self._decorrelated if round_spec.purpose is Purpose.NULL else self._all_features
        if round_spec.shadowed.tobytes() != shadow.columns.tobytes():
            shadow = FeatureSet.create(self._binned, round_spec.shadowed)
        if self._independent_shadows:
            return shadow.permute_columns(rng), self._binned.identity
        return shadow, self._binned.draw_pairing(rng)

    def _add_trees(
        self,
        real: FeatureSet,
        shadow: FeatureSet,
        pairing: RowPairing,
        bins: TargetBins,
        purpose: Purpose,
        rng: np.random.Generator,
        bayes_factors: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """Add to the `bayes_factors` of the real and the shadow features, in place."""
        n_rows, n_trees = self._null_model.dataset.table.n_rows, self._n_trees
        max_real = max_shadows = self._binned.max_tree_features
        if purpose is not Purpose.FULL:
            reduced = min(int(n_trees * _REDUCED_TREE_SHARE), n_rows // _ROWS_PER_REDUCED_TREE)
            n_trees = max(reduced, min(n_trees, MIN_TREES))
        if purpose is Purpose.HITS:
            # Only the best shadow matters. One block of them is worth copying unless it has far
            # more rows than the trees read.
            n_sampled, n_shadows = self._binned.sample.n_rows, len(shadow.indices)
            tree_cells = get_rows_per_tree(n_sampled, n_shadows) * (
                min(n_shadows, max_shadows) + BLOCK_WIDTH
            )
            max_shadows = BLOCK_WIDTH if n_sampled * BLOCK_WIDTH <= tree_cells else max_shadows
        real_subset = self._screen(real, bayes_factors[0], max_real)
        shadow_subset = self._screen(shadow, bayes_factors[1], max_shadows)

        # Where the target chooses a split, the shadow of each active column competes on equal
        # terms.
        can_split: np.ndarray | slice = slice(None)
        if isinstance(real_subset, slice):
            is_active = np.zeros(len(self._null_strata), dtype=bool)
            is_active[real.columns] = True
            can_split = is_active[shadow.columns[shadow.slots[shadow_subset]]]
        bayes_factors[0][real_subset], bayes_factors[1][shadow_subset] = add_tree_tests(
            TreeFeatures(*real.sample_dense(real_subset), slice(None)),
            TreeFeatures(*shadow.sample_dense(shadow_subset), can_split),
            pairing.sample_rows,
            bins,
            n_rows,
            n_trees,
            rng,
            (bayes_factors[0][real_subset], bayes_factors[1][shadow_subset]),
        )

    def _screen(
        self, features: FeatureSet, bayes_factors: np.ndarray, limit: int
    ) -> np.ndarray | slice:
        """Return up to `limit` features with the highest marginal Bayes factors, or a full slice.

        Each null stratum gets an equal share, since each has its own best shadow.
        """
        if len(bayes_factors) <= limit:
            return slice(None)
        strata, n_strata = (
            self._null_strata[features.columns[features.slots]],
            self._null_strata.max() + 1,
        )
        subsets, quota = [], max(1, limit // n_strata)
        for stratum in range(n_strata):
            members = np.flatnonzero(strata == stratum)
            if len(members) > quota:  # ties go by index, and not by how the CPU partitions
                values = bayes_factors[members]
                top = np.flatnonzero(values >= np.partition(values, -quota)[-quota])
                members = members[top[np.argsort(-values[top], kind="stable")[:quota]]]
            subsets.append(members)
        return np.concatenate(subsets)
