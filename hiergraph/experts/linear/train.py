"""Training the linear expert: one SVM for each node, on the documents of the node's parents."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.experts.config import HybridConfig
from hiergraph.experts.expert import SharedParts, TrainingData
from hiergraph.experts.inverted_index import WEIGHT_UNIT
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.linear.model import LinearExpert
from hiergraph.experts.linear.svm import MENTION_SCALE, row_squares, solve_nodes
from hiergraph.experts.steps import linear_margin
from hiergraph.native import threaded
from hiergraph.nn import processes
from hiergraph.text.names import all_spellings

_JOBS = 64
_STARTING_BIAS = -0.5
# The length of the weights that a label starts with, from the words of its name.
_NAME_WEIGHT = 0.5
_SAMPLED_DOCUMENTS = 3000
_COSTS = (0.5, 1.0, 2.0)
# The cost is chosen on a sample of nodes, with this share of the work. The first cost stands without enough evidence.
_MOST_TRIED, _TRIED_SHARE, _FEWEST_HELD = 200, 0.1, 50


def fit(data: TrainingData) -> LinearExpert:
    """Solve every node's SVM."""
    config, tree, names = data.shared.config, data.shared.tree, name_weights(data.shared)
    names.resize(tree.root, names.shape[1])
    mentions = data.features.mentions.to_matrix(2 * len(tree))
    problem = LinearProblem(
        data.features.terms, mentions, data.truth, data.examples.limits, tree, names, least_weight(config)
    )
    return problem.solve(config.cost)


def least_weight(config: HybridConfig) -> float:
    """The smallest weight that is kept. Subwords repeat what words say, so with them more can go at no loss."""
    return config.prune * (1.6 if config.subwords else 1)


def name_weights(shared: SharedParts) -> sp.csr_matrix:
    """The weights that each label starts from: the terms of its preferred names."""
    preferred = (
        [name for name, is_preferred in all_spellings(label).items() if is_preferred] for label in shared.taxonomy
    )
    terms = shared.featurizer.transform_corpus([" ; ".join(names) for names in preferred]).terms
    return terms * np.float32(_NAME_WEIGHT * shared.config.names)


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
    """

    terms: sp.csr_matrix
    mentions: sp.csr_matrix
    truth: sp.csr_matrix
    limits: np.ndarray
    tree: LabelTree
    start: sp.csr_matrix
    prune: float

    def __post_init__(self) -> None:
        self.documents = sp.hstack([self.truth != 0, np.ones((len(self.limits), 1), bool)], "csr").tocsc()
        self.work = self.tree.parents @ np.diff(self.documents.indptr) + 1

    def solve(self, cost: float | None) -> LinearExpert:
        """Solve all nodes with this cost, or with the best one."""
        weights, gains = self._solve(np.arange(self.tree.root), cost or processes.from_first(self.best_cost()))
        return LinearExpert(self.tree, WeightedRows.of(weights), gains)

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
        graphs = (Rows.of(self.documents), tree.parent_rows)
        facts = (row_squares(terms.indptr, terms.data), self.limits, tree.levels, self._prior(), terms.shape[1])

        def solve_job(some: np.ndarray) -> tuple[np.ndarray, ...]:
            return some, *solve_nodes(some, *matrices, *graphs, *facts, cost, self.prune)

        # Siblings stay together, because they read the same documents.
        order = nodes[np.argsort(tree.primary_parent[nodes], kind="stable")]
        work = np.cumsum(self.work[order])
        jobs = np.split(order, np.searchsorted(work, np.arange(1, _JOBS) * work[-1] / _JOBS))
        solved = processes.from_all(threaded(solve_job, jobs[processes.rank() :: processes.count()]))
        done, counts, indices, weights, gains = map(np.concatenate, zip(*chain.from_iterable(solved), strict=True))
        matrix = sp.csr_matrix((weights, indices, np.cumsum([0, *counts])), (len(done), terms.shape[1]))
        return matrix[np.argsort(done)], gains[np.argsort(done)]

    def _prior(self) -> np.ndarray:
        """What every node's `gains` start from and shrink towards, by how often this corpus's mentions are right."""
        rows = slice(None, None, len(self.limits) // _SAMPLED_DOCUMENTS + 1)
        truth = self.documents[rows].tocsr()
        own = self.mentions[rows][:, ::2].multiply(truth @ self.tree.children)
        trust = min((own.multiply(truth).sum() + 3) / (own.power(2).sum() + 10), 1)
        return np.array([_STARTING_BIAS, 0.8 * trust / MENTION_SCALE, 0.5 * trust / MENTION_SCALE], np.float32)
