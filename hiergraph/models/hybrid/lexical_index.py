"""The lexical weights, arranged so that one pass over a text's terms scores a whole region of the taxonomy.

A pass for each family would read fewer weights, but finding them costs more than adding them.
"""

from typing import NamedTuple

import numpy as np

from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.hybrid.svm import WEIGHT_UNIT
from hiergraph.native import inner_kernel, kernel, prefetch

_BITS = 11
REGION = 1 << _BITS


class LexicalIndex(NamedTuple):
    """Nodes lie in regions by their `places`. Region r has a hash table of terms, `slots[tables[r]:tables[r + 1]]`.

    A slot holds a term and the start of its `entries`, which run to the next slot's start. An entry
    holds a weight, and in its low bits a node's place in the region.
    """

    places: np.ndarray
    tables: np.ndarray
    slots: np.ndarray
    entries: np.ndarray


def build_index(routes: Routes, offsets: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> LexicalIndex:
    order = _family_order(routes.children.indptr, routes.children.indices, routes.homes)
    return LexicalIndex(np.argsort(order), *_build(order, offsets, terms, weights, int(terms.max(initial=0)) + 1))


@inner_kernel
def score_region(
    index: LexicalIndex, region: int, terms: np.ndarray, values: np.ndarray, margins: np.ndarray, hits: np.ndarray
) -> None:
    """Write a text's product with each node's weights at the node's place in the region. `hits` is scratch.

    Nearly every lookup misses the cache, so each pass asks ahead for what the next one needs.
    """
    slots, entries, base = index.slots, index.entries, np.uint64(index.tables[region])
    mask, count = np.uint64(index.tables[region + 1] - index.tables[region] - 1), 0
    for at in range(len(terms)):
        prefetch(slots, 2 * np.int64(base + (_hash(terms[at]) & mask)))
    for at in range(len(margins)):
        margins[at] = 0
    for at in range(len(terms)):
        slot = base + _slot(slots, base, mask, terms[at])
        prefetch(entries, slots[slot, 1])
        hits[count, 0], hits[count, 1] = slot, at
        count += slots[slot, 0] >= 0
    for hit in range(count):
        slot, value = hits[hit, 0], values[hits[hit, 1]] * np.float32(WEIGHT_UNIT)
        for at in range(np.uint32(slots[slot, 1]), np.uint32(slots[slot + np.uint32(1), 1])):
            entry = entries[at]
            margins[np.uint32(entry & (REGION - 1))] += value * np.float32(np.int32(entry >> _BITS))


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
def _family_order(starts: np.ndarray, children: np.ndarray, homes: np.ndarray) -> np.ndarray:
    """Siblings side by side, and each family's descendants before the next family's."""
    order, waiting = np.empty(len(homes) - 1, np.int64), np.full(len(homes), len(homes) - 1)
    placed, count = 0, 1
    while count:
        count -= 1
        node = waiting[count]
        for child in children[starts[node] : starts[node + 1]]:
            if homes[child] == node:
                order[placed] = waiting[count] = child
                placed, count = placed + 1, count + 1
    return order


@kernel
def _build(
    order: np.ndarray, offsets: np.ndarray, terms: np.ndarray, weights: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    regions = (len(order) + REGION - 1) // REGION
    tables, counts = np.zeros(regions + 1, np.int64), np.zeros(width, np.int32)
    parts, entries, used = [], np.empty(len(terms), np.int32), 0
    for region in range(regions):
        nodes, distinct, size = order[region * REGION : (region + 1) * REGION], 0, 1
        for node in nodes:
            for term in terms[offsets[node] : offsets[node + 1]]:
                distinct += counts[term] == 0
                counts[term] += 1
        while size < 2 * distinct:
            size *= 2
        tables[region + 1], table = tables[region] + size, np.full((size, 2), -1, np.int32)
        for term in range(width):
            if counts[term]:
                table[_slot(table, np.uint64(0), np.uint64(size - 1), term), 0] = term
        for slot in range(size):  # from here on `counts` holds where each term's next entry goes
            term, table[slot, 1] = int(table[slot, 0]), used
            if term >= 0:
                counts[term], used = used, used + counts[term]
        for place, node in enumerate(nodes):
            for at in range(offsets[node], offsets[node + 1]):
                entries[counts[terms[at]]] = np.int32(weights[at]) << _BITS | place
                counts[terms[at]] += 1
        counts[:] = 0
        parts.append(table)
    slots = np.full((tables[-1] + 1, 2), used, np.int32)
    for region, table in enumerate(parts):
        for slot in range(len(table)):
            slots[tables[region] + slot, 0], slots[tables[region] + slot, 1] = table[slot, 0], table[slot, 1]
    return tables, slots, entries
