"""Nearest neighbours in feature space, and the latent clusters that they reveal."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..._data.row_arguments import factorize_columns
from ..._data.table import Table
from ..design_effect import STRONG_CORRELATION
from ..keys import Key
from ..probe import MAX_COLUMNS, Probe
from ..scores import MIN_UNITS, ROUNDING, read_scores

N_NEIGHBOURS = 64  # more than a latent subject has rows, or a SMOTE sample has siblings
_LEAF_ROWS = 4096  # all their distances take 64 MB
_N_TREES = 4  # a pair that one tree separates, another may not
_ROWS_PER_NEIGHBOUR = 5  # so that a row's last neighbour is of another subject
_MIN_JUMP = 1 / 3  # in the target's correlation; a smooth effect gives up to about a quarter
_MIN_JUMP_Z = 4  # standard errors; half as many in a sample, which only leads to a larger one


def sample_neighbourhood(table: Table, rows: np.ndarray, size: int = 0) -> np.ndarray:
    """Return few enough of the `rows` that comparing all pairs takes linear time."""
    return table.sample_local_rows(
        max(size, _ROWS_PER_NEIGHBOUR * N_NEIGHBOURS, 2 * int(len(rows) ** 0.5)), rows
    )


def search_neighbours(
    points: np.ndarray, rng: np.random.Generator, n_queries: int | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield rows, their nearest neighbours and the squared distances, for each leaf of a few random
    projection trees. Near rows mostly share a leaf, so the time is linear in the rows."""
    n_neighbours = min(N_NEIGHBOURS, len(points) - 1)
    depth = ((len(points) - 1) // _LEAF_ROWS).bit_length()
    for _ in range(_N_TREES if depth else 1):
        order = np.arange(len(points))
        if depth:
            projections = points @ rng.normal(size=(points.shape[1], depth))
            order = KDTree(projections, leafsize=_LEAF_ROWS // 2).indices
        for rows in np.array_split(order, 2**depth):
            leaf = points[rows]
            norms = np.einsum("rd,rd->r", leaf, leaf)
            distances = (-2 * leaf[:n_queries]) @ leaf.T + norms
            np.fill_diagonal(distances, np.inf)
            nearest = np.argpartition(distances, n_neighbours - 1)[:, :n_neighbours]
            distances = np.take_along_axis(distances, nearest, 1) + norms[:n_queries, None]
            ranks = np.argsort(distances)
            nearest, distances = (np.take_along_axis(one, ranks, 1) for one in (nearest, distances))
            yield rows[:n_queries], rows[nearest], distances.clip(0)


def propose_clusters(probe: Probe) -> Iterator[Key]:
    """Yield the components of the graph of rows that are much nearer each other than their other
    neighbours. All rows are searched only if ever larger samples show such links."""
    table = probe.dataset.table
    dense, all_rows = table.list_dense_columns(), np.arange(table.n_rows)
    columns, rng = dense[:: -(-len(dense) // MAX_COLUMNS)], table.create_rng("neighbour search")
    for size in 0, _LEAF_ROWS, table.n_rows:
        rows = all_rows if size >= table.n_rows else sample_neighbourhood(table, all_rows, size)
        table.storage.check_loadable(len(rows) * len(columns), "latent subjects", "groups=")
        points = read_scores(table, columns, rows).T
        links, z_score = _link_rows(points, probe.outputs[:, rows], rng)
        if z_score * (1 + (len(rows) < table.n_rows)) < _MIN_JUMP_Z:
            return
        if len(rows) == table.n_rows:
            break
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(rows), len(rows)))
    components = connected_components(graph, directed=False)[1]
    yield Key(factorize_columns(components), "clusters of near rows")


def _link_rows(
    points: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return (2, links) pairs of rows, and the evidence that they are of one subject.

    A row's links end at the widest gap in its distances. The target must jump there, which one that
    is only a smooth function of the columns does not.
    """
    n_neighbours = max(2, min(N_NEIGHBOURS, len(points) // _ROWS_PER_NEIGHBOUR))
    links, jumps, unlinked, radii = [], [], [], np.zeros(len(points), np.float32)
    for rows, nearest, distances in search_neighbours(points, rng):
        distances, nearest = distances[:, :n_neighbours], nearest[:, :n_neighbours]
        radii[rows] = distances[:, -1]
        is_near = distances < (1 - STRONG_CORRELATION) * np.minimum(
            radii[rows, None], radii[nearest]
        )
        is_near &= distances > ROUNDING * MAX_COLUMNS  # rows of a discrete table coincide by chance
        last = np.argmax(np.diff(np.sqrt(distances)) * is_near[:, :-1], axis=1)
        is_near &= np.arange(n_neighbours) <= last[:, None]
        linked = np.flatnonzero(is_near.any(axis=1))
        inside, outside = (nearest[linked, last[linked] + offset] for offset in (0, 1))
        own = target[:, rows[linked]]
        jumps.append(((own - target[:, outside]) ** 2 - (own - target[:, inside]) ** 2) / 2)
        unlinked.append(outside)
        links.append([rows[is_near.nonzero()[0]], nearest[is_near]])
    # Jumps to the same row are not independent.
    if (n_independent := len(np.unique(np.concatenate(unlinked)))) < MIN_UNITS:
        return np.hstack(links), 0
    means, variances = np.hstack(jumps).mean(axis=1), np.hstack(jumps).var(axis=1) + ROUNDING
    return np.hstack(links), np.max(
        means * (means > _MIN_JUMP) * np.sqrt(n_independent / variances)
    )
