"""A fixed hash table over 64-bit keys: the hashes of words, and pairs of word ids."""

import numpy as np

from hiergraph.native import kernel


class KeyTable:
    """Maps each key to its place in `keys`."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self._slots = _fill(keys, max(4, (3 * len(keys)).bit_length()))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The place of each key, or -1."""
        return _find(keys, self.keys, self._slots)


def commonest(keys: np.ndarray, min_count: int, most: int) -> np.ndarray:
    """The keys that occur often enough, commonest first."""
    distinct, counts = np.unique(keys, return_counts=True)
    distinct, counts = distinct[counts >= min_count], counts[counts >= min_count]
    return distinct[np.argsort(-counts, kind="stable")[:most]]


@kernel
def _home(key: int, size: int) -> np.int64:
    return np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(36)) & (size - 1)


@kernel
def _fill(keys: np.ndarray, bits: int) -> np.ndarray:
    slots = np.full(1 << bits, -1, np.int32)
    for place in range(len(keys)):
        slot = _home(keys[place], len(slots))
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = place
    return slots


@kernel
def _find(wanted: np.ndarray, keys: np.ndarray, slots: np.ndarray) -> np.ndarray:
    places = np.empty(len(wanted), np.int32)
    for at in range(len(wanted)):
        slot = _home(wanted[at], len(slots))
        while slots[slot] >= 0 and keys[slots[slot]] != wanted[at]:
            slot = (slot + 1) & (len(slots) - 1)
        places[at] = slots[slot]
    return places
