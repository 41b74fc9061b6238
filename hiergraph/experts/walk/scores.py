"""The scores of one node for one text: the step to it from a parent, and the whole path to it from the root."""

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.experts.inverted_index import REGION, score_region
from hiergraph.experts.steps import MARGIN_SCALE, DenseSteps, Mention, SparseSteps, linear_margin, mention_column
from hiergraph.experts.walk.scratch import Scratch, Track
from hiergraph.native import inner_kernel

# The lowest dense logit of a label that the text names. Embeddings have only ever learned to refuse a label with no
# examples, so they may not veto it.
_MENTIONED_FLOOR = -5.0


class Steps(NamedTuple):
    """Both forms of steps, and the share of the sparse ones in their blend."""

    sparse: SparseSteps
    dense: DenseSteps
    sparse_share: np.float32


@inner_kernel
def score_step(steps: Steps, row: int, node: int, scratch: Scratch) -> float:
    """Write the sparse and the dense logit of the step to a node into `scratch.steps`. Gives their blend."""
    own_mention = scratch.mentions[mention_column(node, Mention.OWN)]
    mention_below = scratch.mentions[mention_column(node, Mention.BELOW)]
    product = _sparse_product(steps.sparse, row, node, scratch)
    margin = linear_margin(product, steps.sparse.gains[node], own_mention, mention_below)

    dense = steps.dense
    dense_logit = dense.biases[node]
    for channel in range(dense.texts.shape[1]):
        dense_logit += dense.texts[row, channel] * dense.nodes[node, channel]
    if own_mention > 0:
        dense_logit = max(dense_logit, np.float32(_MENTIONED_FLOOR))

    scratch.steps[node, Track.SPARSE] = MARGIN_SCALE * margin
    scratch.steps[node, Track.DENSE] = dense_logit
    return dense_logit + steps.sparse_share * (scratch.steps[node, Track.SPARSE] - dense_logit)


@inner_kernel
def extend_path(parents: Rows, paths: np.ndarray, node: int, track: Track, step_logit: np.float32) -> None:
    """Write a node's log-probability into `paths`, from those of its parents and the logit of its step.

    A step was learned where any parent holds, so it starts from the best parent. No node is likelier than its worst.
    """
    best = np.float32(-np.inf)
    worst = np.float32(0)
    for edge in range(parents.offsets[node], parents.offsets[node + 1]):
        best = max(best, paths[parents.indices[edge], track])
        worst = min(worst, paths[parents.indices[edge], track])
    # The last two terms are log(sigmoid(step_logit)), in a form that cannot overflow.
    extended = best + np.minimum(step_logit, np.float32(0)) - np.log(np.float32(1) + np.exp(-abs(step_logit)))
    paths[node, track] = np.minimum(extended, worst)


@inner_kernel
def _sparse_product(sparse: SparseSteps, row: int, node: int, scratch: Scratch) -> np.float32:
    """The product of a text's terms with a node's weights. The first node of a region computes those of all others."""
    position = sparse.weights.positions[node]
    region = position // REGION
    stamp = row + 1
    if scratch.region_stamps[region] != stamp:
        scratch.region_stamps[region] = stamp
        terms = sparse.terms
        entries = slice(terms.offsets[row], terms.offsets[row + 1])
        products = scratch.products[region * REGION : (region + 1) * REGION]
        score_region(sparse.weights, region, terms.indices[entries], terms.values[entries], products, scratch.hits)
    return scratch.products[position]
