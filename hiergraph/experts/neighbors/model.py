"""The neighbors expert as it tags."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, WeightedRows, row_numbers
from hiergraph.experts.expert import Expert, LabelScores, SharedParts
from hiergraph.experts.featurizer import Features
from hiergraph.experts.neighbors.search import POSTINGS, DocumentIndex, heaviest, nearest
from hiergraph.linalg import keep_best
from hiergraph.native import kernel
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import reach

# A vote v is the feature `log(1 + VOTE_SCALE * v)`.
VOTE_SCALE = 30
# As assigned it proposes the labels with the most votes. Closed, it proposes those with this share of the votes.
_PROPOSED, _CLOSED_VOTE = 20, 0.2


class NeighborsExpert(Expert):
    """Passes labels from the most similar training documents to a text. Known labels count towards the similarity.

    A label's vote is the share of the neighbors that have it, each weighted by its squared similarity. A sharp vote
    takes the sixth power, and `nearest` is the similarity of the nearest document with the label.

    Attributes:
        assigned: The labels of each training document, as they were written.
        closed: Those with their ancestors.
    """

    feature_names = (
        *("closed_vote", "closed_sharp_vote", "closed_nearest"),
        *("assigned_vote", "assigned_sharp_vote", "assigned_nearest", "relative_vote", "nearest"),
    )

    def __init__(self, shared: SharedParts, arrays: CheckedArrays) -> None:
        self.shared, self.arrays, taxonomy = shared, arrays.unchecked(), shared.taxonomy
        self.assigned = arrays.rows("labels", None, len(taxonomy)).to_matrix(len(taxonomy))
        self.terms = arrays.weighted_rows("terms", self.assigned.shape[0], shared.featurizer.num_terms, np.uint8)
        self.ids: list[str | int] = arrays.json("ids")
        arrays.require(len(self.ids) == self.assigned.shape[0], "ids", "does not fit the documents")
        self.fingerprints = arrays.take("fingerprints", np.int64, len(self.ids))
        self.closed = reach(self.assigned, taxonomy.parents)

    @classmethod
    def from_arrays(cls, shared: SharedParts, arrays: CheckedArrays, device: str) -> NeighborsExpert:
        return cls(shared, arrays)

    def to_arrays(self) -> ArrayDict:
        return self.arrays

    def nearest(self, features: Features, query: Query) -> WeightedRows:
        """Each text's nearest training documents, with their similarities in falling order."""
        return WeightedRows(*nearest(self._index, WeightedRows.of(features.terms), Rows.of(query.known)))

    def propose(self, features: Features, query: Query) -> LabelScores:
        labels = (Rows(*self._index.labels[:2]), self._assigned_rows)
        return LabelScores(*_vote(self.nearest(features, query), labels, self.closed.shape[1], query.is_assigned))

    @cached_property
    def _assigned_rows(self) -> Rows:
        return Rows.of(self.assigned)

    @cached_property
    def _index(self) -> DocumentIndex:
        """Built on first use, so that it costs nothing where no reading uses this expert."""
        (documents, num_labels), closed = self.closed.shape, Rows.of(self.closed)
        idf = (np.log((documents + 1) / (self.closed.getnnz(0) + 1)) + 0.01).astype(np.float32)
        rows, weights = row_numbers(closed.offsets), idf[closed.indices]
        labels = WeightedRows(*closed, (weights / np.sqrt(np.bincount(rows, weights**2))[rows]).astype(np.float32))
        by_term, by_label = (
            WeightedRows(*heaviest(WeightedRows.of(each.to_matrix(width).tocsc()), POSTINGS))
            for each, width in ((self.terms, self.shared.featurizer.num_terms), (labels, num_labels))
        )
        return DocumentIndex(self.terms, by_term, labels, by_label, idf)


@kernel
def _vote(
    neighbors: WeightedRows, labels: tuple[Rows, Rows], num_labels: int, assigned: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `LabelScores`. `labels` has the documents' closed labels, and then their assigned ones."""
    room = (labels[0].offsets[neighbors.indices + 1] - labels[0].offsets[neighbors.indices]).sum()
    offsets, columns = np.zeros(len(neighbors.offsets), np.int64), np.empty(room, np.int32)
    features, proposed, entry_of = np.zeros((room, 8), np.float32), np.zeros(room, np.bool_), np.full(num_labels, -1)
    best_entries, best_votes = np.empty(_PROPOSED, np.int64), np.empty(_PROPOSED, np.float32)
    for text in range(len(offsets) - 1):
        own = slice(neighbors.offsets[text], neighbors.offsets[text + 1])
        start, stop, kept, similarities = offsets[text], offsets[text], 0, neighbors.values[own].astype(np.float64)
        weights, sharp = similarities**2 / (similarities**2).sum(), similarities**6 / (similarities**6).sum()
        for number, document in enumerate(neighbors.indices[own]):
            for reading, rows in enumerate(labels):
                for edge in range(rows.offsets[document], rows.offsets[document + 1]):
                    label = rows.indices[edge]
                    if entry_of[label] < start:
                        entry_of[label], columns[stop] = stop, label
                        stop += 1
                    at, first = entry_of[label], 3 * reading
                    features[at, first] += weights[number]
                    features[at, first + 1] += sharp[number]
                    features[at, first + 2] = max(features[at, first + 2], similarities[number])
        for at in range(start, stop):
            proposed[at] = not assigned and features[at, 0] >= _CLOSED_VOTE
            if features[at, 3] > 0:
                kept = keep_best(best_entries, best_votes, kept, at, features[at, 3])
        for at in range(start, stop):
            features[at, 6], features[at, 7] = features[at, 3] / best_votes[0] if kept else 0, similarities[0]
            for column in (0, 1, 3, 4):
                if features[at, column] > 0:
                    features[at, column] = np.log(np.float32(1) + np.float32(VOTE_SCALE) * features[at, column])
        if assigned:
            proposed[best_entries[:kept]] = True
        offsets[text + 1] = stop
    return offsets, columns[: offsets[-1]], features[: offsets[-1]], proposed[: offsets[-1]]
