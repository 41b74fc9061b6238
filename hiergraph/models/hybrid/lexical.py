"""The lexical expert: one sparse linear model for each node, trained on the documents of the node's parents."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from hiergraph import processes
from hiergraph.models.hybrid.reader import Arrays, Reading
from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.hybrid.svm import MENTION_SCALE, WEIGHT_UNIT, row_squares, solve_nodes
from hiergraph.native import threaded

_SHARES = 64
_STARTING_BIAS = -0.5
_SAMPLED_DOCUMENTS = 3000
_COSTS = (0.5, 1.0, 2.0)
# The cost is chosen on a sample of nodes, with this share of the work. The first cost stands without enough evidence.
_MOST_TRIED, _TRIED_SHARE, _FEWEST_HELD = 200, 0.1, 50


@dataclass
class LexicalProblem:
    """`truth` has a column for each node but the root, and `names` the starting weights of each node's terms."""

    reading: Reading
    truth: sp.csr_matrix
    limits: np.ndarray
    routes: Routes
    names: sp.csr_matrix
    prune: float

    def __post_init__(self) -> None:
        self.carriers = sp.hstack([self.truth != 0, np.ones((len(self.limits), 1), bool)], "csr").tocsc()
        self.work = self.routes.parents @ np.diff(self.carriers.indptr) + 1

    def solve(self, cost: float | None) -> Arrays:
        """Each node's terms and weights in compressed rows, and its `gains`: a bias and two weights for mentions."""
        weights, gains = self._solve(np.arange(self.routes.root), cost or processes.from_first(self.best_cost()))
        return {"offsets": weights.indptr, "terms": weights.indices, "weights": weights.data, "gains": gains}

    def best_cost(self) -> float:
        """By the loss on held-out training documents. Formulaic texts want a high cost, and noisy labels a low one."""
        generator = np.random.default_rng(0)
        held = generator.random(len(self.limits)) < min(0.15, _SAMPLED_DOCUMENTS / len(self.limits))
        nodes = generator.permutation(np.flatnonzero(self.truth.getnnz(0) > 2))[:_MOST_TRIED]
        nodes = np.sort(nodes[np.cumsum(self.work[nodes]) <= _TRIED_SHARE * self.work.sum()])
        true = self.carriers[held].tocsr()
        answers = true[:, nodes].toarray()
        judged = (true @ self.routes.children[:, nodes]).toarray() & (
            self.routes.levels[nodes] <= self.limits[held, None]
        )
        if answers.sum() < _FEWEST_HELD:
            return _COSTS[0]
        rest = replace(self, truth=sp.csr_matrix(self.truth.multiply(~held[:, None])), limits=self.limits * ~held)
        mentions = self.reading.mentions[held]

        def loss(cost: float) -> float:
            weights, gains = rest._solve(nodes, cost)
            margins = (self.reading.terms[held] @ weights.T).toarray() * WEIGHT_UNIT + gains[:, 0]
            margins += sum(mentions[:, 2 * nodes + kind].toarray() * gains[:, 1 + kind] for kind in range(2))
            return np.square(np.maximum(1 - np.where(answers, margins, -margins), 0))[judged].sum()

        # Among near equals the lowest cost gives the fewest weights.
        losses = np.array([loss(cost) for cost in _COSTS])
        return _COSTS[np.argmax(losses <= 1.015 * losses.min())]

    def _solve(self, nodes: np.ndarray, cost: float) -> tuple[sp.csr_matrix, np.ndarray]:
        """`nodes` must rise."""
        terms, routes = self.reading.terms, self.routes
        matrices = [
            (each.indptr, each.indices, each.data) for each in (terms, self.reading.mentions.tocsc(), self.names)
        ]
        graphs = [(each.indptr, each.indices) for each in (self.carriers, routes.parents)]
        facts = (row_squares(terms.indptr, terms.data), self.limits, routes.levels, self._prior(), terms.shape[1])

        def solve_share(some: np.ndarray) -> tuple[np.ndarray, ...]:
            return some, *solve_nodes(some, *matrices, *graphs, *facts, cost, self.prune)

        # Siblings stay together, because they read the same documents.
        order = nodes[np.argsort(routes.homes[nodes], kind="stable")]
        work = np.cumsum(self.work[order])
        shares = np.split(order, np.searchsorted(work, np.arange(1, _SHARES) * work[-1] / _SHARES))
        solved = processes.from_all(threaded(solve_share, shares[processes.rank() :: processes.count()]))
        done, counts, indices, weights, gains = map(np.concatenate, zip(*chain.from_iterable(solved), strict=True))
        matrix, back = (
            sp.csr_matrix((weights, indices, np.cumsum([0, *counts])), (len(done), terms.shape[1])),
            np.argsort(done),
        )
        return matrix[back], gains[back]

    def _prior(self) -> np.ndarray:
        """What every node's `gains` start from and shrink towards, by how often this corpus's mentions are right."""
        rows = slice(None, None, len(self.limits) // _SAMPLED_DOCUMENTS + 1)
        true = self.carriers[rows].tocsr()
        own = self.reading.mentions[rows][:, ::2].multiply(true @ self.routes.children)
        trust = min((own.multiply(true).sum() + 3) / (own.power(2).sum() + 10), 1)
        return np.array([_STARTING_BIAS, 0.8 * trust / MENTION_SCALE, 0.5 * trust / MENTION_SCALE], np.float32)
