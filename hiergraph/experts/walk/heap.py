"""A binary max-heap in arrays of a fixed size. numba's `heapq` needs a list, which an inner kernel cannot allocate."""

from typing import NamedTuple

import numpy as np

from hiergraph.native import inner_kernel


class Heap(NamedTuple):
    """Nodes with their scores. The best is at place 0. The caller keeps count of the entries."""

    scores: np.ndarray
    nodes: np.ndarray


@inner_kernel
def push(heap: Heap, size: int, score: float, node: int) -> int:
    """Add a node to a heap of `size` entries. Gives the new size."""
    at = size
    while at:
        parent = (at - 1) >> 1
        if not heap.scores[parent] < score:
            break
        _move(heap, parent, at)
        at = parent
    heap.scores[at] = score
    heap.nodes[at] = node
    return size + 1


@inner_kernel
def drop_best(heap: Heap, size: int) -> int:
    """Remove the best node from a heap of `size` entries. Gives the new size."""
    last = size - 1
    at = 0
    while 2 * at + 1 < last:
        child = 2 * at + 1
        if child + 1 < last and heap.scores[child + 1] > heap.scores[child]:
            child += 1
        if heap.scores[child] <= heap.scores[last]:
            break
        _move(heap, child, at)
        at = child
    _move(heap, last, at)
    return last


@inner_kernel
def _move(heap: Heap, source: int, target: int) -> None:
    heap.scores[target] = heap.scores[source]
    heap.nodes[target] = heap.nodes[source]
