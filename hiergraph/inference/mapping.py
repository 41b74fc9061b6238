"""Answering in a newer version of the taxonomy that a model was trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import Rows, WeightedRows, cells, empty_rows
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer
from hiergraph.inference.new_labels import NewLabels
from hiergraph.inference.predictions import Predictions
from hiergraph.linalg import sigmoid
from hiergraph.native import inner_kernel, kernel
from hiergraph.scoring.query import Query
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Label, Taxonomy, last_column, reach

_LEAST_SCORE, _FLOOR = 1e-6, 0.005
# The odds of an only child for which nothing speaks, the weight of the zero-shot logit, and the highest step.
_UNNAMED, _LOGIT_GAIN, _MOST_STEP = 0.03, 1.6, 0.95


class _Tables(NamedTuple):
    """The new column of each old label; and the added labels, parents and levels of the new taxonomy."""

    targets: np.ndarray
    added: np.ndarray
    parents: Rows
    levels: np.ndarray


class _Given(NamedTuple):
    """A query's labels in the new taxonomy, and the old labels that may be chosen."""

    known: Rows
    written: Rows
    rejected: Rows
    required: Rows
    chosen: Rows


class TaxonomyMapping:
    """Maps a trained model's scores onto a newer version of its taxonomy.

    Args:
        scorer: The trained model, with the old taxonomy.
        taxonomy: The new taxonomy.
        targets: The new column of each old label, or -1 for a removed one.
        zero_shot: Scores the added labels. An updated model of format 1 has none, and matches their names.
    """

    def __init__(
        self, scorer: Scorer, taxonomy: Taxonomy, targets: np.ndarray, zero_shot: ZeroShotScorer | None = None
    ) -> None:
        self.scorer, self.taxonomy, self.targets, self.zero_shot = scorer, taxonomy, targets, zero_shot
        kept, shape = np.flatnonzero(targets >= 0), (len(targets), len(taxonomy))
        self.forward = sp.csr_matrix((np.ones(len(kept), bool), (kept, targets[kept])), shape)
        self.backward, self.only_kept = self.forward.T.tocsr(), sp.diags(targets >= 0, dtype=bool, format="csr")
        self.is_new = self.forward.getnnz(0) == 0
        self.added = np.flatnonzero(self.is_new).astype(np.int32)
        self._tables = _Tables(targets.astype(np.int32), self.added, Rows.of(taxonomy.parents), taxonomy.levels)
        siblings = np.append(np.diff(taxonomy.children.indptr), (taxonomy.levels == 1).sum())
        self._unnamed = np.log(_UNNAMED / np.sqrt(siblings[last_column(taxonomy.parents)[self.added]]))
        self.same_levels = np.array_equal(scorer.taxonomy.levels[kept], taxonomy.levels[targets[kept]])

    @property
    def added_labels(self) -> list[Label]:
        """The labels that the model was not trained with."""
        return [self.taxonomy[self.taxonomy.ids[column]] for column in self.added]

    def map_counts(self, old: np.ndarray) -> np.ndarray:
        """A count for each new label, from one for each old label."""
        return self.backward.astype(old.dtype) @ old

    def old_query(self, query: Query) -> Query:
        """A query in the old labels. A label counts as known only where its old ancestors are known too, or gone."""
        old, known = self.scorer.taxonomy, query.known @ self.backward
        closed = reach(known, old.parents)
        known = closed > reach((closed > known) @ self.only_kept, old.children)
        return replace(
            query,
            known=known.sorted_indices(),
            rejected=empty_rows(*known.shape),
            required=reach(query.required @ self.backward, old.parents),
            assigned=None if query.assigned is None else (query.assigned @ self.backward).multiply(known).tocsr(),
            from_level=query.from_level if self.same_levels else 1,
        )

    def new_predictions(self, old: Predictions, texts: Sequence[str], query: Query) -> Predictions:
        """Scores for the new labels. `chosen` marks those that may be chosen, before and after.

        As assigned, a label keeps its own score wherever it has moved. An added one takes a step from its parents.
        """
        scores = old.score_matrix() if query.is_assigned else self._without_departed(old.score_matrix())
        written = query.known if query.assigned is None else query.assigned
        given = _Given(*map(Rows.of, (query.known, written, query.rejected, query.required, old.chosen_matrix())))
        settings = (query.from_level, min(2 * query.top_k, len(self.taxonomy)), query.is_assigned)
        found = _map(WeightedRows.of(scores), given, self._steps(texts), self._tables, *settings)
        new = Predictions(self.taxonomy, *found, closed=not query.is_assigned)
        wanted = new.scores >= (_FLOOR if query.is_assigned else min(self.scorer.floor, _FLOOR))
        if query.required.nnz:
            wanted |= cells(query.required, new.rows, new.columns)
        return new.keep(wanted | (new.ranks() < query.top_k)).rounded()

    def _steps(self, texts: Sequence[str]) -> np.ndarray:
        """The probability of each added label given its parents, `[texts, added]`."""
        if not len(self.added):
            return np.zeros((len(texts), 0), np.float32)
        if self.zero_shot is None:
            return np.exp(self._by_names_alone.steps(texts))
        logits = _LOGIT_GAIN * self.zero_shot.logits(texts) + self._unnamed
        return (_MOST_STEP * sigmoid(logits)).astype(np.float32)

    def _without_departed(self, scores: sp.csr_matrix) -> sp.csr_matrix:
        """A label loses the score that it owed to descendants which have moved away."""
        return (scores - scores @ self._departures).maximum(0) if self._departures.nnz else scores

    @cached_property
    def _departures(self) -> sp.csr_matrix:
        """For each old label at the head of a moved branch, the old ancestors that it has left."""
        parents = self.scorer.taxonomy.parents
        before = self.only_kept @ reach(parents.copy(), parents) @ self.only_kept
        left = before > (reach(self.forward, self.taxonomy.parents) @ self.backward)
        return (left > (parents @ left)).astype(np.float32)

    @cached_property
    def _by_names_alone(self) -> NewLabels:
        return NewLabels(self.taxonomy, self.added, self.scorer.vocabulary, self.scorer.tfidf.idf)


@kernel
def _map(
    old: WeightedRows, given: _Given, steps: np.ndarray, tables: _Tables, from_level: int, fillers: int, assigned: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `Predictions`. It visits only the labels that bear on a text, the first `fillers`, and ancestors."""
    size, parents, count = len(tables.levels), tables.parents, 0
    # The last row for which a label was visited, known, written, rejected, eligible, and ruled out.
    stamps, labels = np.full((size, 6), -1, np.int32), np.empty(size, np.int32)
    own, holds = np.empty(size), np.empty(size)
    offsets, columns, scores = np.zeros(len(old.offsets), np.int64), np.empty(size, np.int32), np.empty(size)
    eligible = np.empty(size, np.bool_)
    for row in range(len(offsets) - 1):
        seen, entries = 0, slice(old.offsets[row], old.offsets[row + 1])
        wanted = (tables.targets[old.indices[entries]], _row(given.known, row), _row(given.required, row))
        for some in (*wanted, tables.added, np.arange(fillers, dtype=np.int32)):
            seen = _visit(some, row, stamps, labels, seen)
        climbed = 0
        while climbed < seen:
            seen, climbed = _visit(_row(parents, labels[climbed]), row, stamps, labels, seen), climbed + 1
        visited = np.sort(labels[:seen])  # parents come first
        own[visited] = _LEAST_SCORE
        for label, score in zip(wanted[0], old.values[entries]):  # noqa: B905
            if label >= 0:
                own[label] = max(own[label], score)
        chosen = tables.targets[_row(given.chosen, row)]
        for kind, some in enumerate(
            (wanted[1], _row(given.written, row), _row(given.rejected, row), chosen[chosen >= 0])
        ):
            for label in some:
                stamps[label, 1 + kind] = row
        for label in visited:
            is_known = stamps[label, 1] == row
            is_out = (tables.levels[label] < from_level and not is_known) or (not assigned and stamps[label, 3] == row)
            for parent in _row(parents, label):
                is_out |= stamps[parent, 5] == row
            stamps[label, 5], holds[label] = (
                row if is_out else -1,
                0 if is_out and not assigned else 1 if is_known else own[label],
            )
        for label in visited[::-1]:
            for parent in _row(parents, label):
                holds[parent], stamps[parent, 4] = (
                    max(holds[parent], holds[label]),
                    max(stamps[parent, 4], stamps[label, 4]),
                )
        for number, label in enumerate(tables.added):
            lowest = 1.0
            for parent in _row(parents, label):
                lowest = min(lowest, float(holds[parent]))
            own[label], stamps[label, 4] = max(lowest * steps[row, number], _LEAST_SCORE), row
            holds[label] = max(holds[label], lowest * steps[row, number])
        if count + seen > len(columns):
            columns, scores = np.concatenate((columns, columns)), np.concatenate((scores, scores))
            eligible = np.concatenate((eligible, eligible))
        for label in visited:
            if max(stamps[label, 2], stamps[label, 3], stamps[label, 5]) != row and tables.levels[label] >= from_level:
                columns[count], scores[count] = label, own[label] if assigned else holds[label]
                eligible[count], count = assigned or stamps[label, 4] == row, count + 1
        offsets[row + 1] = count
    return offsets, columns[:count], scores[:count], eligible[:count]


@kernel
def _row(rows: Rows, row: int) -> np.ndarray:
    return rows.indices[rows.offsets[row] : rows.offsets[row + 1]]


@inner_kernel
def _visit(some: np.ndarray, row: int, stamps: np.ndarray, labels: np.ndarray, count: int) -> int:
    """List those of some labels that are new for this row. Gives the list's length."""
    for label in some:
        if label >= 0 and stamps[label, 0] != row:
            stamps[label, 0], labels[count], count = row, label, count + 1
    return count
