"""Sparse linear weights by term, so that one pass over a text's terms scores a whole region of the label tree.

A pass for each group of siblings would read fewer weights, but finding them costs more than adding them.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.experts.label_tree import LabelTree
from hiergraph.native import inner_kernel, kernel, prefetch
from hiergraph.text.keys import FREE, find_slot, first_slot, table_size

# Weights are stored as whole multiples of this.
WEIGHT_UNIT = 1 / 1024
# No weight is larger in size, so that it fits an int16 in that unit.
LARGEST_WEIGHT = 31.0
# The low bits of an entry that hold a node's position in its region.
_POSITION_BITS = 11
# The number of nodes in a region.
REGION = 1 << _POSITION_BITS


class _Slot(IntEnum):
    """The columns of `InvertedIndex.slots`."""

    TERM = 0
    START = 1


class _Hit(IntEnum):
    """The columns of the working memory of `score_region`, which has a row for each term that the region knows."""

    SLOT = 0
    PLACE = 1  # among the text's terms


_SLOT_WIDTH = len(_Slot)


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
        tables, slots, entries = _build(order, weights, num_terms=int(weights.indices.max(initial=0)) + 1)
        return cls(np.argsort(order), tables, slots, entries)

    @classmethod
    def empty(cls, num_nodes: int) -> InvertedIndex:
        """An index with no weights, for texts with no terms. All nodes share one position, whose product is 0."""
        return cls(
            positions=np.zeros(num_nodes, np.int64),
            tables=np.arange(2),
            slots=np.full((2, _SLOT_WIDTH), FREE, np.int32),
            entries=np.zeros(0, np.int32),
        )


@inner_kernel
def score_region(
    index: InvertedIndex, region: int, terms: np.ndarray, values: np.ndarray, products: np.ndarray, hits: np.ndarray
) -> None:
    """Write a text's product with each node's weights into `products`, at the node's position in the region.

    `hits` is working memory, `[terms, 2]`. Nearly every lookup misses the cache, so each pass prefetches what the next
    one needs. Indices are unsigned, so that none is tested for its sign.
    """
    slots = index.slots
    entries = index.entries
    table = slots[index.tables[region] : index.tables[region + 1]]
    table_start = np.uint64(index.tables[region])
    for at in range(len(terms)):
        prefetch(table, _SLOT_WIDTH * np.int64(first_slot(table, terms[at])))
    for at in range(len(products)):
        products[at] = 0

    num_hits = 0
    for at in range(len(terms)):
        slot = table_start + find_slot(table, terms[at])
        prefetch(entries, slots[slot, _Slot.START])
        hits[num_hits, _Hit.SLOT] = slot
        hits[num_hits, _Hit.PLACE] = at
        num_hits += slots[slot, _Slot.TERM] != FREE  # the next term overwrites a miss, which spares a branch

    for hit in range(num_hits):
        slot = hits[hit, _Hit.SLOT]
        value = values[hits[hit, _Hit.PLACE]] * np.float32(WEIGHT_UNIT)
        for at in range(np.uint32(slots[slot, _Slot.START]), np.uint32(slots[slot + np.uint32(1), _Slot.START])):
            entry = entries[at]
            products[np.uint32(entry & (REGION - 1))] += value * np.float32(np.int32(entry >> _POSITION_BITS))


@kernel
def _family_order(children: Rows, primary_parent: np.ndarray) -> np.ndarray:
    """Order the nodes: siblings side by side, and their descendants before the next group of siblings."""
    root = len(primary_parent) - 1
    order = np.empty(root, np.int64)
    num_placed = 0
    stack = np.full(root + 1, root)
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        for child in children.indices[children.offsets[node] : children.offsets[node + 1]]:
            if primary_parent[child] == node:
                order[num_placed] = child
                num_placed += 1
                stack[stack_size] = child
                stack_size += 1
    return order


@kernel
def _build(order: np.ndarray, weights: WeightedRows, num_terms: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `tables`, `slots` and `entries` of an index whose positions hold the nodes in this order."""
    offsets, terms, values = weights
    num_regions = (len(order) + REGION - 1) // REGION
    tables = np.zeros(num_regions + 1, np.int64)
    region_tables = []
    entries = np.empty(len(terms), np.int32)
    num_entries = 0
    counts = np.zeros(num_terms, np.int32)  # of each term's weights in the current region
    next_entry = np.zeros(num_terms, np.int32)
    for region in range(num_regions):
        nodes = order[region * REGION : (region + 1) * REGION]
        num_distinct = 0
        for node in nodes:
            for term in terms[offsets[node] : offsets[node + 1]]:
                num_distinct += counts[term] == 0
                counts[term] += 1

        table = np.full((table_size(num_distinct), _SLOT_WIDTH), FREE, np.int32)
        for term in range(num_terms):
            if counts[term]:
                table[find_slot(table, term), _Slot.TERM] = term
        for slot in range(len(table)):
            table[slot, _Slot.START] = num_entries
            term = int(table[slot, _Slot.TERM])
            if term != FREE:
                next_entry[term] = num_entries
                num_entries += counts[term]
                counts[term] = 0
        region_tables.append(table)
        tables[region + 1] = tables[region] + len(table)

        for position, node in enumerate(nodes):
            for at in range(offsets[node], offsets[node + 1]):
                entries[next_entry[terms[at]]] = np.int32(values[at]) << _POSITION_BITS | position
                next_entry[terms[at]] += 1

    slots = np.full((tables[-1] + 1, _SLOT_WIDTH), num_entries, np.int32)  # one more, at which the last entries end
    for region, table in enumerate(region_tables):
        for slot in range(len(table)):
            slots[tables[region] + slot, _Slot.TERM] = table[slot, _Slot.TERM]
            slots[tables[region] + slot, _Slot.START] = table[slot, _Slot.START]
    return tables, slots, entries
