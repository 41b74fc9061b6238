"""Map pairs of adjacent words to integer ids."""

from __future__ import annotations

import numpy as np

from hiergraph.native import kernel
from hiergraph.text.keys import KeyTable, commonest
from hiergraph.text.vocabulary import Tokens


class Bigrams:
    """A vocabulary of pairs of adjacent words. Each key packs two word ids into one integer."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self._table = KeyTable(keys)

    @classmethod
    def fit(cls, tokens: Tokens, min_count: int, most: int) -> Bigrams:
        """Learn the `most` most frequent pairs, out of those that occur at least `min_count` times."""
        keys, _ = _pair_keys(tokens.ids, tokens.offsets)
        return cls(commonest(keys, min_count, most))

    def encode(self, tokens: Tokens) -> Tokens:
        """Return the ids of each text's pairs, with -1 for an unknown pair. Pairs with an unknown word are skipped."""
        keys, offsets = _pair_keys(tokens.ids, tokens.offsets)
        return Tokens(self._table.find(keys), offsets)


@kernel
def _pair_keys(ids: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The key of each pair of adjacent known words, and the offsets of each text's keys."""
    keys = np.empty(len(ids), np.int64)
    key_offsets = np.zeros(len(offsets), np.int64)
    count = 0
    for text in range(len(offsets) - 1):
        for at in range(offsets[text] + 1, offsets[text + 1]):
            if ids[at - 1] >= 0 and ids[at] >= 0:
                keys[count] = np.int64(ids[at - 1]) << 32 | ids[at]
                count += 1
        key_offsets[text + 1] = count
    return keys[:count], key_offsets
