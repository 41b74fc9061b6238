"""Map pairs of adjacent words to integer ids."""

from __future__ import annotations

import numpy as np

from hiergraph.native import kernel
from hiergraph.text.keys import KeyTable, commonest
from hiergraph.text.vocabulary import Tokens


class Bigrams:
    """A vocabulary of pairs of adjacent words. Each key packs two word ids into one integer."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self._table = keys, KeyTable(keys)

    @classmethod
    def fit(cls, tokens: Tokens, min_count: int, most: int) -> Bigrams:
        """Learn the `most` most frequent pairs, out of those that occur at least `min_count` times."""
        return cls(commonest(_pairs(tokens.ids, tokens.offsets)[0], min_count, most))

    def encode(self, tokens: Tokens) -> Tokens:
        """Return the ids of each text's pairs, with -1 for an unknown pair. Pairs with an unknown word are skipped."""
        keys, offsets = _pairs(tokens.ids, tokens.offsets)
        return Tokens(self._table.find(keys), offsets)


@kernel
def _pairs(ids: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys, ends, count = np.empty(len(ids), np.int64), np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        for at in range(offsets[text] + 1, offsets[text + 1]):
            if ids[at - 1] >= 0 and ids[at] >= 0:
                keys[count] = np.int64(ids[at - 1]) << 32 | ids[at]
                count += 1
        ends[text + 1] = count
    return keys[:count], ends
