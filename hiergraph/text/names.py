"""The one name matcher: how much of each label's name a text has."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import Rows, WeightedRows, row_numbers
from hiergraph.native import kernel
from hiergraph.taxonomy import Label
from hiergraph.text.tokens import tokenize_each
from hiergraph.text.vocabulary import Tokens

_STEM_LENGTH, _MOST_ALIASES = 7, 10
# The sum of the idf of a name's words at which a match counts in full.
FULL_RARITY = 10.0
# An alias that is a URI, a notation or a former id.
_CODE = re.compile(r"://|\d")
_QUALIFIER = re.compile(r"\s\(.*?\)")
# Sums of shares in single precision may fall this short.
_ROUNDING = 1e-4


def stem(word: str) -> str:
    """A word without a plural s or a long ending. It is crude, but the same in every language."""
    return (word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") if word[3:] else word)[:_STEM_LENGTH]


def spellings(label: Label) -> list[str]:
    """A label's name, its first few aliases and its preferred names in other languages, without qualifiers."""
    aliases = [alias for alias in label.aliases if not _CODE.search(alias)][:_MOST_ALIASES]
    preferred = [name.text for name in label.names if name.kind == "preferred" and name.text != label.name]
    return [_QUALIFIER.sub("", name) for name in (label.name, *aliases, *preferred)]


def all_spellings(label: Label) -> dict[str, bool]:
    """Every name of a label in every language, without qualifiers in brackets, and whether it is a preferred one."""
    others = (*label.aliases, *(name.text for name in label.names if name.kind != "preferred"))
    preferred = (label.name, *(name.text for name in label.names if name.kind == "preferred"))
    found = {_QUALIFIER.sub("", name): False for name in others if name != label.notation and "://" not in name}
    return found | {_QUALIFIER.sub("", name): True for name in preferred}


class TokenizedNames(NamedTuple):
    """The words of some labels' names. Name i belongs to the label at position `owners[i]`."""

    owners: list[int]
    words: list[list[str]]

    @classmethod
    def of(cls, labels: Iterable[Label]) -> TokenizedNames:
        pairs = [(position, name) for position, label in enumerate(labels) for name in spellings(label)]
        return cls([position for position, _ in pairs], tokenize_each([name for _, name in pairs]))

    def number_stems(self) -> dict[str, int]:
        """An id for the stem of each of the words."""
        return {each: id for id, each in enumerate(sorted(set(map(stem, chain.from_iterable(self.words)))))}


def stems_of_words(words: Sequence[str], stem_ids: dict[str, int]) -> np.ndarray:
    """The id of each word's stem, or -1. One more -1 at the end answers for the id of unknown words."""
    return np.array([*(stem_ids.get(stem(word), -1) for word in words), -1], np.int32)


def stems_in_texts(tokens: Tokens, word_stems: np.ndarray) -> WeightedRows:
    """Each text's tokens as the ids from `stems_of_words`, at full strength: the input of `NameMatcher.match`."""
    return WeightedRows(tokens.offsets, word_stems[tokens.ids], np.ones(len(tokens.ids), np.float32))


class NameMatcher:
    """Finds the names that have at least a given share of their weight in a text, in any order.

    Args:
        names: The distinct terms of each name, heaviest first, with their positive weights.
        num_terms: The number of terms.
        min_share: The least share of a match. 1 asks for every term.
    """

    def __init__(self, names: WeightedRows, num_terms: int, min_share: float) -> None:
        owners = row_numbers(names.offsets)
        shares = names.values / np.bincount(owners, names.values.astype(np.float64))[owners]
        self.names, self.min_share = names._replace(values=shares.astype(np.float32)), min_share - _ROUNDING
        # A name is listed only under its heaviest terms: without them all, the rest could not reach the share.
        ahead = np.cumsum(shares) - shares
        listed = 1 - (ahead - ahead[names.offsets[owners]]) >= self.min_share
        shape = (num_terms, len(names.offsets) - 1)
        self.postings = Rows.of(sp.csr_matrix((listed[listed], (names.indices[listed], owners[listed])), shape))

    def match(self, texts: WeightedRows) -> WeightedRows:
        """The matched names of each text, with their shares.

        Args:
            texts: The terms of each text, where -1 is none, with how well each stands there, from 0 to 1.
        """
        return WeightedRows(*_match(texts, self.names, self.postings, self.min_share))


@kernel
def _match(
    texts: WeightedRows, names: WeightedRows, postings: Rows, min_share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    strength, present = np.zeros(len(postings.offsets), np.float32), np.empty(len(postings.offsets), np.int32)
    tried_for = np.full(len(names.offsets), -1, np.int32)
    offsets, count = np.zeros(len(texts.offsets), np.int64), 0
    matched, shares = np.empty(len(names.offsets), np.int32), np.empty(len(names.offsets), np.float32)
    for text in range(len(texts.offsets) - 1):
        if count + len(names.offsets) > len(matched):
            matched, shares = np.concatenate((matched, matched)), np.concatenate((shares, shares))
        distinct = 0
        for at in range(texts.offsets[text], texts.offsets[text + 1]):
            term = texts.indices[at]
            if term >= 0 and texts.values[at] > strength[term]:
                present[distinct] = term
                distinct += int(strength[term] == 0)
                strength[term] = texts.values[at]
        for term in present[:distinct]:
            for posting in range(postings.offsets[term], postings.offsets[term + 1]):
                name = postings.indices[posting]
                if tried_for[name] != text:
                    tried_for[name], share = text, np.float32(0)
                    for at in range(names.offsets[name], names.offsets[name + 1]):
                        share += names.values[at] * strength[names.indices[at]]
                    matched[count], shares[count] = name, share
                    count += int(share >= min_share)
        strength[present[:distinct]] = 0
        offsets[text + 1] = count
    return offsets, matched[:count].copy(), shares[:count].copy()
