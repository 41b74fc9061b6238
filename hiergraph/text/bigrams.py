"""Pairs of neighboring words, as pairs of integers."""

from __future__ import annotations

import numpy as np

from hiergraph.native import kernel
from hiergraph.text.keys import KeyTable, commonest
from hiergraph.text.vocabulary import Tokens


class Bigrams:
    """The pairs that a model knows. Each key holds two word ids."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self._table = keys, KeyTable(keys)

    @classmethod
    def fit(cls, tokens: Tokens, min_count: int, most: int) -> Bigrams:
        return cls(commonest(_pairs(tokens.ids, tokens.offsets)[0], min_count, most))

    def encode(self, tokens: Tokens) -> Tokens:
        """The ids of each text's pairs; -1 for an unknown one."""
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
