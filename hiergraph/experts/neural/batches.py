"""The neural expert's training batches: labels to take as known, drawn afresh each time, and the steps to learn."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.arrays import Rows, row_numbers
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.neural.model import COMPLETE_TASK, TAG_TASK, known_bag
from hiergraph.layers.sparse import SparseRows
from hiergraph.native import inner_kernel

# The share of documents that are tagged with no known label.
_TAG_SHARE = 0.4
# The share that are completed from some known labels. The rest are refined from a level.
_COMPLETE_SHARE = 0.3
# Of the completions, those that know only broad labels.
_BROAD_SHARE = 0.1
# The other completions know at least this share of a document's most specific labels.
_LEAST_KNOWN = 0.25
# They know at most this share.
_MOST_KNOWN = 0.75


class _Mark(IntEnum):
    """The rows of the marks on nodes. Each stores a document's stamp, its row plus 1, so that none need be cleared."""

    TRUE = 0
    KNOWN = 1
    HAS_TRUE_CHILD = 2
    ASKED = 3


class _Noise(IntEnum):
    """The columns of a document's uniform random numbers, by what each decides."""

    TASK = 0
    IS_BROAD = 1
    HOW_MUCH_IS_KNOWN = 2


class _Tree(NamedTuple):
    """The label tree. The last node is the root."""

    parents: Rows
    children: Rows
    levels: np.ndarray


class _Scratch(NamedTuple):
    """Working memory: `[_Mark, nodes]` marks, and a stack of nodes."""

    marks: np.ndarray
    stack: np.ndarray


class _Drawn(NamedTuple):
    """Room for what is drawn: each document's task, which of its true nodes are known, and the steps to learn."""

    tasks: np.ndarray
    is_known: np.ndarray
    step_rows: np.ndarray
    step_nodes: np.ndarray
    step_targets: np.ndarray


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
    count = len(limits)
    rows = row_numbers(truth.indptr)
    shuffled = truth.indices[np.argsort(rows + torch.rand(truth.nnz, dtype=torch.double).numpy())]
    fan_out = np.diff(tree.children.indptr)
    most_steps = count * fan_out[tree.root] + fan_out[shuffled].sum()
    scratch = _Scratch(marks=np.zeros((len(_Mark), len(tree)), np.int32), stack=np.empty(len(tree), np.int32))
    drawn = _Drawn(
        tasks=np.zeros(count, np.int64),
        is_known=np.zeros(truth.nnz, bool),
        step_rows=np.empty(most_steps, np.int64),
        step_nodes=np.empty(most_steps, np.int64),
        step_targets=np.empty(most_steps, np.float32),
    )
    num_steps = _draw(
        truth=Rows(truth.indptr, shuffled),
        limits=limits,
        tree=_Tree(tree.parent_rows, tree.child_rows, tree.levels),
        noise=torch.rand(count, len(_Noise)).numpy(),
        scratch=scratch,
        out=drawn,
    )

    rejected_rows, rejected_nodes = rejected.nonzero()
    step_rows = np.append(drawn.step_rows[:num_steps], rejected_rows)
    step_nodes = np.append(drawn.step_nodes[:num_steps], rejected_nodes)
    targets = np.append(drawn.step_targets[:num_steps], np.zeros(len(rejected_rows), np.float32))
    is_asked = scratch.marks[_Mark.ASKED] > 0
    is_asked[rejected_nodes] = True
    step_columns = (np.cumsum(is_asked) - 1)[step_nodes]

    known_nodes, known_columns = np.unique(shuffled[drawn.is_known].astype(np.int64), return_inverse=True)
    known_cells = (rows[drawn.is_known], known_columns)
    known = sp.csr_matrix((np.ones(len(known_columns), bool), known_cells), (count, len(known_nodes)))
    return TrainingBatch(
        tasks=torch.from_numpy(drawn.tasks),
        known_nodes=torch.from_numpy(known_nodes),
        known=SparseRows.from_scipy(known_bag(known)),
        nodes=torch.from_numpy(np.flatnonzero(is_asked)),
        cells=torch.from_numpy(step_rows * is_asked.sum() + step_columns),
        targets=torch.from_numpy(targets),
    )


@inner_kernel
def _draw(truth: Rows, limits: np.ndarray, tree: _Tree, noise: np.ndarray, scratch: _Scratch, out: _Drawn) -> int:
    """Fill in `out`, from each document's true nodes in random order. Gives the number of steps."""
    marks = scratch.marks
    children = tree.children
    root = len(tree.levels) - 1
    num_steps = 0
    for row in range(len(limits)):
        stamp = row + 1
        start = truth.offsets[row]
        true_nodes = truth.indices[start : truth.offsets[row + 1]]
        task = _draw_known(true_nodes, limits[row], tree, noise[row], stamp, scratch)
        out.tasks[row] = task
        for at, node in enumerate(true_nodes):
            out.is_known[start + at] = marks[_Mark.KNOWN, node] == stamp

        for at in range(len(true_nodes) + 1):
            parent = true_nodes[at] if at < len(true_nodes) else root
            for child in children.indices[children.offsets[parent] : children.offsets[parent + 1]]:
                is_true = marks[_Mark.TRUE, child] == stamp
                has_target = is_true or tree.levels[child] <= limits[row]
                # A task that refines is numbered by the first level that it asks about.
                is_given = marks[_Mark.KNOWN, child] == stamp or tree.levels[child] < task
                if has_target and not is_given and marks[_Mark.ASKED, child] != stamp:
                    marks[_Mark.ASKED, child] = stamp
                    out.step_rows[num_steps] = row
                    out.step_nodes[num_steps] = child
                    out.step_targets[num_steps] = is_true
                    num_steps += 1
    return num_steps


@inner_kernel
def _draw_known(
    true_nodes: np.ndarray, limit: int, tree: _Tree, noise: np.ndarray, stamp: int, scratch: _Scratch
) -> int:
    """Mark one document's true nodes, and draw and mark its known ones. Gives its task."""
    marks = scratch.marks
    deepest = 0
    for node in true_nodes:
        marks[_Mark.TRUE, node] = stamp
        deepest = min(max(deepest, tree.levels[node]), limit)
        for edge in range(tree.parents.offsets[node], tree.parents.offsets[node + 1]):
            marks[_Mark.HAS_TRUE_CHILD, tree.parents.indices[edge]] = stamp
    if noise[_Noise.TASK] < _TAG_SHARE:
        return TAG_TASK

    # The document knows either some of its most specific nodes, or all of its nodes above a level.
    completes = noise[_Noise.TASK] < _TAG_SHARE + _COMPLETE_SHARE
    how_much = noise[_Noise.HOW_MUCH_IS_KNOWN]
    num_wanted = 0
    from_level = 1
    if completes and noise[_Noise.IS_BROAD] >= _BROAD_SHARE:
        num_specific = 0
        for node in true_nodes:
            num_specific += marks[_Mark.HAS_TRUE_CHILD, node] != stamp
        share = _LEAST_KNOWN + how_much * (_MOST_KNOWN - _LEAST_KNOWN)
        num_wanted = min(int(share * (num_specific + 1)), num_specific - 1)
    elif deepest > 1:
        from_level = 2 + int(how_much**2 * (deepest - 1))  # squared, since users mostly start high up

    num_known = 0
    for node in true_nodes:
        is_specific = marks[_Mark.HAS_TRUE_CHILD, node] != stamp
        if tree.levels[node] < from_level or (is_specific and num_known < num_wanted):
            marks[_Mark.KNOWN, node] = stamp
            scratch.stack[num_known] = node
            num_known += 1
    if not num_known:
        return TAG_TASK
    _mark_ancestors_known(num_known, tree.parents, stamp, scratch)
    return COMPLETE_TASK if completes else from_level


@inner_kernel
def _mark_ancestors_known(stack_size: int, parents: Rows, stamp: int, scratch: _Scratch) -> None:
    """Mark everything above the nodes on the stack as known."""
    while stack_size:
        stack_size -= 1
        node = scratch.stack[stack_size]
        for parent in parents.indices[parents.offsets[node] : parents.offsets[node + 1]]:
            if scratch.marks[_Mark.KNOWN, parent] != stamp:
                scratch.marks[_Mark.KNOWN, parent] = stamp
                scratch.stack[stack_size] = parent
                stack_size += 1
