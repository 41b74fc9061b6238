"""The walk on a CPU: best first, so that only the children of likely nodes are scored."""

import math
from typing import NamedTuple

import numpy as np

from hiergraph.models.hybrid.lexical_index import REGION, LexicalIndex, score_region
from hiergraph.models.protocol import LOGIT_LIMIT
from hiergraph.native import inner_kernel

# A candidate's walked logit by both experts, by the lexical and by the neural one; its step by each;
# the strength of its mention and of one under it; the log of its number of parents.
FEATURES = 8
# From a squared-hinge margin to a logit.
MARGIN_SCALE = 3.5
# The neural expert has only ever refused a label with no examples. It may not veto one that the text names.
MENTIONED_FLOOR = -5.0
# A node's stamps hold the number of the last document for which each was so. `_WAITING` counts unopened parents.
_CLOSED, _PROBED, _MET, _WAITING = range(4)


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
    lexical_share: np.float32


class Bounds(NamedTuple):
    """The walk takes the labels with a log-probability of `floor` or more, but `fewest` to `most` of them."""

    from_level: int
    floor: float
    fewest: int
    most: int


class _Scratch(NamedTuple):
    stamps: np.ndarray
    scored_for: np.ndarray
    mentioned: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    margins: np.ndarray
    hits: np.ndarray
    heap_scores: np.ndarray
    heap_nodes: np.ndarray
    found: np.ndarray


def walk(
    ground: Ground, index: LexicalIndex, terms: tuple, mentions: tuple, hidden: np.ndarray, given: tuple, bounds: Bounds
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `Evidence`. `given` has the compressed rows of the known, the rejected and the probed nodes."""
    size, count = len(ground.levels), len(hidden)
    scratch = _Scratch(
        stamps=np.zeros((size, 4), np.int32),
        scored_for=np.zeros(len(index.tables), np.int32),
        mentioned=np.zeros(2 * size, np.float32),
        scores=np.empty((size, 3), np.float32),
        steps=np.empty((size, 2), np.float32),
        margins=np.empty(size, np.float32),
        hits=np.empty((np.diff(terms[0]).max(), 2), np.uint32),
        heap_scores=np.empty(size, np.float32),
        heap_nodes=np.empty(size, np.int32),
        found=np.empty(size, np.int32),
    )
    # Pages that are never written cost nothing.
    room = count * min(bounds.most, ground.labels) + int(given[2][0][-1] - given[2][0][0])
    offsets, columns, features = (
        np.zeros(count + 1, np.int64),
        np.empty(room, np.int32),
        np.empty((room, FEATURES), np.float32),
    )
    _walk(ground, index, terms, mentions, hidden, given, bounds, scratch, offsets, columns, features)
    return offsets, columns[: offsets[-1]], features[: offsets[-1]]


@inner_kernel
def _walk(
    ground: Ground, index: LexicalIndex, terms: tuple, mentions: tuple, hidden: np.ndarray, given: tuple,
    bounds: Bounds, scratch: _Scratch, offsets: np.ndarray, columns: np.ndarray, features: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(hidden)):
        for kind, (starts, nodes) in enumerate(given):
            for at in range(starts[row], starts[row + 1]):
                scratch.stamps[nodes[at], _PROBED if kind == 2 else _CLOSED] = row + 1
        for at in range(mentions[0][row], mentions[0][row + 1]):
            scratch.mentioned[mentions[1][at]] = mentions[2][at]
        own = slice(terms[0][row], terms[0][row + 1])
        text = (terms[1][own], terms[2][own], hidden[row])
        known = given[0][1][given[0][0][row] : given[0][0][row + 1]]
        taken = _search(ground, index, text, known, given[2][0][row + 1] > given[2][0][row], bounds, scratch, row + 1)
        offsets[row + 1] = offsets[row] + taken
        for place in range(taken):
            node, at = scratch.found[place], offsets[row] + place
            columns[at] = node
            for track in range(3):
                features[at, track] = _logit(scratch.scores[node, track])
            for kind in range(2):
                features[at, 3 + kind], features[at, 5 + kind] = (
                    scratch.steps[node, kind],
                    scratch.mentioned[2 * node + kind],
                )
            features[at, 7] = math.log(np.float32(ground.parent_offsets[node + 1] - ground.parent_offsets[node]))
        for at in range(mentions[0][row], mentions[0][row + 1]):
            scratch.mentioned[mentions[1][at]] = 0


@inner_kernel
def _search(
    ground: Ground, index: LexicalIndex, text: tuple, known: np.ndarray, probing: bool, bounds: Bounds,
    scratch: _Scratch, stamp: int,
) -> int:  # fmt: skip
    """Leaves one document's candidates in `found`, in rising order, and gives their number."""
    stamps, scores, steps = scratch.stamps, scratch.scores, scratch.steps
    heaped, opened, taken, ranked = 0, -1, 0, 0
    while True:
        if opened < len(known):  # first the root, then the known nodes
            node = len(ground.levels) - 1 if opened < 0 else known[opened]
            scores[node, 0] = scores[node, 1] = scores[node, 2] = 0
            opened += 1
        else:
            due = (
                heaped > 0
                and ranked < bounds.most
                and (scratch.heap_scores[0] >= bounds.floor or ranked < bounds.fewest)
            )
            if not (due or (probing and heaped > 0)):
                return taken
            node, heaped = scratch.heap_nodes[0], heaped - 1
            _sift_down(scratch.heap_scores, scratch.heap_nodes, heaped)
            if not due and stamps[node, _PROBED] != stamp:
                continue
            for expert in range(2):
                scores[node, 1 + expert] = _stepped(ground, scores, node, 1 + expert, steps[node, expert])
            if node < ground.labels:
                _insert(scratch.found, taken, node)
                taken, ranked = taken + 1, ranked + due
        for edge in range(ground.child_offsets[node], ground.child_offsets[node + 1]):
            child = np.uint32(ground.children[np.uint32(edge)])
            if stamps[child, _CLOSED] == stamp or ground.levels[child] < bounds.from_level:
                continue
            if stamps[child, _MET] != stamp:
                stamps[child, _MET] = stamp
                stamps[child, _WAITING] = ground.parent_offsets[child + 1] - ground.parent_offsets[child]
            stamps[child, _WAITING] -= 1
            if not stamps[child, _WAITING]:
                scores[child, 0] = _stepped(
                    ground, scores, child, 0, _judge(ground, index, text, scratch, child, stamp)
                )
                _sift_up(scratch.heap_scores, scratch.heap_nodes, heaped, scores[child, 0], child)
                heaped += 1


@inner_kernel
def _judge(ground: Ground, index: LexicalIndex, text: tuple, scratch: _Scratch, node: int, stamp: int) -> float:
    """Leaves each expert's logit for the step to the node in `steps`, and gives their blend."""
    terms, values, hidden = text
    place, steps = index.places[node], scratch.steps
    region = place // REGION
    if scratch.scored_for[region] != stamp:
        scratch.scored_for[region] = stamp
        score_region(
            index, region, terms, values, scratch.margins[region * REGION : (region + 1) * REGION], scratch.hits
        )
    lexical, neural = scratch.margins[place] + ground.gains[node, 0], ground.biases[node]
    for kind in range(2):
        lexical += ground.gains[node, 1 + kind] * scratch.mentioned[2 * node + kind]
    for channel in range(len(hidden)):
        neural += hidden[channel] * ground.outputs[node, channel]
    if scratch.mentioned[2 * node] > 0:
        neural = max(neural, np.float32(MENTIONED_FLOOR))
    steps[node, 0], steps[node, 1] = MARGIN_SCALE * lexical, neural
    return neural + ground.lexical_share * (steps[node, 0] - neural)


@inner_kernel
def _stepped(ground: Ground, scores: np.ndarray, node: int, track: int, logit: np.float32) -> np.float32:
    """A step was learned where any parent holds, so it starts from the best parent. It stays under the worst."""
    best, worst = np.float32(-np.inf), np.float32(0)
    for edge in range(ground.parent_offsets[node], ground.parent_offsets[node + 1]):
        best, worst = max(best, scores[ground.parents[edge], track]), min(worst, scores[ground.parents[edge], track])
    return np.minimum(best + np.minimum(logit, np.float32(0)) - np.log(np.float32(1) + np.exp(-abs(logit))), worst)


@inner_kernel
def _logit(log: float) -> float:
    return min(max(log - math.log(-math.expm1(log)), -2 * LOGIT_LIMIT), LOGIT_LIMIT) if log < 0 else LOGIT_LIMIT


@inner_kernel
def _insert(ordered: np.ndarray, at: int, value: int) -> None:
    while at and ordered[at - 1] > value:
        ordered[at] = ordered[at - 1]
        at -= 1
    ordered[at] = value


@inner_kernel
def _sift_up(scores: np.ndarray, nodes: np.ndarray, at: int, score: float, node: int) -> None:
    while at and scores[(at - 1) >> 1] < score:
        scores[at], nodes[at] = scores[(at - 1) >> 1], nodes[(at - 1) >> 1]
        at = (at - 1) >> 1
    scores[at], nodes[at] = score, node


@inner_kernel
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
