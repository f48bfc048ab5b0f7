"""Joint contributions: each edge is attributed to the set of columns on the path up to it."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._adapters.adapter import Adapter
from .._adapters.terms import Terms, compute_linear_terms, compute_tree_terms
from .._adapters.trees import LeafAssignment, Tree, sum_subtrees
from .._jit import kernel

_REMAINDER_NAME = "remainder"


def compute_joint_terms(
    adapter: Adapter, X: Any, names: list[Hashable], column_indices: np.ndarray, top: int
) -> tuple[Terms, list[Hashable]]:
    """Return the terms of the `top` column sets and of the remainder, and their names.

    `column_indices` maps each of the model's features to an index in `names`.
    """
    if adapter.has_trees:
        ensemble = adapter.read_ensemble()
        sets = _TopColumnSets(ensemble.route_rows(X), column_indices, top)
        terms = compute_tree_terms(ensemble, X, len(sets.members) + 1, sets.assign_terms)
        members = sets.members
    else:  # a linear model has no interactions, so every set is a single column
        bias, values = compute_linear_terms(adapter, X, column_indices, len(names))
        order = np.argsort(-np.abs(values).sum(axis=(0, 2)), kind="stable")
        remainder = values[:, order[top:]].sum(axis=1, keepdims=True)
        terms = Terms(bias, np.concatenate([values[:, order[:top]], remainder], axis=1))
        members = [(j,) for j in order[:top]]
    return terms, [*(tuple(names[j] for j in columns) for columns in members), _REMAINDER_NAME]


class _TopColumnSets:
    """The `top` column sets by their total absolute contribution to the routed rows."""

    def __init__(
        self, assignments: Iterable[LeafAssignment], column_indices: np.ndarray, top: int
    ) -> None:
        self._column_indices = column_indices
        # A set's hash is the sum of its columns' hashes. Start at 1, since pandas hashes 0 to 0.
        column_numbers = np.arange(1, column_indices.max() + 2)
        self._column_hashes = pd.util.hash_array(column_numbers).view(np.int64)
        hashes, magnitudes = [], []
        for tree, _, leaves in assignments:
            leaf_counts = np.bincount(leaves, minlength=len(tree.parents))[:, None].astype(float)
            node_counts = sum_subtrees(tree.parents, tree.level_order, leaf_counts)[:, 0]
            by_edge = node_counts * np.abs(tree.values - tree.values[tree.parents]).sum(axis=1)
            is_used = by_edge > 0
            by_set = pd.Series(by_edge[is_used]).groupby(self._hash_paths(tree)[is_used]).sum()
            hashes.append(by_set.index.to_numpy())
            magnitudes.append(by_set.to_numpy())
        totals = pd.Series(np.concatenate(magnitudes)).groupby(np.concatenate(hashes)).sum()
        self._top_hashes = totals.nlargest(top).index
        self.members: list[tuple[int, ...]] = [()] * len(self._top_hashes)

    def assign_terms(self, tree: Tree) -> np.ndarray:
        """Return the term of each node's edge, with the remainder last, and fill in `members`."""
        terms = self._top_hashes.get_indexer(self._hash_paths(tree))
        for term, node in zip(*np.unique(terms, return_index=True), strict=True):
            if term >= 0 and not self.members[term]:
                columns = set()
                while node:
                    columns.add(int(self._column_indices[tree.edge_columns[node]]))
                    node = tree.parents[node]
                self.members[term] = tuple(sorted(columns))
        return np.where(terms < 0, len(self._top_hashes), terms)

    def _hash_paths(self, tree: Tree) -> np.ndarray:
        edge_columns = self._column_indices[tree.edge_columns]
        return _sum_path_hashes(tree.parents, tree.level_order, edge_columns, self._column_hashes)


@kernel
def _sum_path_hashes(
    parents: np.ndarray,
    level_order: np.ndarray,
    edge_columns: np.ndarray,
    column_hashes: np.ndarray,
) -> np.ndarray:
    """Return, for each node, the sum of the hashes of the distinct columns on its path."""
    path_hashes = np.zeros(len(parents), np.int64)
    for node in level_order[1:]:
        ancestor = parents[node]
        while ancestor and edge_columns[ancestor] != edge_columns[node]:
            ancestor = parents[ancestor]
        increment = 0 if ancestor else column_hashes[edge_columns[node]]
        path_hashes[node] = path_hashes[parents[node]] + increment
    return path_hashes
