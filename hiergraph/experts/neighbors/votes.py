"""The votes of a text's nearest records for their labels."""

from enum import IntEnum

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.linalg import keep_best
from hiergraph.native import inner_kernel, kernel

# A vote v is the feature `log(1 + VOTE_SCALE * v)`.
VOTE_SCALE = 30
# As assigned, this many labels with the most votes are proposed.
_MOST_PROPOSED = 20
# Closed, the labels with this share of the votes are proposed.
_LEAST_CLOSED_VOTE = 0.2


class VoteFeature(IntEnum):
    """The columns of the features. A vote is the share of the neighbors that have a label, closed or as assigned."""

    CLOSED_VOTE = 0  # each neighbor weighs its squared similarity
    CLOSED_SHARP_VOTE = 1  # each weighs the sixth power
    CLOSED_NEAREST = 2  # the similarity of the nearest neighbor with the label
    ASSIGNED_VOTE = 3
    ASSIGNED_SHARP_VOTE = 4
    ASSIGNED_NEAREST = 5
    RELATIVE_VOTE = 6  # the assigned vote over the text's highest
    NEAREST = 7  # the similarity of the nearest neighbor


_NUM_FEATURES = len(VoteFeature)


@kernel
def count_votes(
    neighbors: WeightedRows, closed: Rows, assigned: Rows, num_labels: int, as_assigned: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `LabelScores`, from each text's neighbors and the records' closed and assigned labels."""
    room = (closed.offsets[neighbors.indices + 1] - closed.offsets[neighbors.indices]).sum()
    offsets = np.zeros(len(neighbors.offsets), np.int64)
    columns = np.empty(room, np.int32)
    features = np.zeros((room, _NUM_FEATURES), np.float32)
    proposed = np.zeros(room, np.bool_)
    # An entry before a text's first belongs to an earlier text, so this need not be cleared.
    entry_of = np.full(num_labels, -1)
    best_entries = np.empty(_MOST_PROPOSED, np.int64)
    best_votes = np.empty(_MOST_PROPOSED, np.float32)
    for text in range(len(offsets) - 1):
        own = slice(neighbors.offsets[text], neighbors.offsets[text + 1])
        similarities = neighbors.values[own].astype(np.float64)
        weights = similarities**2 / (similarities**2).sum()
        sharp_weights = similarities**6 / (similarities**6).sum()
        start = offsets[text]
        stop = start
        for number, record in enumerate(neighbors.indices[own]):
            for label in closed.indices[closed.offsets[record] : closed.offsets[record + 1]]:
                if entry_of[label] < start:
                    entry_of[label] = stop
                    columns[stop] = label
                    stop += 1
                at = entry_of[label]
                features[at, VoteFeature.CLOSED_VOTE] += weights[number]
                features[at, VoteFeature.CLOSED_SHARP_VOTE] += sharp_weights[number]
                _raise_to(features, at, VoteFeature.CLOSED_NEAREST, similarities[number])
            for label in assigned.indices[assigned.offsets[record] : assigned.offsets[record + 1]]:
                at = entry_of[label]
                features[at, VoteFeature.ASSIGNED_VOTE] += weights[number]
                features[at, VoteFeature.ASSIGNED_SHARP_VOTE] += sharp_weights[number]
                _raise_to(features, at, VoteFeature.ASSIGNED_NEAREST, similarities[number])
        num_best = 0
        for at in range(start, stop):
            proposed[at] = not as_assigned and features[at, VoteFeature.CLOSED_VOTE] >= _LEAST_CLOSED_VOTE
            vote = features[at, VoteFeature.ASSIGNED_VOTE]
            if vote > 0:
                num_best = keep_best(best_entries, best_votes, num_best, at, vote)
        if as_assigned:
            proposed[best_entries[:num_best]] = True
        for at in range(start, stop):
            if num_best:
                relative = features[at, VoteFeature.ASSIGNED_VOTE] / best_votes[0]
                features[at, VoteFeature.RELATIVE_VOTE] = relative
            features[at, VoteFeature.NEAREST] = similarities[0]
            _compress(features, at, VoteFeature.CLOSED_VOTE)
            _compress(features, at, VoteFeature.CLOSED_SHARP_VOTE)
            _compress(features, at, VoteFeature.ASSIGNED_VOTE)
            _compress(features, at, VoteFeature.ASSIGNED_SHARP_VOTE)
        offsets[text + 1] = stop
    return offsets, columns[: offsets[-1]], features[: offsets[-1]], proposed[: offsets[-1]]


@inner_kernel
def _raise_to(features: np.ndarray, at: int, column: int, value: float) -> None:
    features[at, column] = max(features[at, column], value)


@inner_kernel
def _compress(features: np.ndarray, at: int, column: int) -> None:
    """Turn a vote into its feature."""
    if features[at, column] > 0:
        features[at, column] = np.log(np.float32(1) + np.float32(VOTE_SCALE) * features[at, column])
