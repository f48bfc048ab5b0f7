"""A library-independent representation of trees, and the attribution along their paths.

The model's library routes the rows to the leaves, so missing values and categories are handled as
in its predictions. Each path is then traversed from the leaf to the root.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.containers import take_rows
from .._jit import kernel

_LEAVES_PER_CHUNK = 2**20  # a few megabytes
_MIN_CHUNK_ROWS = 256  # with fewer, the overhead of a call dominates
_MIN_COVER = 1e-12  # so that a node whose leaves have zero weight still has a mean


@dataclass(frozen=True)
class Tree:
    """Arrays indexed by node. Node 0 is the root."""

    parents: np.ndarray
    edge_columns: np.ndarray  # the column that the node's parent splits on
    values: np.ndarray  # (nodes, outputs), on the scale of the raw prediction
    first_output: int  # a booster grows one tree for each class
    level_order: np.ndarray  # the nodes in breadth-first order


class LeafAssignment(NamedTuple):
    tree: Tree
    rows: slice
    leaves: np.ndarray  # the node that each of those rows reaches


type Router = Callable[[Any], Iterable[LeafAssignment]]


class Ensemble(NamedTuple):
    route_rows: Router
    predict_raw: Callable[[Any], np.ndarray]  # the output that the bias and terms sum to


def make_chunked_router(trees: list[Tree], predict_leaves: Callable[[Any], Any]) -> Router:
    """Return a router for a model whose `predict_leaves` covers all trees, as (rows, trees)."""

    def route_rows(X: Any) -> Iterator[LeafAssignment]:
        chunk_size = max(_MIN_CHUNK_ROWS, _LEAVES_PER_CHUNK // max(len(trees), 1))
        for start in range(0, X.shape[0], chunk_size):
            rows = slice(start, min(start + chunk_size, X.shape[0]))
            leaves = np.asarray(predict_leaves(take_rows(X, rows))).reshape(rows.stop - start, -1)
            for tree, tree_leaves in zip(trees, leaves.T, strict=True):
                yield LeafAssignment(tree, rows, tree_leaves.astype(np.intp))

    return route_rows


def make_tree(
    left: np.ndarray,
    right: np.ndarray,
    split_columns: np.ndarray,
    values: np.ndarray,
    first_output: int = 0,
    cover: np.ndarray | None = None,
) -> Tree:
    """Return a tree from its child indices. `left` is negative at a leaf.

    With the leaves' `cover`, each internal value is replaced by the weighted mean of its leaves,
    because boosters do not store internal values on the scale of their predictions.
    """
    left, right = np.array(left, dtype=np.intp), np.array(right, dtype=np.intp)
    parents, level_order = _traverse_breadth_first(left, right)
    values = np.array(values, dtype=float, order="C").reshape(len(parents), -1)
    if cover is not None:
        cover = np.where(left < 0, np.maximum(cover, _MIN_COVER), 0.0)
        leaf_totals = np.column_stack([cover, cover * np.nan_to_num(values[:, 0])])
        totals = sum_subtrees(parents, level_order, leaf_totals)
        internal_nodes = level_order[left[level_order] >= 0]
        values[internal_nodes, 0] = totals[internal_nodes, 1] / totals[internal_nodes, 0]
    edge_columns = np.asarray(split_columns)[parents].astype(np.intp)
    edge_columns[0] = 0  # the root has no edge, and a root that is a leaf has no valid column
    return Tree(parents, edge_columns, values, first_output, level_order)


@kernel
def _traverse_breadth_first(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's parent, and the reachable nodes in breadth-first order."""
    parents, queue = np.zeros(len(left), np.intp), np.zeros(len(left), np.intp)
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        if left[node] >= 0:
            parents[left[node]] = parents[right[node]] = node
            queue[tail], queue[tail + 1] = left[node], right[node]
            tail += 2
    return parents, queue[:tail]


@kernel
def sum_subtrees(parents: np.ndarray, level_order: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Replace each node's row of `values` by the sum over its subtree, in place, and return it."""
    for i in range(len(level_order) - 1, 0, -1):
        for k in range(values.shape[1]):
            values[parents[level_order[i]], k] += values[level_order[i], k]
    return values


@kernel
def accumulate_path_terms(
    parents: np.ndarray,
    edge_terms: np.ndarray,
    values: np.ndarray,
    first_output: int,
    leaves: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Add the change in value along each edge of a row's path to (rows, terms, outputs) `terms`."""
    for k in range(np.uintp(values.shape[1])):
        output = np.uintp(first_output) + k
        for row in range(len(leaves)):
            node = np.uintp(leaves[row])
            while node:
                parent = np.uintp(parents[node])
                change = values[node, k] - values[parent, k]
                terms[row, np.uintp(edge_terms[node]), output] += change
                node = parent
