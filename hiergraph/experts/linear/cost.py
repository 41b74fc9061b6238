"""Choosing the C of the SVMs on held-out documents. Formulaic texts want a high one, and noisy labels a low one."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hiergraph.experts.inverted_index import WEIGHT_UNIT
from hiergraph.experts.linear.problem import LinearProblem
from hiergraph.experts.steps import Mention, linear_margin, mention_column

# The costs that are tried, in rising order.
_COSTS = (0.5, 1.0, 2.0)
# The share of the documents that is held out.
_HELD_SHARE = 0.15
# A large corpus holds out about this many instead.
_MOST_HELD = 3000
# With fewer true labels among the held-out documents, the lowest cost is used.
_FEWEST_HELD_LABELS = 50
# The costs are tried on a sample of the nodes, with this share of the work of solving all.
_TRIED_SHARE = 0.1
# The most nodes in that sample.
_MOST_TRIED = 200
# A node in that sample has at least this many documents.
_LEAST_SUPPORT = 3
# A loss up to this multiple of the least counts as equal. The lowest such cost wins, since it gives the fewest weights.
_NEAR_EQUAL = 1.015


def best_cost(problem: LinearProblem) -> float:
    """The cost with the least squared hinge loss on held-out documents, for a sample of the nodes."""
    tree = problem.tree
    generator = np.random.default_rng(0)
    is_held = generator.random(problem.num_documents) < min(_HELD_SHARE, _MOST_HELD / problem.num_documents)
    nodes = _sample_nodes(problem, generator)
    held_truth = problem.holds[is_held].tocsr()
    is_true = held_truth[:, nodes].toarray()
    if is_true.sum() < _FEWEST_HELD_LABELS:
        return _COSTS[0]

    has_parent = (held_truth @ tree.children[:, nodes]).toarray()
    is_known = tree.levels[nodes] <= problem.limits[is_held, None]
    terms = problem.terms[is_held]
    mentions = problem.mentions[is_held]
    # `py_func` is a kernel's plain Python, which takes whole arrays.
    own_mentions = mentions[:, mention_column.py_func(nodes, Mention.OWN)].toarray()  # type: ignore[attr-defined]
    mentions_below = mentions[:, mention_column.py_func(nodes, Mention.BELOW)].toarray()  # type: ignore[attr-defined]
    training = _without_documents(problem, is_held)

    def held_loss(cost: float) -> float:
        weights, gains = training.solve(nodes, cost)
        products = (terms @ weights.T).toarray() * WEIGHT_UNIT
        margins = linear_margin.py_func(products, gains.T, own_mentions, mentions_below)  # type: ignore[attr-defined]
        shortfalls = np.maximum(1 - np.where(is_true, margins, -margins), 0)
        return np.square(shortfalls)[has_parent & is_known].sum()

    losses = np.array([held_loss(cost) for cost in _COSTS])
    return _COSTS[np.argmax(losses <= _NEAR_EQUAL * losses.min())]


def _sample_nodes(problem: LinearProblem, generator: np.random.Generator) -> np.ndarray:
    """Random nodes to try the costs on, in rising order."""
    nodes = generator.permutation(np.flatnonzero(problem.truth.getnnz(0) >= _LEAST_SUPPORT))[:_MOST_TRIED]
    return np.sort(nodes[np.cumsum(problem.work[nodes]) <= _TRIED_SHARE * problem.work.sum()])


def _without_documents(problem: LinearProblem, is_held: np.ndarray) -> LinearProblem:
    """The problem in which the held documents have no label and are complete to no level, which spares a copy."""
    truth = sp.csr_matrix(problem.truth.multiply(~is_held[:, None]))
    return replace(problem, truth=truth, limits=problem.limits * ~is_held)
