"""The SVMs of all nodes of a label tree, each on the documents of the node's parents."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import Rows, WeightedRows, cells
from hiergraph.experts.expert import Lesson
from hiergraph.experts.inverted_index import WEIGHT_UNIT
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.linear.model import LinearExpert
from hiergraph.experts.linear.svm import MENTION_SCALE, row_squares, solve_nodes
from hiergraph.experts.steps import linear_margin
from hiergraph.native import threaded
from hiergraph.nn import processes
from hiergraph.taxonomy import reach

_JOBS = 64
_STARTING_BIAS = -0.5
_SAMPLED_DOCUMENTS = 3000
_COSTS = (0.5, 1.0, 2.0)
# The cost is chosen on a sample of nodes, with this share of the work.
_TRIED_SHARE = 0.1
# The most nodes in that sample.
_MOST_TRIED = 200
# With fewer true labels among the held-out documents, the first cost is used.
_FEWEST_HELD = 50
# The cost for a lesson, unless the settings give one.
_LEARNING_COST = 1.0
# A correction must also undo what its document taught before.
_CORRECTION_WEIGHT = 10


@dataclass
class LinearProblem:
    """The SVMs of all nodes of a label tree.

    Attributes:
        terms: The documents' terms.
        mentions: Their mentions, with two columns for each node.
        truth: Their nodes, without the root.
        limits: The level down to which each document's labels are complete.
        tree: The label tree.
        start: The weights that each node's terms start from, and shrink towards.
        prune: Smaller weights are dropped.
        rejected: The documents' rejected labels. They count at any level and under any parent, and weigh more.
        gains: What each node's gains start from. None derives them from the mentions.
        weights: Each document's weight in the loss; by default 1.
        replayed: The number of last documents that only keep the margins which `start` gives them.
    """

    terms: sp.csr_matrix
    mentions: sp.csr_matrix
    truth: sp.csr_matrix
    limits: np.ndarray
    tree: LabelTree
    start: sp.csr_matrix
    prune: float
    rejected: sp.csr_matrix
    gains: np.ndarray | None = None
    weights: np.ndarray | None = None
    replayed: int = 0

    @classmethod
    def of_lesson(
        cls, lesson: Lesson, terms: sp.csr_matrix, start: sp.csr_matrix, gains: np.ndarray, prune: float
    ) -> LinearProblem:
        """The problem of moving trained weights in the taxonomy's own tree. `terms` has the replayed documents last."""
        shared, examples, replayed = lesson.shared, lesson.examples, lesson.replayed_labels
        truth = shared.tree.nodes_of(sp.vstack([examples.labels, reach(replayed, shared.taxonomy.parents)], "csr"))
        limits = np.append(examples.limits, np.where(replayed.getnnz(1), shared.taxonomy.depth, 0)).astype(np.int32)
        weights = np.append(np.where(lesson.is_correction, _CORRECTION_WEIGHT, 1), np.ones(replayed.shape[0]))
        mentions = sp.csr_matrix((len(limits), 2 * len(shared.tree)), dtype=np.float32)
        rest = (examples.rejected > examples.labels, gains, weights, replayed.shape[0])
        return cls(terms, mentions, truth, limits, shared.tree, start, prune, *rest)

    def __post_init__(self) -> None:
        self.documents = sp.hstack([self.truth != 0, np.ones((len(self.limits), 1), bool)], "csr").tocsc()
        self.work = self.tree.parents @ np.diff(self.documents.indptr) + 1

    def solve(self, cost: float | None) -> LinearExpert:
        """Solve all nodes with this cost, or with the best one."""
        weights, gains = self._solve(np.arange(self.tree.root), cost or processes.from_first(self.best_cost()))
        return LinearExpert(self.tree, WeightedRows.of(weights), gains)

    def solve_changed(self, cost: float | None) -> tuple[np.ndarray, sp.csr_matrix, np.ndarray]:
        """The nodes that a document besides the replayed ones bears on, with their weights and gains."""
        own = self.documents[: len(self.limits) - self.replayed].getnnz(0)
        nodes = np.union1d(np.flatnonzero(self.tree.parents @ own), self.rejected.indices)
        nodes = nodes[nodes < self.tree.root]
        return nodes, *self._solve(nodes, cost or _LEARNING_COST)

    def learn(self, cost: float | None) -> LinearExpert:
        """The expert whose weights are `start`, after the documents have moved them."""
        nodes, weights, gains = self.solve_changed(cost)
        old = (self.start / WEIGHT_UNIT).rint().astype(np.int16)
        rows = np.arange(self.tree.root)
        rows[nodes] = self.tree.root + np.arange(len(nodes))
        assert self.gains is not None
        return LinearExpert(
            self.tree, WeightedRows.of(sp.vstack([old, weights], "csr")[rows]), np.vstack([self.gains, gains])[rows]
        )

    def best_cost(self) -> float:
        """The cost with the least loss on held-out documents: high for formulaic texts, low for noisy labels."""
        generator = np.random.default_rng(0)
        held = generator.random(len(self.limits)) < min(0.15, _SAMPLED_DOCUMENTS / len(self.limits))
        nodes = generator.permutation(np.flatnonzero(self.truth.getnnz(0) > 2))[:_MOST_TRIED]
        nodes = np.sort(nodes[np.cumsum(self.work[nodes]) <= _TRIED_SHARE * self.work.sum()])
        truth = self.documents[held].tocsr()
        positive = truth[:, nodes].toarray()
        counted = (truth @ self.tree.children[:, nodes]).toarray() & (
            self.tree.levels[nodes] <= self.limits[held, None]
        )
        if positive.sum() < _FEWEST_HELD:
            return _COSTS[0]
        rest = replace(self, truth=sp.csr_matrix(self.truth.multiply(~held[:, None])), limits=self.limits * ~held)
        own, below = (self.mentions[held][:, 2 * nodes + kind].toarray() for kind in range(2))

        def loss(cost: float) -> float:
            weights, gains = rest._solve(nodes, cost)
            products = (self.terms[held] @ weights.T).toarray() * WEIGHT_UNIT
            margins = linear_margin.py_func(products, gains.T, own, below)  # type: ignore[attr-defined]
            return np.square(np.maximum(1 - np.where(positive, margins, -margins), 0))[counted].sum()

        # Among near equals the lowest cost gives the fewest weights.
        losses = np.array([loss(cost) for cost in _COSTS])
        return _COSTS[np.argmax(losses <= 1.015 * losses.min())]

    def _solve(self, nodes: np.ndarray, cost: float) -> tuple[sp.csr_matrix, np.ndarray]:
        """The weights and the gains of some nodes, which must rise."""
        terms, tree = self.terms, self.tree
        matrices = [WeightedRows.of(each) for each in (terms, self.mentions.tocsc(), self.start)]
        rejected = self.rejected.tocsc()
        rejected.resize(rejected.shape[0], tree.root)
        graphs = (Rows.of(self.documents), Rows.of(rejected), tree.parent_rows)
        costs = np.full(len(self.limits), cost) if self.weights is None else cost * self.weights
        squares, priors = row_squares(terms.indptr, terms.data), self._priors()
        facts = (squares, costs, self.limits, tree.levels, priors, len(costs) - self.replayed, terms.shape[1])

        def solve_job(some: np.ndarray) -> tuple[np.ndarray, ...]:
            return some, *solve_nodes(some, *matrices, *graphs, *facts, self.prune)

        # Siblings stay together, because they read the same documents.
        order = nodes[np.argsort(tree.primary_parent[nodes], kind="stable")]
        work = np.cumsum(self.work[order])
        jobs = np.split(order, np.searchsorted(work, np.arange(1, _JOBS) * work[-1] / _JOBS))
        solved = processes.from_all(threaded(solve_job, jobs[processes.rank() :: processes.count()]))
        done, counts, indices, weights, gains = map(np.concatenate, zip(*chain.from_iterable(solved), strict=True))
        matrix = sp.csr_matrix((weights, indices, np.cumsum([0, *counts])), (len(done), terms.shape[1]))
        return matrix[np.argsort(done)], gains[np.argsort(done)]

    def _priors(self) -> np.ndarray:
        """What each node's gains start from and shrink towards: by default, by how often mentions are right."""
        if self.gains is not None:
            return self.gains / np.array([1, MENTION_SCALE, MENTION_SCALE], np.float32)
        rows = slice(None, None, len(self.limits) // _SAMPLED_DOCUMENTS + 1)
        truth = self.documents[rows].tocsr()
        own = self.mentions[rows][:, ::2].multiply(truth @ self.tree.children).tocoo()
        # A mention of a label that is unknown for its document is neither right nor wrong.
        own.data *= (self.tree.levels[own.col] <= self.limits[rows][own.row]) | cells(truth, own.row, own.col)
        trust = min((own.multiply(truth).sum() + 3) / (own.power(2).sum() + 10), 1)
        prior = [_STARTING_BIAS, 0.8 * trust / MENTION_SCALE, 0.5 * trust / MENTION_SCALE]
        return np.tile(np.array(prior, np.float32), (self.tree.root, 1))
