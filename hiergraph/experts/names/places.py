"""The places in a text at which the words of a matched name are close together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import WeightedRows
from hiergraph.native import inner_kernel, kernel
from hiergraph.text.names import NameMatcher
from hiergraph.text.subwords import TokenTerms
from hiergraph.text.tokens import LONG_TEXT

# The least share of a name's weight that counts as a match.
MIN_SHARE = 0.5
# The words of a name may be this many tokens further apart than they do in the name.
_SLACK = 2


class NameMatches(NamedTuple):
    """The names that some texts match.

    Attributes:
        offsets: Text i has the matches `offsets[i]:offsets[i + 1]`.
        names: The name of each match.
        shares: The share of its weight that the text has anywhere.
        closeness: The highest share that the text has in one place.
        counts: The number of places, where a partial one counts for little.
        first: The token at which the first place is, if there is one.
        last: The token at which the last place is.
    """

    offsets: np.ndarray
    names: np.ndarray
    shares: np.ndarray
    closeness: np.ndarray
    counts: np.ndarray
    first: np.ndarray
    last: np.ndarray


def locate(matcher: NameMatcher, texts: TokenTerms) -> NameMatches:
    """Match names, and find the places at which each one's words are close together."""
    return _locate(matcher.match(texts.terms), texts, matcher.names, matcher.num_terms)


def without_order(matches: NameMatches, lengths: np.ndarray) -> NameMatches:
    """The matches as if each long text were shuffled, so that its start counts for no more than its end.

    The first of n places then comes after 1 / (n + 1) of the text, on average. The span to the last place is kept.
    """
    if lengths.max(initial=0) <= LONG_TEXT:
        return matches
    length = np.repeat(lengths, np.diff(matches.offsets))
    first = np.where(length > LONG_TEXT, length / (matches.counts + 1), matches.first).astype(np.int32)
    return matches._replace(first=first, last=first + matches.last - matches.first)


@inner_kernel
def _share_around(texts: TokenTerms, text: int, entry: int, names: WeightedRows, name: int) -> np.float32:
    """The share of a name's weight that a text has around an entry, which holds the name's heaviest word."""
    terms, positions = texts
    heaviest = names.offsets[name]
    end = names.offsets[name + 1]
    share = names.values[heaviest] * terms.values[entry]
    if end - heaviest == 1:
        return share
    reach = end - heaviest - 1 + _SLACK
    left = entry
    while left > terms.offsets[text] and positions[entry] - positions[left - 1] <= reach:
        left -= 1
    right = entry + 1
    while right < terms.offsets[text + 1] and positions[right] - positions[entry] <= reach:
        right += 1
    for word in range(heaviest + 1, end):
        strength = np.float32(0)
        for near in range(left, right):
            if terms.indices[near] == names.indices[word]:
                strength = max(strength, terms.values[near])
        share += names.values[word] * strength
    return share


@kernel
def _locate(found: WeightedRows, texts: TokenTerms, names: WeightedRows, num_terms: int) -> NameMatches:
    """For each name that was found in a text, look around every occurrence of its heaviest word."""
    terms, positions = texts
    closeness = np.zeros(len(found.indices), np.float32)
    counts = np.zeros(len(found.indices), np.float32)
    first = np.zeros(len(found.indices), np.int32)
    last = np.zeros(len(found.indices), np.int32)
    # A linked list of each term's entries: `latest` has a term's last entry, and `previous` the one before an entry.
    latest = np.full(num_terms, -1, np.int64)
    previous = np.empty(len(terms.indices), np.int64)
    for text in range(len(terms.offsets) - 1):
        for entry in range(terms.offsets[text], terms.offsets[text + 1]):
            previous[entry] = latest[terms.indices[entry]]
            latest[terms.indices[entry]] = entry
        for match in range(found.offsets[text], found.offsets[text + 1]):
            name = found.indices[match]
            heaviest_word = names.indices[names.offsets[name]]
            entry = latest[heaviest_word]
            while entry >= terms.offsets[text]:
                share = _share_around(texts, text, entry, names, name)
                closeness[match] = max(closeness[match], share)
                if share >= MIN_SHARE:
                    first[match] = positions[entry]
                    last[match] = max(last[match], positions[entry])
                    counts[match] += share**6
                entry = previous[entry]
    return NameMatches(found.offsets, found.indices, found.values, closeness, counts, first, last)
