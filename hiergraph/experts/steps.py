"""The two forms in which an expert scores the steps of the walk. A step is a node's logit, given a parent."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import WeightedRows
from hiergraph.experts.inverted_index import InvertedIndex
from hiergraph.native import inner_kernel

# An SVM's margin times this is about a logit.
MARGIN_SCALE = 3.5


class Mention(IntEnum):
    """What a text can mention of a node: its own name, or the name of a label below it."""

    OWN = 0
    BELOW = 1


class Gain(IntEnum):
    """The columns of a linear model's gains, which are its weights for everything but terms."""

    BIAS = 0
    OWN_MENTION = 1
    MENTION_BELOW = 2


_NUM_MENTIONS = len(Mention)


class SparseSteps(NamedTuple):
    """Steps from sparse linear models, as `MARGIN_SCALE` times `linear_margin`.

    Attributes:
        terms: The weighted terms of each text.
        weights: Each node's weights for those terms.
        gains: `[nodes, Gain]`: each node's bias, and its weights for a mention of its name and of a name below it.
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
    by_terms = product + gains[Gain.BIAS]
    return by_terms + gains[Gain.OWN_MENTION] * own_mention + gains[Gain.MENTION_BELOW] * mention_below


@inner_kernel
def mention_column(node: int, kind: Mention) -> int:
    """The column of a text's mentions that holds this kind for this node."""
    return _NUM_MENTIONS * node + kind.value
