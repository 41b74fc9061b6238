"""Scored and chosen labels, and the forms in which callers take them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import join_offsets, row_numbers
from hiergraph.io.records import Answer
from hiergraph.native import kernel
from hiergraph.taxonomy import Taxonomy

# Scores are rounded to this many decimals.
_DECIMALS = 6
# The `reason` in the answer for a document that is out of scope.
OUT_OF_SCOPE = "out_of_scope"


@dataclass
class Predictions:
    """Each document's scored labels, and which of them are chosen.

    Attributes:
        taxonomy: The labels.
        offsets: Document i has the entries `offsets[i]:offsets[i + 1]`.
        columns: The label of each entry. They rise within a document, and a parent that is absent is known.
        scores: Its probability.
        chosen: Whether it is chosen. Until thresholds have been applied, whether it may be.
        closed: False is the assigned reading, in which a label does not depend on its parents.
        out_of_scope: A mask of the documents that get no labels because they are unlike all that the model has learned.
    """

    taxonomy: Taxonomy
    offsets: np.ndarray
    columns: np.ndarray
    scores: np.ndarray
    chosen: np.ndarray
    closed: bool = True
    out_of_scope: np.ndarray | None = None

    @classmethod
    def join(cls, taxonomy: Taxonomy, parts: Sequence[Predictions]) -> Predictions:
        """The predictions of any number of batches, one after another."""
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls(taxonomy, np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), np.zeros(0, bool))
        return cls(
            taxonomy=taxonomy,
            offsets=join_offsets(part.offsets for part in parts),
            columns=np.concatenate([part.columns for part in parts]),
            scores=np.concatenate([part.scores for part in parts], dtype=np.float64),
            chosen=np.concatenate([part.chosen for part in parts]),
            closed=parts[0].closed,
        )

    @property
    def rows(self) -> np.ndarray:
        """The document of each entry."""
        return row_numbers(self.offsets)

    def capped(self, values: np.ndarray) -> np.ndarray:
        """A value for each candidate, lowered in the closed reading to the lowest among its ancestors."""
        if not self.closed:
            return values
        parents = self.taxonomy.parents
        return _cap(self.offsets, self.columns, values, parents.indptr, parents.indices)

    def rounded(self) -> Predictions:
        """With its scores rounded, above 0, and capped at the parents."""
        return replace(self, scores=self.capped(self.scores.astype(np.float64).round(_DECIMALS).clip(10.0**-_DECIMALS)))

    def best_child(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the highest value among its children, or 0."""
        parents = self.taxonomy.parents
        return _best_child(self.offsets, self.columns, values, parents.indptr, parents.indices)

    def choose(self, passing: np.ndarray) -> Predictions:
        """From the top down: a label that passes is chosen if its parents are."""
        return replace(self, chosen=self.capped(passing.astype(np.float64)) > 0)

    def choose_with_ancestors(self, passing: np.ndarray) -> Predictions:
        """From the bottom up: a label is chosen if it passes or, in the closed reading, if a child is chosen."""
        chosen = passing
        while self.closed and ((lifted := chosen | (self.best_child(chosen.astype(np.float64)) > 0)) != chosen).any():
            chosen = lifted
        return replace(self, chosen=chosen)

    def keep(self, kept: np.ndarray) -> Predictions:
        """Only the entries of a mask."""
        offsets = np.concatenate([[0], np.cumsum(kept)])[self.offsets]
        return replace(
            self, offsets=offsets, columns=self.columns[kept], scores=self.scores[kept], chosen=self.chosen[kept]
        )

    def specific(self) -> Predictions:
        """Without the ancestors of chosen labels among the chosen."""
        return replace(self, chosen=self.chosen & (self.best_child(self.chosen.astype(np.float64)) == 0))

    def ranks(self) -> np.ndarray:
        """Each entry's place among its document's, from 0 for the best."""
        order = _ranking(self.offsets, self.scores)
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - self.offsets[self.rows]
        return ranks

    def top(self, top_k: int) -> Predictions:
        """The chosen labels and the best `top_k`."""
        return self.keep(self.chosen | (self.ranks() < top_k))

    def score_matrix(self) -> sp.csr_matrix:
        """The scores as `[documents, labels]`."""
        return sp.csr_matrix((self.scores, self.columns, self.offsets), (len(self.offsets) - 1, len(self.taxonomy)))

    def chosen_matrix(self) -> sp.csr_matrix:
        """The chosen labels as a boolean `[documents, labels]`."""
        return self.keep(self.chosen).score_matrix() >= np.finfo(float).tiny

    def labels(self) -> list[list[str]]:
        """The chosen ids of each document, from the top down."""
        chosen = self.keep(self.chosen)
        ids = self.taxonomy.ids
        flat = [ids[column] for column in chosen.columns.tolist()]
        return [flat[start:stop] for start, stop in pairwise(chosen.offsets.tolist())]

    def answers(self) -> list[Answer]:
        """Each document's chosen ids, and its scores from the best down."""
        order = _ranking(self.offsets, self.scores)
        ids = self.taxonomy.ids
        ranked_ids = [ids[column] for column in self.columns[order].tolist()]
        pairs = list(zip(ranked_ids, self.scores[order].tolist(), strict=True))
        answers: list[Answer] = [
            {"labels": labels, "scores": dict(pairs[start:stop])}
            for labels, (start, stop) in zip(self.labels(), pairwise(self.offsets.tolist()), strict=True)
        ]
        for row in () if self.out_of_scope is None else np.flatnonzero(self.out_of_scope):
            answers[row]["reason"] = OUT_OF_SCOPE
        return answers


@kernel
def _cap(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, starts: np.ndarray, parents: np.ndarray
) -> np.ndarray:
    """Lower each entry to the lowest of its ancestors. `starts` and `parents` are the taxonomy's CSR arrays."""
    capped = values.copy()
    # One more than the last entry of each label. An entry of an earlier document is ignored.
    place = np.zeros(len(starts), np.int64)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            place[columns[at]] = at + 1
            for edge in range(starts[columns[at]], starts[columns[at] + 1]):
                if place[parents[edge]] > offsets[row]:
                    capped[at] = min(capped[at], capped[place[parents[edge]] - 1])
    return capped


@kernel
def _best_child(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, starts: np.ndarray, parents: np.ndarray
) -> np.ndarray:
    """The highest value among each entry's children. `starts` and `parents` are the taxonomy's CSR arrays."""
    best = np.zeros_like(values)
    # One more than the last entry of each label. An entry of an earlier document is ignored.
    place = np.zeros(len(starts), np.int64)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            place[columns[at]] = at + 1
            for edge in range(starts[columns[at]], starts[columns[at] + 1]):
                if place[parents[edge]] > offsets[row]:
                    best[place[parents[edge]] - 1] = max(best[place[parents[edge]] - 1], values[at])
    return best


@kernel
def _ranking(offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Best first within each document. A parent comes before a child with the same score."""
    order = np.empty(len(scores), np.int64)
    for row in range(len(offsets) - 1):
        start = offsets[row]
        stop = offsets[row + 1]
        order[start:stop] = start + np.argsort(-scores[start:stop], kind="mergesort")
    return order
