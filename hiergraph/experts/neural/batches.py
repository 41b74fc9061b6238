"""The neural expert's training batches: labels to take as known, drawn afresh each time, and the steps to learn."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.arrays import Rows, row_numbers
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.neural.model import known_bag
from hiergraph.layers.sparse import SparseRows
from hiergraph.native import inner_kernel

# The share of documents that are tagged with no known label.
_TAG_SHARE = 0.4
# The share that are completed from some known labels. The rest are refined from a level.
_COMPLETE_SHARE = 0.3
# Of the completions, those that know only broad labels.
_BROAD_SHARE = 0.1
# The rows of the scratch array. Each of the first four stores a document's number,
# so that it need not be cleared between documents.
_TRUE, _KNOWN, _INNER, _MET, _QUEUE = range(5)


class TrainingBatch(NamedTuple):
    """The inputs and targets of one training step, besides the texts.

    Attributes:
        tasks: Each document's row of the task embedding.
        known_nodes: The nodes that any document knows.
        known: Each document's bag over `known_nodes`.
        nodes: The nodes that any document is asked about.
        cells: The cells with a target, in a flat array of documents by `nodes`.
        targets: Whether each of those holds.
    """

    tasks: Tensor
    known_nodes: Tensor
    known: SparseRows
    nodes: Tensor
    cells: Tensor
    targets: Tensor


def draw_batch(truth: sp.csr_matrix, limits: np.ndarray, tree: LabelTree, rejected: sp.csr_matrix) -> TrainingBatch:
    """Draw a task and known nodes for each document.

    Its targets are the other children of its true nodes, and its rejected labels once more.
    """
    count, rows = len(limits), row_numbers(truth.indptr)
    shuffled = truth.indices[np.argsort(rows + torch.rand(truth.nnz, dtype=torch.double).numpy())]
    fan_out = np.diff(tree.children.indptr)
    tasks, is_known = np.zeros(count, np.int64), np.zeros(truth.nnz, bool)
    stamps = np.zeros((5, len(tree)), np.int32)
    steps = np.empty((3, count * fan_out[-1] + fan_out[shuffled].sum()), np.int64)
    graphs = (Rows(truth.indptr, shuffled), tree.parent_rows, tree.child_rows)
    used = _draw(*graphs, tree.levels, limits, torch.rand(count, 3).numpy(), stamps, tasks, is_known, steps)
    refused = np.stack([*rejected.nonzero(), np.zeros(rejected.nnz, np.int64)])
    (step_rows, step_nodes, targets), asked = np.hstack([steps[:, :used], refused]), stamps[_MET] > 0
    asked[refused[1]] = True
    cells = step_rows * asked.sum() + (np.cumsum(asked) - 1)[step_nodes]
    known_nodes, columns = np.unique(shuffled[is_known].astype(np.int64), return_inverse=True)
    bag = known_bag(sp.csr_matrix((is_known[is_known], (rows[is_known], columns)), (count, len(known_nodes))))
    parts = (tasks, known_nodes, np.flatnonzero(asked), cells, targets.astype(np.float32))
    first, second, *rest = map(torch.from_numpy, parts)
    return TrainingBatch(first, second, SparseRows.from_scipy(bag), *rest)


@inner_kernel
def _draw(
    truth: Rows, parents: Rows, children: Rows, levels: np.ndarray, limits: np.ndarray, noise: np.ndarray,
    stamps: np.ndarray, tasks: np.ndarray, is_known: np.ndarray, steps: np.ndarray,
) -> int:  # fmt: skip
    """Fill in `tasks`, `is_known`, and each step's row, node and target. Gives the number of steps."""
    used = 0
    for row in range(len(limits)):
        stamp, start = row + 1, truth.offsets[row]
        own = truth.indices[start : truth.offsets[row + 1]]
        tasks[row] = _draw_known(own, parents, levels, limits[row], noise[row], stamps, stamp)
        for at in range(len(own) + 1):
            node = own[at] if at < len(own) else len(levels) - 1
            if at < len(own):
                is_known[start + at] = stamps[_KNOWN, node] == stamp
            for child in children.indices[children.offsets[node] : children.offsets[node + 1]]:
                true = stamps[_TRUE, child] == stamp
                counts = levels[child] >= tasks[row] and (levels[child] <= limits[row] or true)
                if counts and stamps[_KNOWN, child] != stamp and stamps[_MET, child] != stamp:
                    stamps[_MET, child], steps[0, used], steps[1, used], steps[2, used] = stamp, row, child, true
                    used += 1
    return used


@inner_kernel
def _draw_known(
    own: np.ndarray, parents: Rows, levels: np.ndarray, limit: int, noise: np.ndarray, stamps: np.ndarray, stamp: int
) -> int:
    """Mark one document's true nodes, which come shuffled, and its known ones. Gives its task."""
    deepest = ends = 0
    for node in own:
        stamps[_TRUE, node], deepest = stamp, min(max(deepest, levels[node]), limit)
        for edge in range(parents.offsets[node], parents.offsets[node + 1]):
            stamps[_INNER, parents.indices[edge]] = stamp
    for node in own:
        ends += stamps[_INNER, node] != stamp
    if noise[0] < _TAG_SHARE:
        return 0
    completes = noise[0] < _TAG_SHARE + _COMPLETE_SHARE
    by_ends = completes and noise[1] >= _BROAD_SHARE
    wanted = min(int((0.25 + noise[2] / 2) * (ends + 1)), ends - 1) if by_ends else 0
    level = 2 + int(noise[2] ** 2 * (deepest - 1)) if deepest > 1 and not by_ends else 1  # users mostly start high up
    queue, count = stamps[_QUEUE], 0
    for node in own:
        if levels[node] < level or (count < wanted and stamps[_INNER, node] != stamp):
            stamps[_KNOWN, node], queue[count] = stamp, node
            count += 1
    task = 0 if not count else 1 if completes else level
    while count:
        count -= 1
        for parent in parents.indices[parents.offsets[queue[count]] : parents.offsets[queue[count] + 1]]:
            if stamps[_KNOWN, parent] != stamp:
                stamps[_KNOWN, parent], queue[count] = stamp, parent
                count += 1
    return task
