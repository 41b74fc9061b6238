"""The neural expert's exercises: labels to take as known, drawn afresh each time, and the steps left to judge."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hybrid.routes import Routes
from hiergraph.native import inner_kernel

_TAG_SHARE, _COMPLETE_SHARE = 0.4, 0.3
# Of the completions, those that know only broad labels.
_BROAD_SHARE = 0.1
# The rows of the scratch array. The first four hold the last document for which a node was so.
_TRUE, _KNOWN, _INNER, _MET, _QUEUE = range(5)


class Drill(NamedTuple):
    """`known` is a bag over `known_nodes`. `places` are the judged cells of a flat documents-by-`nodes` array."""

    tasks: Tensor
    known_nodes: Tensor
    known: SparseRows
    nodes: Tensor
    places: Tensor
    truth: Tensor


def known_bag(known: sp.csr_matrix) -> sp.csr_matrix:
    """Each row at unit length."""
    counts = np.diff(known.indptr)
    weights = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    return sp.csr_matrix((weights, known.indices, known.indptr), known.shape)


def draw_drill(truth: sp.csr_matrix, limits: np.ndarray, routes: Routes, device: torch.device) -> Drill:
    count, rows = len(limits), np.repeat(np.arange(len(limits)), np.diff(truth.indptr))
    shuffled = truth.indices[np.argsort(rows + torch.rand(truth.nnz, dtype=torch.double).numpy())]
    fan_out = np.diff(routes.children.indptr)
    tasks, marks = np.zeros(count, np.int64), np.zeros(truth.nnz, bool)
    stamps, steps = (
        np.zeros((5, len(routes)), np.int32),
        np.empty((3, count * fan_out[-1] + fan_out[shuffled].sum()), np.int64),
    )
    graphs = [(truth.indptr, shuffled), *((each.indptr, each.indices) for each in (routes.parents, routes.children))]
    used = _draw(*graphs, routes.levels, limits, torch.rand(count, 3).numpy(), stamps, tasks, marks, steps)
    (step_rows, step_nodes, answers), judged = steps[:, :used], stamps[_MET] > 0
    places = step_rows * judged.sum() + (np.cumsum(judged) - 1)[step_nodes]
    known_nodes, columns = np.unique(shuffled[marks].astype(np.int64), return_inverse=True)
    bag = known_bag(sp.csr_matrix((marks[marks], (rows[marks], columns)), (count, len(known_nodes))))
    parts = (tasks, known_nodes, np.flatnonzero(judged), places, answers.astype(np.float32))
    first, second, *rest = (torch.from_numpy(part).to(device) for part in parts)
    return Drill(first, second, SparseRows.from_scipy(bag, device), *rest)


@inner_kernel
def _draw(
    truth: tuple, parents: tuple, children: tuple, levels: np.ndarray, limits: np.ndarray, dice: np.ndarray,
    stamps: np.ndarray, tasks: np.ndarray, marks: np.ndarray, steps: np.ndarray,
) -> int:  # fmt: skip
    """Fills in `tasks`, the `marks` of known nodes, and each step's row, node and answer. Gives the steps' number."""
    used = 0
    for row in range(len(limits)):
        stamp, start = row + 1, truth[0][row]
        own = truth[1][start : truth[0][row + 1]]
        tasks[row] = _draw_known(own, parents, levels, limits[row], dice[row], stamps, stamp)
        for at in range(len(own) + 1):
            node = own[at] if at < len(own) else len(levels) - 1
            if at < len(own):
                marks[start + at] = stamps[_KNOWN, node] == stamp
            for child in children[1][children[0][node] : children[0][node + 1]]:
                true = stamps[_TRUE, child] == stamp
                counts = levels[child] >= tasks[row] and (levels[child] <= limits[row] or true)
                if counts and stamps[_KNOWN, child] != stamp and stamps[_MET, child] != stamp:
                    stamps[_MET, child], steps[0, used], steps[1, used], steps[2, used] = stamp, row, child, true
                    used += 1
    return used


@inner_kernel
def _draw_known(
    own: np.ndarray, parents: tuple, levels: np.ndarray, limit: int, dice: np.ndarray, stamps: np.ndarray, stamp: int
) -> int:
    """Stamps one document's true nodes, which come shuffled, and its known ones. Gives its task."""
    deepest = ends = 0
    for node in own:
        stamps[_TRUE, node], deepest = stamp, min(max(deepest, levels[node]), limit)
        for edge in range(parents[0][node], parents[0][node + 1]):
            stamps[_INNER, parents[1][edge]] = stamp
    for node in own:
        ends += stamps[_INNER, node] != stamp
    if dice[0] < _TAG_SHARE:
        return 0
    completes = dice[0] < _TAG_SHARE + _COMPLETE_SHARE
    by_ends = completes and dice[1] >= _BROAD_SHARE
    wanted = min(int((0.25 + dice[2] / 2) * (ends + 1)), ends - 1) if by_ends else 0
    level = 2 + int(dice[2] ** 2 * (deepest - 1)) if deepest > 1 and not by_ends else 1  # users mostly start high up
    queue, count = stamps[_QUEUE], 0
    for node in own:
        if levels[node] < level or (count < wanted and stamps[_INNER, node] != stamp):
            stamps[_KNOWN, node], queue[count] = stamp, node
            count += 1
    task = 0 if not count else 1 if completes else level
    while count:
        count -= 1
        for parent in parents[1][parents[0][queue[count]] : parents[0][queue[count] + 1]]:
            if stamps[_KNOWN, parent] != stamp:
                stamps[_KNOWN, parent], queue[count] = stamp, parent
                count += 1
    return task
