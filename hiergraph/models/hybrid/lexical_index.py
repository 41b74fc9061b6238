"""The lexical weights, arranged so that one pass over a text's terms scores all of a node's children."""

from typing import NamedTuple

import numpy as np

from hiergraph.models.hybrid.lexical import WEIGHT_UNIT
from hiergraph.models.hybrid.routes import Routes
from hiergraph.native import inner_kernel, kernel, prefetch


class LexicalIndex(NamedTuple):
    """Each node has a hash table, `slots[tables[n]:tables[n + 1]]`, of the terms that its home children weigh.

    A slot holds a term and the start of its `entries`, which run to the next slot's start. An entry
    holds a weight, and in its low byte the child's place among the node's children.
    """

    tables: np.ndarray
    slots: np.ndarray
    entries: np.ndarray


def build_index(routes: Routes, offsets: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> LexicalIndex:
    return LexicalIndex(*_build(routes.children.indptr, routes.children.indices, routes.homes, offsets, terms, weights))


@inner_kernel
def add_margins(
    index: LexicalIndex, node: int, terms: np.ndarray, values: np.ndarray, margins: np.ndarray, hits: np.ndarray
) -> None:
    """Add a text's product with the weights of each of the node's home children to that child's place.

    Nearly every read misses the cache, so each pass asks ahead for what the next one needs. `hits` is scratch.
    """
    slots, base = index.slots, np.uint64(index.tables[node])
    mask, count = np.uint64(index.tables[node + 1] - index.tables[node] - 1), 0
    for at in range(len(terms)):
        prefetch(slots, 2 * np.int64(base + (_hash(terms[at]) & mask)))
    for at in range(len(terms)):
        slot = base + _slot(slots, base, mask, terms[at])
        prefetch(index.entries, slots[slot, 1])
        hits[count, 0], hits[count, 1] = slot, at
        count += slots[slot, 0] >= 0
    for hit in range(count):
        slot, value = hits[hit, 0], values[hits[hit, 1]] * np.float32(WEIGHT_UNIT)
        for entry in range(np.uint32(slots[slot, 1]), np.uint32(slots[slot + np.uint32(1), 1])):
            margins[np.uint8(index.entries[entry])] += value * np.float32(index.entries[entry] >> 8)


@inner_kernel
def _hash(term: int) -> np.uint64:
    return np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)


@inner_kernel
def _slot(slots: np.ndarray, base: np.uint64, mask: np.uint64, term: int) -> np.uint64:
    slot = _hash(term) & mask
    while (slots[base + slot, 0] >= 0) & (slots[base + slot, 0] != term):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _build(
    starts: np.ndarray,
    children: np.ndarray,
    homes: np.ndarray,
    offsets: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tables, seen_by = np.zeros(len(starts), np.int64), np.full(terms.max() + 1 if len(terms) else 0, -1, np.int32)
    for node in range(len(starts) - 1):
        distinct, size = 0, 1
        for child in children[starts[node] : starts[node + 1]]:
            if homes[child] == node:
                for term in terms[offsets[child] : offsets[child + 1]]:
                    distinct += seen_by[term] != node
                    seen_by[term] = node
        while size < 2 * distinct:
            size *= 2
        tables[node + 1] = tables[node] + size
    slots, entries = np.zeros((tables[-1] + 1, 2), np.int32), np.empty(len(terms), np.int32)
    slots[:, 0] = -1
    for filling in (False, True):  # count each slot's entries, then fill them in from its end
        for node in range(len(starts) - 1):
            base, mask = np.uint64(tables[node]), np.uint64(tables[node + 1] - tables[node] - 1)
            for place, child in enumerate(children[starts[node] : starts[node + 1]]):
                for at in range(offsets[child], offsets[child + (homes[child] == node)]):
                    slot = base + _slot(slots, base, mask, terms[at])
                    slots[slot, 0] = terms[at]
                    slots[slot, 1] += -1 if filling else 1
                    if filling:
                        entries[slots[slot, 1]] = np.int32(weights[at]) << 8 | place
        if not filling:
            for at in range(1, len(slots)):
                slots[at, 1] += slots[at - 1, 1]
    return tables, slots, entries
