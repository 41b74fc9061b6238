"""Finding labels' names in texts."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain

import numpy as np
import scipy.sparse as sp

from hiergraph.native import kernel
from hiergraph.taxonomy import Label, Taxonomy
from hiergraph.text import Tokens, Vocabulary
from hiergraph.text.tokens import tokenize_each

_STEM_LENGTH, _MOST_ALIASES = 7, 10
# A name's rarity, the sum of its stems' idf, at which a match counts in full.
FULL_RARITY = 10.0
# An alias that is a URI, a notation or a former id.
_CODE = re.compile(r"://|\d")
_QUALIFIER = re.compile(r"\s\(.*?\)")


def stem(word: str) -> str:
    """Crude, but the same in every language: no plural s, and no long ending."""
    return (word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") if word[3:] else word)[:_STEM_LENGTH]


def spellings(label: Label) -> list[str]:
    """A label's name and its other names, without qualifiers in brackets."""
    aliases = [alias for alias in label.aliases if not _CODE.search(alias)][:_MOST_ALIASES]
    return [_QUALIFIER.sub("", name) for name in (label.name, *aliases)]


def name_tokens(taxonomy: Taxonomy) -> tuple[list[int], list[list[str]]]:
    """The column and the tokens of every spelling."""
    pairs = [(column, name) for column, label in enumerate(taxonomy) for name in spellings(label)]
    return [column for column, _ in pairs], tokenize_each([name for _, name in pairs])


@dataclass
class Mentions:
    """A text mentions a label if it has every stem of one of its names, in any order.

    Attributes:
        stem_of: The stem of each word, or -1 for one that is in no name. The last place answers for unknown words.
        first: The names `first[s]:first[s + 1]` have s as their rarest stem.
        offsets: Name n has the stems `stems[offsets[n]:offsets[n + 1]]`.
        stems: See `offsets`.
        owners: The label of each name.
        strengths: From 0 to 1, by how rare the name's stems are.
    """

    stem_of: np.ndarray
    first: np.ndarray
    offsets: np.ndarray
    stems: np.ndarray
    owners: np.ndarray
    strengths: np.ndarray

    @classmethod
    def fit(cls, owners: list[int], names: list[list[str]], vocabulary: Vocabulary, idf: np.ndarray) -> Mentions:
        """The vocabulary must hold the names' words."""
        numbers = {each: number for number, each in enumerate(sorted(set(map(stem, chain.from_iterable(names)))))}
        stem_of = np.array([*(numbers.get(stem(word), -1) for word in vocabulary.words), -1], np.int32)
        rarity = np.full(len(numbers) + 1, np.inf)
        np.minimum.at(rarity, stem_of[:-1], idf[: len(vocabulary)] - 1)
        rarities, rows = rarity.tolist(), set()
        for owner, name in zip(owners, names, strict=True):
            # Words such as "and" need not match.
            found = {numbers[each] for each in map(stem, name) if rarities[numbers[each]] > 0.7}
            if found:
                rows.add((tuple(sorted(found, key=lambda each: (-rarities[each], each))), owner))
        ordered = sorted(rows)
        return cls(
            stem_of,
            np.searchsorted([stems[0] for stems, _ in ordered], np.arange(len(numbers) + 1)),
            np.cumsum([0, *(len(stems) for stems, _ in ordered)]),
            np.fromiter(chain.from_iterable(stems for stems, _ in ordered), np.int32),
            np.array([owner for _, owner in ordered], np.int32),
            np.array([min(sum(rarities[each] for each in stems) / FULL_RARITY, 1) for stems, _ in ordered], np.float32),
        )

    def find(self, tokens: Tokens, parents: sp.csr_matrix) -> sp.csr_matrix:
        """For node n, column 2n has the strength of its own mention and 2n + 1 the strongest at or under it."""
        parts = _find(tokens.ids, tokens.offsets, *vars(self).values(), parents.indptr, parents.indices)
        return sp.csr_matrix(parts, (len(tokens), 2 * parents.shape[0]))


@kernel
def _find(
    ids: np.ndarray, bounds: np.ndarray, stem_of: np.ndarray, first: np.ndarray, offsets: np.ndarray,
    stems: np.ndarray, owners: np.ndarray, strengths: np.ndarray, starts: np.ndarray, parents: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    seen_in, present = np.zeros(len(first), np.int32), np.empty(len(first), np.int32)
    strength, touched = np.zeros(2 * len(starts), np.float32), np.empty(2 * len(starts), np.int32)
    climbing = np.empty(len(parents) + 1, np.int32)
    rows, columns, values = np.zeros(len(bounds), np.int64), np.empty(1024, np.int32), np.empty(1024, np.float32)
    for text in range(1, len(bounds)):
        distinct = count = 0
        for at in range(bounds[text - 1], bounds[text]):
            found = stem_of[ids[at]]
            if found >= 0 and seen_in[found] != text:
                seen_in[found], present[distinct] = text, found
                distinct += 1
        for found in present[:distinct]:
            for name in range(first[found], first[found + 1]):
                at = offsets[name] + 1
                while at < offsets[name + 1] and seen_in[stems[at]] == text:
                    at += 1
                if at < offsets[name + 1]:
                    continue
                column, climbing[0], waiting = 2 * owners[name], owners[name], 1
                while True:
                    if strength[column] < strengths[name]:
                        if strength[column] == 0:
                            touched[count] = column
                            count += 1
                        strength[column] = strengths[name]
                        for edge in range(starts[column // 2], starts[column // 2 + column % 2]):
                            climbing[waiting] = parents[edge]
                            waiting += 1
                    if not waiting:
                        break
                    waiting -= 1
                    column = 2 * climbing[waiting] + 1
        rows[text] = rows[text - 1] + count
        while rows[text] > len(columns):
            columns, values = np.concatenate((columns, columns)), np.concatenate((values, values))
        for at in range(count):
            columns[rows[text - 1] + at], values[rows[text - 1] + at] = touched[at], strength[touched[at]]
            strength[touched[at]] = 0
    return values[: rows[-1]], columns[: rows[-1]], rows
