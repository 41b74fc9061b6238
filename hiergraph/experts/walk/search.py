"""The best-first search for one text's candidates. To open a node is to score its children."""

import math
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.experts.walk.heap import drop_best, push
from hiergraph.experts.walk.scores import Steps, extend_path, score_step
from hiergraph.experts.walk.scratch import Scratch, State, Track
from hiergraph.native import inner_kernel
from hiergraph.scoring.candidates import MOST_CANDIDATES

# Once a text has `MOST_CANDIDATES`, only labels that are more likely than not are added.
_LOG_HALF = math.log(0.5)


class SearchSpace(NamedTuple):
    """The label tree, and how far the search goes in it.

    Attributes:
        children: The children of each node.
        parents: Its parents.
        levels: Its level. The last node is the root.
        num_labels: The number of first nodes that are labels.
        from_level: Nodes above this level are not entered, unless they are known.
        log_floor: The lowest log-probability that the search goes on from.
        top_k: The fewest labels to find, however unlikely they are.
        with_known: Whether the known labels are candidates too.
    """

    children: Rows
    parents: Rows
    levels: np.ndarray
    num_labels: int
    from_level: int
    log_floor: float
    top_k: int
    with_known: bool


@inner_kernel
def search(space: SearchSpace, steps: Steps, row: int, known: np.ndarray, has_asked: bool, scratch: Scratch) -> int:
    """Write one text's candidates into `scratch.found`, in rising order. Gives their number.

    `has_asked` says whether `scratch.states` marks any node as required or proposed for this text.
    """
    heap = scratch.heap
    # numba would compile each helper once more for a literal 0 or False, which takes seconds.
    heap_size = int(np.int64(0))
    num_found = int(np.int64(0))
    only_asked = bool(np.bool_(False))
    root = len(space.levels) - 1
    for at in range(-1, len(known)):
        node = int(np.int64(root if at < 0 else known[at]))
        _make_certain(node, scratch)
        if space.with_known and node < space.num_labels:
            num_found = _insert_sorted(scratch.found, num_found, node)
        heap_size = _open(space, steps, row, node, scratch, heap_size, only_asked)

    num_known = num_found
    while heap_size:
        node = heap.nodes[0]
        # Scores only fall, so after the first unlikely node the search goes only to those that were asked for.
        only_asked = only_asked or not _is_likely(space, heap.scores[0], num_found - num_known)
        if only_asked and not has_asked:
            break
        heap_size = drop_best(heap, heap_size)
        if only_asked and not _is_asked_for(scratch.states, node, row):
            continue
        extend_path(space.parents, scratch.paths, node, Track.SPARSE, scratch.steps[node, Track.SPARSE])
        extend_path(space.parents, scratch.paths, node, Track.DENSE, scratch.steps[node, Track.DENSE])
        if node < space.num_labels:
            num_found = _insert_sorted(scratch.found, num_found, node)
        heap_size = _open(space, steps, row, node, scratch, heap_size, only_asked)
    return num_found


@inner_kernel
def _open(
    space: SearchSpace, steps: Steps, row: int, node: int, scratch: Scratch, heap_size: int, only_asked: bool
) -> int:
    """Score each child whose last unopened parent is this node, and push it on the heap. Gives the heap's new size."""
    states = scratch.states
    stamp = row + 1
    for edge in range(space.children.offsets[node], space.children.offsets[node + 1]):
        child = np.uint32(space.children.indices[np.uint32(edge)])  # an unsigned index is not tested for its sign
        if states[child, State.EXCLUDED] == stamp or space.levels[child] < space.from_level:
            continue
        if only_asked and not _is_asked_for(states, child, row):
            continue
        if states[child, State.REACHED] != stamp:
            states[child, State.REACHED] = stamp
            states[child, State.UNOPENED_PARENTS] = space.parents.offsets[child + 1] - space.parents.offsets[child]
        states[child, State.UNOPENED_PARENTS] -= 1
        if states[child, State.UNOPENED_PARENTS] == 0:
            extend_path(space.parents, scratch.paths, child, Track.BLENDED, score_step(steps, row, child, scratch))
            heap_size = push(scratch.heap, heap_size, scratch.paths[child, Track.BLENDED], child)
    return heap_size


@inner_kernel
def _make_certain(node: int, scratch: Scratch) -> None:
    """Give a node a probability of 1 on every track. No step leads to it."""
    scratch.paths[node, Track.SPARSE] = 0
    scratch.paths[node, Track.DENSE] = 0
    scratch.paths[node, Track.BLENDED] = 0
    scratch.steps[node, Track.SPARSE] = 0
    scratch.steps[node, Track.DENSE] = 0


@inner_kernel
def _is_likely(space: SearchSpace, log_probability: float, num_better: int) -> bool:
    """Whether a node is worth opening, after the search has found `num_better` labels."""
    least = space.log_floor if num_better < MOST_CANDIDATES else _LOG_HALF
    return log_probability >= least or num_better < space.top_k


@inner_kernel
def _is_asked_for(states: np.ndarray, node: int, row: int) -> bool:
    stamp = row + 1
    return states[node, State.REQUIRED] == stamp or states[node, State.PROPOSED] == stamp


@inner_kernel
def _insert_sorted(values: np.ndarray, count: int, value: int) -> int:
    """Insert a value among the first `count`, which rise. Gives the new count."""
    at = count
    while at and values[at - 1] > value:
        values[at] = values[at - 1]
        at -= 1
    values[at] = value
    return count + 1
