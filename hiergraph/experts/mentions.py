"""Which labels a text mentions by name, and which have a mentioned label below them."""

from __future__ import annotations

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, WeightedRows, row_arrays
from hiergraph.native import kernel
from hiergraph.text import Tokens, Vocabulary
from hiergraph.text.names import FULL_RARITY, NameMatcher, TokenizedNames, stem, stems_in_texts, stems_of_words

# Commoner words, such as "and", need not match.
_LEAST_RARITY = 0.7


class Mentions:
    """Finds the labels that a text mentions: it has every stem of one of their names, in any order.

    Args:
        word_stems: The stem of each word, from `stems_of_words`.
        names: The stems of each name, rarest first.
        owners: The label of each name.
        strengths: For each name, from 0 to 1 by how rare its stems are.
    """

    def __init__(self, word_stems: np.ndarray, names: Rows, owners: np.ndarray, strengths: np.ndarray) -> None:
        self.word_stems, self.names, self.owners, self.strengths = word_stems, names, owners, strengths
        self.matcher = NameMatcher(WeightedRows(*names, np.ones(len(names.indices))), len(word_stems), min_share=1)

    @classmethod
    def fit(cls, names: TokenizedNames, vocabulary: Vocabulary, idf: np.ndarray) -> Mentions:
        """The vocabulary must hold the names' words."""
        stem_ids = names.number_stems()
        word_stems, rarity = stems_of_words(vocabulary.words, stem_ids), np.full(len(stem_ids) + 1, np.inf)
        np.minimum.at(rarity, word_stems[:-1], idf[: len(vocabulary)] - 1)
        rarities, distinct = rarity.tolist(), set()
        for owner, words in zip(*names, strict=True):
            if stems := {id for word in words if rarities[id := stem_ids[stem(word)]] > _LEAST_RARITY}:
                distinct.add((tuple(sorted(stems, key=lambda id: (-rarities[id], id))), owner))
        rows = sorted(distinct)
        return cls(
            word_stems,
            Rows.from_lists([stems for stems, _ in rows]),
            np.array([owner for _, owner in rows], np.int32),
            np.array([min(sum(rarities[id] for id in stems) / FULL_RARITY, 1) for stems, _ in rows], np.float32),
        )

    @classmethod
    def from_arrays(cls, arrays: CheckedArrays, num_words: int, num_labels: int) -> Mentions:
        word_stems = arrays.within("word_stems", np.int32, -1, num_words - 1, num_words + 1)
        owners = arrays.within("owners", np.int32, 0, num_labels - 1, None)
        strengths = arrays.within("strengths", np.float32, 0, 1, len(owners))
        return cls(word_stems, arrays.rows("names", len(owners), num_words), owners, strengths)

    def extended(self, vocabulary: Vocabulary) -> Mentions:
        """The same for a vocabulary that has gained words."""
        known = self.word_stems[:-1]
        has_readable_stem = (known >= 0) & ~vocabulary.is_hidden[: len(known)]
        stem_ids = {stem(vocabulary.words[id]): int(known[id]) for id in np.flatnonzero(has_readable_stem)}
        word_stems = np.append(known, stems_of_words(vocabulary.words[len(known) :], stem_ids))
        return Mentions(word_stems, self.names, self.owners, self.strengths)

    def to_arrays(self) -> ArrayDict:
        own = {"word_stems": self.word_stems, "owners": self.owners, "strengths": self.strengths}
        return own | row_arrays("names", self.names)

    def find(self, tokens: Tokens, parents: Rows) -> WeightedRows:
        """For node n, index 2n has the strength of its own mention, and 2n + 1 the strongest at or below it."""
        matches = self.matcher.match(stems_in_texts(tokens, self.word_stems))
        found = WeightedRows(matches.offsets, self.owners[matches.indices], self.strengths[matches.indices])
        return WeightedRows(*_pass_up(found, parents))


@kernel
def _pass_up(found: WeightedRows, parents: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = 2 * len(parents.offsets)
    strength, touched = np.zeros(size, np.float32), np.empty(size, np.int32)
    stack = np.empty(len(parents.indices) + 1, np.int32)
    offsets, indices, values = (
        np.zeros(len(found.offsets), np.int64),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
    )
    for text in range(len(offsets) - 1):
        count = 0
        for match in range(found.offsets[text], found.offsets[text + 1]):
            index, stack[0], waiting = 2 * found.indices[match], found.indices[match], 1
            while True:  # first the label's own index, then the odd one of it and of each ancestor
                if strength[index] < found.values[match]:
                    touched[count] = index
                    count += strength[index] == 0
                    strength[index] = found.values[match]
                    for edge in range(parents.offsets[index // 2], parents.offsets[index // 2 + index % 2]):
                        stack[waiting] = parents.indices[edge]
                        waiting += 1
                if not waiting:
                    break
                waiting -= 1
                index = 2 * stack[waiting] + 1
        offsets[text + 1] = offsets[text] + count
        if offsets[text + 1] > len(indices):
            indices, values = np.concatenate((indices, indices)), np.concatenate((values, values))
        for at in range(count):
            indices[offsets[text] + at], values[offsets[text] + at] = touched[at], strength[touched[at]]
            strength[touched[at]] = 0
    return offsets, indices[: offsets[-1]], values[: offsets[-1]]
