"""Moving trained SVMs by a lesson: those that its documents bear on are solved again, from their present weights."""

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import WeightedRows
from hiergraph.experts.expert import Lesson
from hiergraph.experts.inverted_index import WEIGHT_UNIT
from hiergraph.experts.linear.model import LinearExpert
from hiergraph.experts.linear.problem import LinearProblem, Solution, no_mentions
from hiergraph.taxonomy import reach

# The cost for a lesson, unless the settings give one.
_LESSON_COST = 1.0
# A correction counts for this many documents, since it must also undo what its document taught before.
_CORRECTION_WEIGHT = 10


def lesson_problem(
    lesson: Lesson, *, terms: sp.csr_matrix, start_weights: sp.csr_matrix, start_gains: np.ndarray, prune: float
) -> LinearProblem:
    """The problem of moving trained weights in the taxonomy's own tree. It has no mentions.

    `terms` has the lesson's documents, and then the replayed ones. The other arguments are as in `LinearProblem`.
    """
    taxonomy = lesson.shared.taxonomy
    tree = lesson.shared.tree
    corpus = lesson.corpus
    replayed = lesson.replayed_labels
    num_replayed = replayed.shape[0]
    labels = sp.vstack([corpus.matrices.closed, reach(replayed, taxonomy.parents)], "csr")
    own_weights = np.where(lesson.is_correction, _CORRECTION_WEIGHT, 1)
    return LinearProblem(
        tree=tree,
        terms=terms,
        truth=tree.nodes_of(labels),
        rejected=corpus.matrices.rejected > corpus.matrices.closed,
        limits=np.append(corpus.matrices.limits, lesson.replayed_limits).astype(np.int32),
        mentions=no_mentions(labels.shape[0], tree),
        start_weights=start_weights,
        start_gains=start_gains,
        prune=prune,
        document_weights=np.append(own_weights, np.ones(num_replayed)),
        num_replayed=num_replayed,
    )


def solve_affected(problem: LinearProblem, cost: float | None) -> tuple[np.ndarray, Solution]:
    """The nodes that the lesson's own documents reject or have a parent of, and their new solution."""
    own_support = problem.holds[: problem.num_documents - problem.num_replayed].getnnz(0)
    nodes = np.union1d(np.flatnonzero(problem.tree.parents @ own_support), problem.rejected.indices)
    nodes = nodes[nodes < problem.tree.root]
    return nodes, problem.solve(nodes, cost or _LESSON_COST)


def moved_expert(problem: LinearProblem, cost: float | None) -> LinearExpert:
    """The expert with the problem's starting weights and gains, but for the nodes that the lesson affects."""
    assert problem.start_gains is not None
    nodes, solution = solve_affected(problem, cost)
    old_weights = (problem.start_weights / WEIGHT_UNIT).rint().astype(np.int16)
    # The new rows are stacked under the old ones, and each node picks its own.
    rows = np.arange(problem.tree.root)
    rows[nodes] = problem.tree.root + np.arange(len(nodes))
    weights = sp.vstack([old_weights, solution.weights], "csr")[rows]
    gains = np.vstack([problem.start_gains, solution.gains])[rows]
    return LinearExpert(problem.tree, WeightedRows.of(weights), gains)
