"""The neural expert's exercises: labels to take as known, drawn afresh each time, and the steps left to judge."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hybrid.routes import Routes
from hiergraph.native import kernel

_TAG_SHARE, _COMPLETE_SHARE = 0.4, 0.3
# Of the completions, those that know only broad labels.
_BROAD_SHARE = 0.1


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
    graphs = [(each.indptr, each.indices) for each in (truth, routes.parents, routes.children)]
    noise = torch.rand(len(limits), 3).numpy(), torch.rand(truth.nnz).numpy()
    tasks, marks, *steps = _draw(*graphs, routes.levels, limits, *noise)
    known_nodes, columns = np.unique(truth.indices[marks], return_inverse=True)
    offsets = np.concatenate([[0], np.cumsum(marks)])[truth.indptr]
    bag = known_bag(sp.csr_matrix((marks[marks], columns, offsets), (len(limits), len(known_nodes))))
    first, second, *rest = (torch.from_numpy(part).to(device) for part in (tasks, known_nodes.astype(np.int64), *steps))
    return Drill(first, second, SparseRows.from_scipy(bag, device), *rest)


@kernel
def _draw(
    truth: tuple,
    parents: tuple,
    children: tuple,
    levels: np.ndarray,
    limits: np.ndarray,
    dice: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size, count = len(levels), len(limits)
    tasks, marks = np.zeros(count, np.int64), np.zeros(len(noise), np.bool_)
    true_in, known_in, inner_in, met_in = np.zeros((4, size), np.int32)
    room = count * (children[0][-1] - children[0][-2]) + (children[0][truth[1] + 1] - children[0][truth[1]]).sum()
    rows, steps, answers, used = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.float32), 0
    for row in range(count):
        stamp, start = row + 1, truth[0][row]
        own = truth[1][start : truth[0][row + 1]]
        for node in own:
            true_in[node] = stamp
            for edge in range(parents[0][node], parents[0][node + 1]):
                inner_in[parents[1][edge]] = stamp
        ends = own[np.argsort(noise[start : start + len(own)])]
        ends, deepest = ends[inner_in[ends] != stamp], min(levels[own].max(), limits[row])
        completes = _TAG_SHARE <= dice[row, 0] < _TAG_SHARE + _COMPLETE_SHARE
        given, from_level = [np.int64(0) for _ in range(0)], 1
        if completes and dice[row, 1] >= _BROAD_SHARE:
            given = [
                np.int64(node) for node in ends[: min(int((0.25 + dice[row, 2] / 2) * (len(ends) + 1)), len(ends) - 1)]
            ]
        elif dice[row, 0] >= _TAG_SHARE and deepest > 1:
            level = 2 + int(dice[row, 2] ** 2 * (deepest - 1))  # users start near the top more often
            given, from_level = [np.int64(node) for node in own if levels[node] < level], 1 if completes else level
        tasks[row] = from_level if len(given) else 0
        while given:
            node = given.pop()
            if known_in[node] != stamp:
                known_in[node] = stamp
                for edge in range(parents[0][node], parents[0][node + 1]):
                    given.append(np.int64(parents[1][edge]))
        for at in range(len(own) + 1):
            node = own[at] if at < len(own) else size - 1
            if at < len(own):
                marks[start + at] = known_in[node] == stamp
            for child in children[1][children[0][node] : children[0][node + 1]]:
                counts = levels[child] >= from_level and (levels[child] <= limits[row] or true_in[child] == stamp)
                if counts and known_in[child] != stamp and met_in[child] != stamp:
                    met_in[child], rows[used], steps[used], answers[used] = stamp, row, child, true_in[child] == stamp
                    used += 1
    nodes, column = np.flatnonzero(met_in), np.cumsum(met_in > 0) - 1
    return tasks, marks, nodes, rows[:used] * len(nodes) + column[steps[:used]], answers[:used]
