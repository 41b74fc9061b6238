"""The two forms in which an expert scores the steps of the walk. A step is a node's logit, given a parent."""

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import WeightedRows
from hiergraph.experts.inverted_index import InvertedIndex
from hiergraph.native import inner_kernel

# From a squared-hinge margin to a logit.
MARGIN_SCALE = 3.5


class SparseSteps(NamedTuple):
    """Steps from sparse linear models, as `MARGIN_SCALE` times `linear_margin`.

    Attributes:
        terms: The weighted terms of each text.
        weights: Each node's weights for those terms.
        gains: `[nodes, 3]`: each node's bias, and its weights for a mention of its name and of a name below it.
    """

    terms: WeightedRows
    weights: InvertedIndex
    gains: np.ndarray


class DenseSteps(NamedTuple):
    """Steps from embeddings: `texts[row] @ nodes[node] + biases[node]`."""

    texts: np.ndarray
    nodes: np.ndarray
    biases: np.ndarray


@inner_kernel
def linear_margin(product: float, gains: np.ndarray, own_mention: float, mention_below: float) -> float:
    """The score of a node's linear model, from the product of its weights with a text's terms."""
    return product + gains[0] + gains[1] * own_mention + gains[2] * mention_below
