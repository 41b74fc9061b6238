"""The one hash table: open addressing over integer keys, such as the hashes of words and pairs of word ids.

A table is an array of a power of two rows. A row holds a key and its value, and a free row has the key `FREE`.
"""

import numpy as np

from hiergraph.native import inner_kernel, kernel

# The key of a row that holds nothing. It is that row's value too, so a search for an absent key gives -1.
FREE = -1
# The columns of a table.
_KEY = 0
_VALUE = 1
# 2**64 over the golden ratio. Multiplying by it spreads keys evenly over the rows (Fibonacci hashing).
_GOLDEN_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class KeyTable:
    """Maps each of some 64-bit keys to its position among them."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self.table = _build(keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The position of each key, or -1."""
        return _find(self.table, keys)


def commonest(keys: np.ndarray, min_count: int, most: int) -> np.ndarray:
    """The `most` commonest keys out of those that occur at least `min_count` times, commonest first."""
    distinct, counts = np.unique(keys, return_counts=True)
    is_common = counts >= min_count
    order = np.argsort(-counts[is_common], kind="stable")
    return distinct[is_common][order[:most]]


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
    return (np.uint64(key) * _GOLDEN_MULTIPLIER >> np.uint64(32)) & np.uint64(len(table) - 1)


@inner_kernel
def find_slot(table: np.ndarray, key: int) -> np.uint64:
    """The row that holds a key, or else the free row that would."""
    slot = first_slot(table, key)
    while (table[slot, _KEY] != FREE) & (table[slot, _KEY] != key):
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    return slot


@kernel
def _build(keys: np.ndarray) -> np.ndarray:
    """A table in which the value of each key is its position."""
    table = np.full((table_size(len(keys)), 2), FREE, np.int64)
    for position in range(len(keys) - 1, -1, -1):  # backwards, so that the first of equal keys stays
        if keys[position] != FREE:
            slot = find_slot(table, keys[position])
            table[slot, _KEY] = keys[position]
            table[slot, _VALUE] = position
    return table


@kernel
def _find(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The value of each key in a table, or -1."""
    positions = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        positions[at] = table[find_slot(table, keys[at]), _VALUE]
    return positions
