"""The one hash table: open addressing over integer keys, such as the hashes of words and pairs of word ids.

A table is an array of a power of two rows. A row holds a key and its value, and a free row has the key `FREE`.
"""

import numpy as np

from hiergraph.native import inner_kernel, kernel

FREE = -1


class KeyTable:
    """Maps each of some 64-bit keys to its position among them."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.table = keys, _build(keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The position of each key, or -1."""
        return _find(self.table, keys)


def commonest(keys: np.ndarray, min_count: int, most: int) -> np.ndarray:
    """The keys that occur often enough, commonest first."""
    distinct, counts = np.unique(keys, return_counts=True)
    distinct, counts = distinct[counts >= min_count], counts[counts >= min_count]
    return distinct[np.argsort(-counts, kind="stable")[:most]]


@inner_kernel
def table_size(count: int) -> int:
    """The number of rows for a table of `count` keys, which leaves at least half of them free."""
    size = 1
    while size < 2 * count:
        size *= 2
    return size


@inner_kernel
def first_slot(table: np.ndarray, key: int) -> np.uint64:
    """The row at which the search for a key starts."""
    return (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & np.uint64(len(table) - 1)


@inner_kernel
def find_slot(table: np.ndarray, key: int) -> np.uint64:
    """The row that holds a key, or else the free row that would."""
    slot = first_slot(table, key)
    while (table[slot, 0] != FREE) & (table[slot, 0] != key):
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    return slot


@kernel
def _build(keys: np.ndarray) -> np.ndarray:
    table = np.full((table_size(len(keys)), 2), FREE, np.int64)
    for position in range(len(keys) - 1, -1, -1):  # backwards, so that the first of equal keys stays
        if keys[position] != FREE:
            slot = find_slot(table, keys[position])
            table[slot, 0], table[slot, 1] = keys[position], position
    return table


@kernel
def _find(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    positions = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        positions[at] = table[find_slot(table, keys[at]), 1]
    return positions
