"""The biases that the neural expert's nodes start from."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.arrays import cells, row_numbers
from hiergraph.experts.label_tree import LabelTree


def step_priors(tree: LabelTree, truth: sp.csr_matrix, rejected: sp.csr_matrix, limits: np.ndarray) -> Tensor:
    """The logit of each node's share among the documents of its commonest parent, where the node is known.

    A node is known for a document down to the document's limit, and wherever the document has or rejects it.
    One imagined document, shared among the siblings and none of them, keeps the logit finite.

    Args:
        tree: The label tree.
        truth: The documents' nodes, without the root.
        rejected: Their rejected labels, of which none is true.
        limits: The level down to which each document's labels are complete.
    """
    num_known = np.maximum.reduceat(_known_per_edge(tree, truth, rejected, limits), tree.parents.indptr[: tree.root])
    shares = (truth.getnnz(0) + 1 / (tree.sibling_counts() + 1)) / (num_known + 1)
    return torch.from_numpy(shares).float().logit()


def _known_per_edge(tree: LabelTree, truth: sp.csr_matrix, rejected: sp.csr_matrix, limits: np.ndarray) -> np.ndarray:
    """For each edge of `tree.parents`, the number of the parent's documents for which the child is known."""
    children = row_numbers(tree.parents.indptr)
    parents = tree.parents.indices
    holds = sp.hstack([truth != 0, np.ones((len(limits), 1), bool)], "csr").astype(np.int32)  # the root always holds
    is_complete = limits[:, None] >= np.arange(tree.levels.max() + 1)
    complete_by_level = holds.T @ is_complete

    # The nodes that a document has or rejects below its limit.
    rows, nodes = np.hstack([truth.nonzero(), rejected.nonzero()])
    is_below = tree.levels[nodes] > limits[rows]
    stated = sp.csr_matrix((np.ones(is_below.sum(), np.int32), (rows[is_below], nodes[is_below])), truth.shape)
    return complete_by_level[parents, tree.levels[children]] + cells((stated.T @ holds).tocsr(), children, parents)
