"""Where each name stands in a text."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import WeightedRows
from hiergraph.native import kernel
from hiergraph.text.names import NameMatcher
from hiergraph.text.subwords import TokenTerms

# The least share of a name's weight that counts as a match.
MIN_SHARE = 0.5
# The words of a name may stand this many tokens further apart than they do in the name.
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
        last: That of the last.
    """

    offsets: np.ndarray
    names: np.ndarray
    shares: np.ndarray
    closeness: np.ndarray
    counts: np.ndarray
    first: np.ndarray
    last: np.ndarray


def locate(matcher: NameMatcher, texts: TokenTerms) -> NameMatches:
    """Match names, and find the places at which each one's words stand together."""
    found = matcher.match(texts.terms)
    return NameMatches(*found, *_locate(found, texts, matcher.names, len(matcher.postings.offsets)))


@kernel
def _locate(
    found: WeightedRows, texts: TokenTerms, names: WeightedRows, num_terms: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    (bounds, terms, strengths), positions, size = texts.terms, texts.positions, len(found.indices)
    closeness, counts = np.zeros(size, np.float32), np.zeros(size, np.float32)
    first, last = np.zeros(size, np.int32), np.zeros(size, np.int32)
    # Each term's entries are chained from its last one backwards.
    latest, previous = np.full(num_terms, -1, np.int64), np.empty(len(terms), np.int64)
    for text in range(len(bounds) - 1):
        start, stop = bounds[text], bounds[text + 1]
        for at in range(start, stop):
            previous[at], latest[terms[at]] = latest[terms[at]], at
        for match in range(found.offsets[text], found.offsets[text + 1]):
            heaviest, end = names.offsets[found.indices[match]], names.offsets[found.indices[match] + 1]
            reach, at = end - heaviest - 1 + _SLACK, latest[names.indices[heaviest]]
            while at >= start:
                share, left, right = names.values[heaviest] * strengths[at], at, at + 1
                if end - heaviest > 1:
                    while left > start and positions[at] - positions[left - 1] <= reach:
                        left -= 1
                    while right < stop and positions[right] - positions[at] <= reach:
                        right += 1
                for word in range(heaviest + 1, end):
                    strength = np.float32(0)
                    for near in range(left, right):
                        if terms[near] == names.indices[word]:
                            strength = max(strength, strengths[near])
                    share += names.values[word] * strength
                closeness[match] = max(closeness[match], share)
                if share >= MIN_SHARE:
                    first[match], last[match] = positions[at], max(last[match], positions[at])
                    counts[match] += share**6
                at = previous[at]
    return closeness, counts, first, last
