"""The walk on a CPU: best first, so that only the children of likely nodes are scored."""

import math
from typing import NamedTuple

import numpy as np

from hiergraph.models.hybrid.lexical_index import LexicalIndex, add_margins
from hiergraph.models.protocol import LOGIT_LIMIT
from hiergraph.native import kernel

# A candidate's walked logit by both experts, by the lexical and by the neural one; its step by each;
# the strength of its mention and of one under it; the log of its number of parents.
FEATURES = 8
# From a squared-hinge margin to a logit.
MARGIN_SCALE = 3.5


class Ground(NamedTuple):
    """The routes and both experts' weights for each node."""

    child_offsets: np.ndarray
    children: np.ndarray
    parent_offsets: np.ndarray
    parents: np.ndarray
    levels: np.ndarray
    labels: int
    gains: np.ndarray
    outputs: np.ndarray
    biases: np.ndarray
    lexical_share: float


@kernel
def walk(
    ground: Ground, index: LexicalIndex, terms: tuple, mentions: tuple, hidden: np.ndarray, known: tuple,
    rejected: tuple, from_level: int, floor: float, fewest: int, most: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The parts of `Evidence`: the labels with a log-probability of `floor` or more, within `fewest` and `most`."""
    size, count = len(ground.levels), len(hidden)
    offsets, columns = np.zeros(count + 1, np.int64), np.empty(32 * count + most, np.int32)
    features = np.empty((len(columns), FEATURES), np.float32)
    # Scratch that holds for one document; `closed`, `met_in` and `scored_in` say for which.
    closed, met_in, scored_in = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(size, np.int32)
    waiting, mentioned = np.empty(size, np.int32), np.zeros(2 * size, np.float32)
    scores, steps, margins = np.empty((size, 3), np.float32), np.empty((size, 2), np.float32), np.empty(256, np.float32)
    heap_scores, heap_nodes = np.empty(size, np.float32), np.empty(size, np.int32)
    share = np.float32(ground.lexical_share)
    for row in range(count):
        stamp, own = row + 1, slice(terms[0][row], terms[0][row + 1])
        given, named = known[1][known[0][row] : known[0][row + 1]], slice(mentions[0][row], mentions[0][row + 1])
        for node in given:
            closed[node] = stamp
        for node in rejected[1][rejected[0][row] : rejected[0][row + 1]]:
            closed[node] = stamp
        for at in range(named.start, named.stop):
            mentioned[mentions[1][at]] = mentions[2][at]
        if offsets[row] + most > len(columns):
            columns, features = np.concatenate((columns, columns)), np.concatenate((features, features))
        found, heaped, opened = columns[offsets[row] :], 0, -1
        taken = 0
        while True:
            if opened < len(given):
                node = size - 1 if opened < 0 else given[opened]
                scores[node, 0] = scores[node, 1] = scores[node, 2] = 0
                opened += 1
            elif heaped and taken < most and (heap_scores[0] >= floor or taken < fewest):
                node, heaped = heap_nodes[0], heaped - 1
                _sift_down(heap_scores, heap_nodes, heaped)
                for expert in range(2):
                    scores[node, 1 + expert] = _stepped(ground, scores, node, 1 + expert, steps[node, expert])
                if node < ground.labels:
                    found[taken] = node
                    taken += 1
            else:
                break
            for child in ground.children[ground.child_offsets[node] : ground.child_offsets[node + 1]]:
                if closed[child] == stamp or ground.levels[child] < from_level:
                    continue
                if met_in[child] != stamp:
                    met_in[child], waiting[child] = (
                        stamp,
                        ground.parent_offsets[child + 1] - ground.parent_offsets[child],
                    )
                waiting[child] -= 1
                if waiting[child]:
                    continue
                home = ground.parents[ground.parent_offsets[child + 1] - 1]
                if scored_in[home] != stamp:
                    family = ground.children[ground.child_offsets[home] : ground.child_offsets[home + 1]]
                    scored_in[home], margins[: len(family)] = stamp, 0
                    add_margins(index, home, terms[1][own], terms[2][own], margins)
                    for place, member in enumerate(family):
                        if ground.parents[ground.parent_offsets[member + 1] - 1] == home:
                            steps[member, 0] = margins[place]
                lexical = steps[child, 0] + ground.gains[child, 0]
                lexical += (
                    ground.gains[child, 1] * mentioned[2 * child] + ground.gains[child, 2] * mentioned[2 * child + 1]
                )
                neural = ground.biases[child]
                for channel in range(hidden.shape[1]):
                    neural += hidden[row, channel] * ground.outputs[np.uint32(child), channel]
                steps[child, 0], steps[child, 1] = MARGIN_SCALE * lexical, neural
                scores[child, 0] = _stepped(ground, scores, child, 0, share * steps[child, 0] + (1 - share) * neural)
                _sift_up(heap_scores, heap_nodes, heaped, scores[child, 0], child)
                heaped += 1
        _insertion_sort(found[:taken])
        offsets[row + 1] = offsets[row] + taken
        for at in range(offsets[row], offsets[row + 1]):
            node = columns[at]
            for track in range(3):
                features[at, track] = _logit(scores[node, track])
            features[at, 3], features[at, 4] = steps[node, 0], steps[node, 1]
            features[at, 5], features[at, 6] = mentioned[2 * node], mentioned[2 * node + 1]
            features[at, 7] = math.log(np.float32(ground.parent_offsets[node + 1] - ground.parent_offsets[node]))
        for at in range(named.start, named.stop):
            mentioned[mentions[1][at]] = 0
    return offsets, columns[: offsets[-1]], features[: offsets[-1]]


@kernel
def _stepped(ground: Ground, scores: np.ndarray, node: int, track: int, logit: float) -> float:
    """A step was learned where any parent holds, so it starts from the best parent. It stays under the worst."""
    best, worst = np.float32(-np.inf), np.float32(0)
    for edge in range(ground.parent_offsets[node], ground.parent_offsets[node + 1]):
        best, worst = max(best, scores[ground.parents[edge], track]), min(worst, scores[ground.parents[edge], track])
    return min(best + min(logit, 0) - math.log1p(math.exp(-abs(np.float32(logit)))), worst)


@kernel
def _logit(log: float) -> float:
    return min(max(log - math.log(-math.expm1(log)), -2 * LOGIT_LIMIT), LOGIT_LIMIT) if log < 0 else LOGIT_LIMIT


@kernel
def _insertion_sort(values: np.ndarray) -> None:
    """The labels of one document are few and nearly in order."""
    for end in range(1, len(values)):
        value, at = values[end], end
        while at and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value


@kernel
def _sift_up(scores: np.ndarray, nodes: np.ndarray, at: int, score: float, node: int) -> None:
    while at and scores[(at - 1) // 2] < score:
        scores[at], nodes[at] = scores[(at - 1) // 2], nodes[(at - 1) // 2]
        at = (at - 1) // 2
    scores[at], nodes[at] = score, node


@kernel
def _sift_down(scores: np.ndarray, nodes: np.ndarray, last: int) -> None:
    """Fill the heap's top with its last entry."""
    at = 0
    while 2 * at + 1 < last:
        child = 2 * at + 1
        if child + 1 < last and scores[child + 1] > scores[child]:
            child += 1
        if scores[child] <= scores[last]:
            break
        scores[at], nodes[at], at = scores[child], nodes[child], child
    scores[at], nodes[at] = scores[last], nodes[last]
