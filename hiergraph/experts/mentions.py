"""Which labels a text mentions by name, and which have a mentioned label below them."""

from __future__ import annotations

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, WeightedRows, row_arrays
from hiergraph.native import inner_kernel, kernel
from hiergraph.text import Tokens, Vocabulary
from hiergraph.text.names import (
    FULL_RARITY,
    NameMatcher,
    TokenizedNames,
    stem,
    stem_rarities,
    stems_in_texts,
    stems_of_words,
)

# A stem must be rarer than this to be required of a text. It is the rarity of a word that half the texts have.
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
        self.word_stems = word_stems
        self.names = names
        self.owners = owners
        self.strengths = strengths
        evenly_weighted = WeightedRows(names.offsets, names.indices, np.ones(len(names.indices)))
        self.matcher = NameMatcher(evenly_weighted, len(word_stems), min_share=1)

    @classmethod
    def fit(cls, names: TokenizedNames, vocabulary: Vocabulary, idf: np.ndarray) -> Mentions:
        """Index each name by its stems, but for the commonest. The vocabulary must hold the names' words."""
        stem_ids = names.number_stems()
        word_stems = stems_of_words(vocabulary.words, stem_ids)
        rarities = stem_rarities(word_stems[: len(vocabulary)], idf, len(stem_ids)).tolist()
        distinct = set()
        for owner, words in zip(names.owners, names.words, strict=True):
            stems = {stem_ids[stem(word)] for word in words}
            required = [id for id in stems if rarities[id] > _LEAST_RARITY]
            if required:
                rarest_first = tuple(sorted(required, key=lambda id: (-rarities[id], id)))
                distinct.add((rarest_first, owner))
        rows = sorted(distinct)
        name_rarities = np.array([sum(rarities[id] for id in stems) for stems, _ in rows])
        return cls(
            word_stems=word_stems,
            names=Rows.from_lists([stems for stems, _ in rows]),
            owners=np.array([owner for _, owner in rows], np.int32),
            strengths=(name_rarities / FULL_RARITY).clip(max=1).astype(np.float32),
        )

    @classmethod
    def from_arrays(cls, arrays: CheckedArrays, num_words: int, num_labels: int) -> Mentions:
        word_stems = arrays.within("word_stems", np.int32, -1, num_words - 1, num_words + 1)
        owners = arrays.within("owners", np.int32, 0, num_labels - 1, None)
        strengths = arrays.within("strengths", np.float32, 0, 1, len(owners))
        return cls(word_stems, arrays.rows("names", len(owners), num_words), owners, strengths)

    def extended(self, vocabulary: Vocabulary) -> Mentions:
        """A copy for a vocabulary that has gained words."""
        known = self.word_stems[:-1]
        has_readable_stem = (known >= 0) & ~vocabulary.is_hidden[: len(known)]
        stem_ids = {stem(vocabulary.words[id]): int(known[id]) for id in np.flatnonzero(has_readable_stem)}
        word_stems = np.append(known, stems_of_words(vocabulary.words[len(known) :], stem_ids))
        return Mentions(word_stems, self.names, self.owners, self.strengths)

    def to_arrays(self) -> ArrayDict:
        own = {"word_stems": self.word_stems, "owners": self.owners, "strengths": self.strengths}
        return own | row_arrays("names", self.names)

    def find(self, tokens: Tokens, parents: Rows) -> WeightedRows:
        """The strength with which each text mentions each node, and with which it mentions any node at or below it.

        Args:
            tokens: The texts.
            parents: The parents of each node. The labels are the first nodes.

        Returns:
            A row for each text. For node n, index 2n has its own mention, and 2n + 1 the strongest at or below it.
        """
        matches = self.matcher.match(stems_in_texts(tokens, self.word_stems))
        mentioned = WeightedRows(matches.offsets, self.owners[matches.indices], self.strengths[matches.indices])
        return _pass_to_ancestors(mentioned, parents)


@inner_kernel
def _strengthen(strength: np.ndarray, touched: np.ndarray, count: int, index: int, value: float) -> int:
    """Set `strength[index]`, and return the new count of `touched`, the list of the indices that are not 0."""
    touched[count] = index
    count += int(strength[index] == 0)
    strength[index] = value
    return count


@kernel
def _pass_to_ancestors(mentioned: WeightedRows, parents: Rows) -> WeightedRows:
    """Give each mention's strength to index 2n of its node, and to index 2n + 1 of that node and its ancestors."""
    size = 2 * len(parents.offsets)
    strength = np.zeros(size, np.float32)
    touched = np.empty(size, np.int32)
    stack = np.empty(len(parents.indices) + 1, np.int32)
    offsets = np.zeros(len(mentioned.offsets), np.int64)
    indices = np.empty(size, np.int32)
    values = np.empty(size, np.float32)
    for text in range(len(offsets) - 1):
        count = 0
        for mention in range(mentioned.offsets[text], mentioned.offsets[text + 1]):
            label = mentioned.indices[mention]
            value = mentioned.values[mention]
            if strength[2 * label] < value:
                count = _strengthen(strength, touched, count, 2 * label, value)
            stack[0] = label
            waiting = 1
            while waiting:
                waiting -= 1
                node = stack[waiting]
                # A node that is already as strong has passed that on to its ancestors.
                if strength[2 * node + 1] < value:
                    count = _strengthen(strength, touched, count, 2 * node + 1, value)
                    for edge in range(parents.offsets[node], parents.offsets[node + 1]):
                        stack[waiting] = parents.indices[edge]
                        waiting += 1
        offsets[text + 1] = offsets[text] + count
        if offsets[text + 1] > len(indices):
            indices = np.concatenate((indices, indices))
            values = np.concatenate((values, values))
        for at in range(count):
            indices[offsets[text] + at] = touched[at]
            values[offsets[text] + at] = strength[touched[at]]
            strength[touched[at]] = 0
    return WeightedRows(offsets, indices[: offsets[-1]], values[: offsets[-1]])
