"""The graph that the walk follows: the taxonomy, with crowds of siblings clustered under hidden nodes."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hiergraph.taxonomy import Taxonomy, last_column, reach

MOST_CHILDREN = 128
_CLUSTER, _BRANCHES = 32, 16


class Routes:
    """Nodes are the labels, then the hidden nodes, then one root. A hidden node holds if any of its members does.

    Args:
        taxonomy: The labels.
        offsets: With `indices`, the compressed rows of each node's parents.
        indices: See `offsets`.

    Attributes:
        levels: Each node's level. A hidden node has that of its deepest member.
        homes: Each node's last parent.
    """

    def __init__(self, taxonomy: Taxonomy, offsets: np.ndarray, indices: np.ndarray) -> None:
        self.labels, self.root = len(taxonomy), len(offsets) - 2
        self.parents = sp.csr_matrix((np.ones(len(indices), bool), indices, offsets), (len(self), len(self)))
        self.children = self.parents.T.tocsr()
        self.homes = last_column(self.parents)
        self.levels = np.pad(taxonomy.levels, (0, len(self) - self.labels))
        for node in reversed(range(self.labels, self.root)):  # a hidden node comes before those under it
            members = self.children.indices[self.children.indptr[node] : self.children.indptr[node + 1]]
            self.levels[node] = self.levels[members].max()

    @classmethod
    def plan(cls, taxonomy: Taxonomy, centroids: np.ndarray) -> Routes:
        """Cluster by the labels' `centroids`, wherever a label or the top has too many children."""
        families = np.split(taxonomy.children.indices, taxonomy.children.indptr[1:-1])
        pending = [*enumerate(families), (-1, np.flatnonzero(taxonomy.levels == 1))]
        size, edges = len(taxonomy), []
        for parent, members in pending:  # grows by the clusters
            if len(members) > (MOST_CHILDREN if parent < len(taxonomy) else 2 * _CLUSTER):
                clusters = [members]
                while len(clusters) < _BRANCHES and len(clusters[0]) > _CLUSTER:
                    clusters = [half for cluster in clusters for half in _halves(cluster, centroids)]
                members = np.arange(size, size := size + len(clusters))
                pending += zip(members.tolist(), clusters, strict=True)
            edges.append((parent, members))
        rows = np.concatenate([members for _, members in edges])
        columns = np.repeat([parent % (size + 1) for parent, _ in edges], [len(members) for _, members in edges])
        parents = sp.csr_matrix((np.ones(len(rows), bool), (rows, columns)), (size + 1, size + 1))
        return cls(taxonomy, parents.indptr, parents.indices)

    def __len__(self) -> int:
        return self.root + 1

    def widen(self, labels: sp.csr_matrix) -> sp.csr_matrix:
        """Closed labels as nodes, with the hidden nodes above them and without the root."""
        nodes = sp.csr_matrix((labels.data, labels.indices, labels.indptr), (labels.shape[0], self.root))
        return reach(nodes, self._inner) if self.root > self.labels and nodes.nnz else nodes

    @cached_property
    def depths(self) -> np.ndarray:
        """The length of each node's longest path from the root."""
        depths, frontier = np.zeros(len(self), np.int64), np.array([self.root])
        while len(frontier := np.unique(self.children[frontier].indices)):
            depths[frontier] = depths.max() + 1
        return depths

    @cached_property
    def _inner(self) -> sp.csr_matrix:
        return self.parents[: self.root, : self.root]


def _halves(members: np.ndarray, centroids: np.ndarray) -> list[np.ndarray]:
    """Balanced 2-means."""
    points, half = centroids[members], (len(members) + 1) // 2
    first = points[np.abs(points).sum(1).argmax()]
    direction = first - points[(points @ first).argmin()]
    for _ in range(8):
        order = np.argsort(-(points @ direction), kind="stable")
        direction = points[order[:half]].mean(0) - points[order[half:]].mean(0)
    return [members[order[:half]], members[order[half:]]]
