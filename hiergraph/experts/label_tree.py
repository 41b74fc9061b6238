"""The graph that the walk follows: the taxonomy, with large groups of siblings clustered under hidden nodes."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, row_arrays, row_numbers
from hiergraph.taxonomy import Taxonomy, last_column, reach

# A larger group of siblings is clustered, since the walk scores all children of a node that it opens.
MOST_CHILDREN = 128
# Clusters are halved until they have at most this many labels.
_CLUSTER = 32
# The most clusters under one node. Clusters that are still too large are split again, a level below.
_BRANCHES = 16


class LabelTree:
    """A taxonomy in which no node has more than `MOST_CHILDREN` children. It is a DAG where the taxonomy is.

    The nodes are the labels, then the hidden nodes, then one root. A hidden node holds if any label under it does.

    Args:
        taxonomy: The labels.
        parents: The parents of each node.

    Attributes:
        num_labels: The number of labels.
        root: The root's node, which is also the number of other nodes.
        levels: Each node's level. A hidden node has that of its deepest member.
        primary_parent: Each node's last parent.
    """

    def __init__(self, taxonomy: Taxonomy, parents: Rows) -> None:
        self.num_labels, self.root = len(taxonomy), len(parents.offsets) - 2
        self.parents = parents.to_matrix(len(self))
        self.children = self.parents.T.tocsr()
        self.parent_rows, self.child_rows = Rows.of(self.parents), Rows.of(self.children)
        self.primary_parent = last_column(self.parents)
        self.levels = np.pad(taxonomy.levels, (0, len(self) - self.num_labels))
        for node in reversed(range(self.num_labels, self.root)):  # a hidden node comes before those under it
            members = self.children.indices[self.children.indptr[node] : self.children.indptr[node + 1]]
            self.levels[node] = self.levels[members].max()

    @classmethod
    def from_arrays(cls, taxonomy: Taxonomy, arrays: CheckedArrays) -> LabelTree:
        size = len(arrays.take("parents.offsets", np.int64, None)) - 1
        parents = arrays.rows("parents", size, size)
        arrays.require(size > len(taxonomy) and _fits(taxonomy, parents), "parents", "does not fit the taxonomy")
        arrays.require(
            np.bincount(parents.indices, minlength=size)[len(taxonomy) :].all(), "parents", "has an empty node"
        )
        return cls(taxonomy, parents)

    def to_arrays(self) -> ArrayDict:
        return row_arrays("parents", self.parent_rows)

    @classmethod
    def cluster(cls, taxonomy: Taxonomy, centroids: np.ndarray) -> LabelTree:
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
        return cls(taxonomy, Rows.of(parents))

    def __len__(self) -> int:
        return self.root + 1

    def nodes_of(self, labels: sp.csr_matrix) -> sp.csr_matrix:
        """Closed labels as nodes, with the hidden nodes above them and without the root."""
        nodes = sp.csr_matrix((labels.data, labels.indices, labels.indptr), (labels.shape[0], self.root))
        return reach(nodes, self._inner_parents) if self.root > self.num_labels and nodes.nnz else nodes

    @cached_property
    def _inner_parents(self) -> sp.csr_matrix:
        return self.parents[: self.root, : self.root]


def _fits(taxonomy: Taxonomy, parents: Rows) -> bool:
    """Whether leaving out the hidden nodes gives the taxonomy's own edges. Then there is no cycle either."""
    labels, root, counts = len(taxonomy), len(parents.offsets) - 2, np.diff(parents.offsets)
    if counts[root] or (counts[labels:root] != 1).any():
        return False
    visible = np.append(np.arange(root), labels)  # the label above each hidden node, with `labels` for the root
    for node in range(labels, root):
        parent = parents.indices[parents.offsets[node]]
        if node <= parent < root:
            return False
        visible[node] = visible[parent]
    edges = (row_numbers(parents.offsets) * (labels + 1) + visible[parents.indices])[: parents.offsets[labels]]
    own = row_numbers(taxonomy.parents.indptr) * (labels + 1) + taxonomy.parents.indices
    top = np.flatnonzero(taxonomy.levels == 1) * (labels + 1) + labels
    return np.array_equal(np.sort(edges), np.sort(np.append(own, top)))


def _halves(members: np.ndarray, centroids: np.ndarray) -> list[np.ndarray]:
    """Split some labels in two by balanced 2-means."""
    points, half = centroids[members], (len(members) + 1) // 2
    first = points[np.abs(points).sum(1).argmax()]
    direction = first - points[(points @ first).argmin()]
    for _ in range(8):
        order = np.argsort(-(points @ direction), kind="stable")
        direction = points[order[:half]].mean(0) - points[order[half:]].mean(0)
    return [members[order[:half]], members[order[half:]]]
