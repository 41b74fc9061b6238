"""Sparse linear weights by term, so that one pass over a text's terms scores a whole region of the label tree.

A pass for each group of siblings would read fewer weights, but finding them costs more than adding them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.experts.label_tree import LabelTree
from hiergraph.native import inner_kernel, kernel, prefetch
from hiergraph.text.keys import FREE, find_slot, first_slot, table_size

# Weights are stored as whole multiples of this.
WEIGHT_UNIT = 1 / 1024
_BITS = 11
REGION = 1 << _BITS


class InvertedIndex(NamedTuple):
    """The weights of each term, for each region of `REGION` nodes.

    Attributes:
        positions: Node n is in the region `positions[n] // REGION`. Relatives lie together.
        tables: Region r has the hash table `slots[tables[r] : tables[r + 1]]`.
        slots: A term, and the start of its `entries`. They run to the next slot's start.
        entries: A weight, and in the low bits a node's position in the region.
    """

    positions: np.ndarray
    tables: np.ndarray
    slots: np.ndarray
    entries: np.ndarray

    @classmethod
    def build(cls, tree: LabelTree, weights: WeightedRows) -> InvertedIndex:
        """`weights` has the terms of each node, with their weights in `WEIGHT_UNIT`."""
        order = _family_order(tree.child_rows, tree.primary_parent)
        return cls(np.argsort(order), *_build(order, *weights, int(weights.indices.max(initial=0)) + 1))


@inner_kernel
def score_region(
    index: InvertedIndex, region: int, terms: np.ndarray, values: np.ndarray, products: np.ndarray, found: np.ndarray
) -> None:
    """Write a text's product with each node's weights at the node's position in the region. `found` is scratch.

    Nearly every lookup misses the cache, so each pass asks ahead for what the next one needs.
    """
    slots, entries, count = index.slots, index.entries, 0
    table, base = slots[index.tables[region] : index.tables[region + 1]], np.uint64(index.tables[region])
    for at in range(len(terms)):
        prefetch(table, 2 * np.int64(first_slot(table, terms[at])))
    for at in range(len(products)):
        products[at] = 0
    for at in range(len(terms)):
        slot = base + find_slot(table, terms[at])
        prefetch(entries, slots[slot, 1])
        found[count, 0], found[count, 1] = slot, at
        count += slots[slot, 0] != FREE
    for number in range(count):
        slot, value = found[number, 0], values[found[number, 1]] * np.float32(WEIGHT_UNIT)
        for at in range(np.uint32(slots[slot, 1]), np.uint32(slots[slot + np.uint32(1), 1])):
            entry = entries[at]
            products[np.uint32(entry & (REGION - 1))] += value * np.float32(np.int32(entry >> _BITS))


@kernel
def _family_order(children: Rows, primary_parent: np.ndarray) -> np.ndarray:
    """Order the nodes: siblings side by side, and their descendants before the next group of siblings."""
    order, waiting = np.empty(len(primary_parent) - 1, np.int64), np.full(len(primary_parent), len(primary_parent) - 1)
    placed, count = 0, 1
    while count:
        count -= 1
        node = waiting[count]
        for child in children.indices[children.offsets[node] : children.offsets[node + 1]]:
            if primary_parent[child] == node:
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
        nodes, distinct = order[region * REGION : (region + 1) * REGION], 0
        for node in nodes:
            for term in terms[offsets[node] : offsets[node + 1]]:
                distinct += counts[term] == 0
                counts[term] += 1
        size = table_size(distinct)
        tables[region + 1], table = tables[region] + size, np.full((size, 2), FREE, np.int32)
        for term in range(width):
            if counts[term]:
                table[find_slot(table, term), 0] = term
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
