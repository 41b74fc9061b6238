"""From the names that a text matches to the names expert's features for each label."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.experts.names.places import NameMatches
from hiergraph.linalg import keep_best
from hiergraph.native import inner_kernel, kernel

# The most labels that a text proposes.
MOST_PROPOSALS = 100


class MatchFeature(IntEnum):
    """The expert's first columns: how a text matches a label. The label's name with the best score stands for it."""

    LOG_SCORE = 0  # the score is a rule of thumb for how good a match is
    RELATIVE_SCORE = 1  # the score over the text's best
    SHARE = 2  # the share of the name's weight that the text has anywhere
    CLOSENESS = 3  # the highest share that it has in one place
    LOG_COUNT = 4  # the number of places that have the name
    LOG_TOTAL_COUNT = 5  # the same over all the label's names
    EARLINESS = 6  # the share of the text that follows the first place
    LOG_FIRST = 7  # falls with the logarithm of the first place's position
    SPREAD = 8  # the share of the text that lies between the first place and the last
    LOG_LENGTH = 9  # the number of the text's tokens
    BROADER = 10  # the scores of the label's parents, relative to the text's best
    NARROWER = 11  # the same for its children
    RELATED = 12  # the same for its related labels


class NameFeature(IntEnum):
    """The columns after those: what is known of the matched name, whatever the text."""

    RARITY = 0  # the sum of its words' weights
    LOG_WORDS = 1  # the number of its words
    LOG_AMBIGUITY = 2  # the number of labels that have this name
    IS_PREFERRED = 3
    LOG_MATCHES = 4  # the number of training texts that match it
    CLOSED_PRECISION = 5  # the share of those that have its label, or one below it
    ASSIGNED_PRECISION = 6  # the share of those that were assigned its label


_NUM_MATCH_FEATURES = len(MatchFeature)
_NUM_NAME_FEATURES = len(NameFeature)


class NameTables(NamedTuple):
    """What `label_features` needs to know of the names and the taxonomy.

    Attributes:
        owners: The label of each name.
        name_features: `[names, NameFeature]`.
        broader: The parents of each label.
        narrower: Its children.
        related: Its related labels.
    """

    owners: np.ndarray
    name_features: np.ndarray
    broader: Rows
    narrower: Rows
    related: Rows


@inner_kernel
def _match_score(closeness: float, count: float, share: float, rarity: float, precision: float) -> np.float32:
    """A rule of thumb, always above 0, that favours whole and repeated matches of rare and reliable names."""
    strength = closeness**3 * np.sqrt(1 + count) + 0.05 * share
    return np.float32(strength * min(rarity, 1.5) * precision + 1e-6)


@inner_kernel
def _linked_score(links: Rows, label: int, score: np.ndarray) -> np.float32:
    """The sum of the scores of the labels that one label links to."""
    total = np.float32(0)
    for edge in range(links.offsets[label], links.offsets[label + 1]):
        total += score[links.indices[edge]]
    return total


@kernel
def label_features(
    matches: NameMatches, lengths: np.ndarray, num_proposals: np.ndarray, tables: NameTables
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The features of each label that has a matched name, text by text.

    Args:
        matches: The names that the texts match.
        lengths: The number of tokens in each text.
        num_proposals: How many of its best labels each text proposes, up to `MOST_PROPOSALS`.
        tables: What is known of the names.

    Returns:
        The offsets of each text's entries, and for each entry its label, its features and whether it is proposed.
    """
    room = len(matches.names)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    labels = np.empty(room, np.int32)
    features = np.empty((room, _NUM_MATCH_FEATURES + _NUM_NAME_FEATURES), np.float32)
    proposed = np.zeros(room, np.bool_)
    # For each label in the current text: its best match, that match's score, and the places of all its names.
    num_labels = len(tables.broader.offsets) - 1
    best_match = np.empty(num_labels, np.int64)
    score = np.zeros(num_labels, np.float32)
    total_count = np.zeros(num_labels, np.float32)
    best_entries = np.empty(MOST_PROPOSALS, np.int64)
    best_scores = np.empty(MOST_PROPOSALS, np.float32)
    for text in range(len(lengths)):
        start = offsets[text]
        stop = start
        top_score = np.float32(0)
        for match in range(matches.offsets[text], matches.offsets[text + 1]):
            name = matches.names[match]
            label = tables.owners[name]
            match_score = _match_score(
                closeness=matches.closeness[match],
                count=matches.counts[match],
                share=matches.shares[match],
                rarity=tables.name_features[name, NameFeature.RARITY],
                precision=tables.name_features[name, NameFeature.ASSIGNED_PRECISION],
            )
            labels[stop] = label
            stop += int(score[label] == 0)  # only a label's first match adds an entry
            total_count[label] += matches.counts[match]
            if match_score > score[label]:
                score[label] = match_score
                best_match[label] = match
                top_score = max(top_score, match_score)
        length = np.float32(lengths[text])
        kept = 0
        for entry in range(start, stop):
            label = labels[entry]
            match = best_match[label]
            has_place = matches.counts[match] > 0
            row = features[entry]
            row[MatchFeature.LOG_SCORE] = np.log1p(score[label])
            row[MatchFeature.RELATIVE_SCORE] = score[label] / top_score
            row[MatchFeature.SHARE] = matches.shares[match]
            row[MatchFeature.CLOSENESS] = matches.closeness[match]
            row[MatchFeature.LOG_COUNT] = np.log1p(matches.counts[match])
            row[MatchFeature.LOG_TOTAL_COUNT] = np.log1p(total_count[label])
            row[MatchFeature.EARLINESS] = has_place * (1 - matches.first[match] / length)
            row[MatchFeature.LOG_FIRST] = has_place * max(10 - np.log(np.float32(2 + matches.first[match])), 0)
            row[MatchFeature.SPREAD] = (matches.last[match] - matches.first[match]) / length
            row[MatchFeature.LOG_LENGTH] = np.log(length)
            row[MatchFeature.BROADER] = np.sqrt(_linked_score(tables.broader, label, score) / top_score)
            row[MatchFeature.NARROWER] = np.sqrt(_linked_score(tables.narrower, label, score) / top_score)
            row[MatchFeature.RELATED] = np.sqrt(_linked_score(tables.related, label, score) / top_score)
            for column in range(_NUM_NAME_FEATURES):
                row[_NUM_MATCH_FEATURES + column] = tables.name_features[matches.names[match], column]
            kept = keep_best(best_entries[: num_proposals[text]], best_scores, kept, entry, score[label])
        proposed[best_entries[:kept]] = True
        score[labels[start:stop]] = 0
        total_count[labels[start:stop]] = 0
        offsets[text + 1] = stop
    return offsets, labels[: offsets[-1]], features[: offsets[-1]], proposed[: offsets[-1]]
