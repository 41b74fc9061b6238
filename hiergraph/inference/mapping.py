"""Answering in a newer version of the taxonomy that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import empty_rows
from hiergraph.inference.new_labels import NewLabels
from hiergraph.inference.predictions import Predictions
from hiergraph.scoring.dense import Hierarchy, best_labels
from hiergraph.scoring.query import Query
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy, reach

_LEAST_SCORE, _FLOOR = 1e-6, 0.005


class TaxonomyMapping:
    """Maps a trained model's scores onto a newer version of its taxonomy.

    Args:
        scorer: The trained model, with the old taxonomy.
        taxonomy: The new taxonomy.
        targets: The new column of each old label, or -1 for a removed one.
    """

    def __init__(self, scorer: Scorer, taxonomy: Taxonomy, targets: np.ndarray) -> None:
        self.scorer, self.taxonomy, self.targets, self.hierarchy = scorer, taxonomy, targets, Hierarchy(taxonomy)
        kept, shape = np.flatnonzero(targets >= 0), (len(targets), len(taxonomy))
        self.forward = sp.csr_matrix((np.ones(len(kept), bool), (kept, targets[kept])), shape)
        self.backward, self.only_kept = self.forward.T.tocsr(), sp.diags(targets >= 0, dtype=bool, format="csr")
        self.is_new = self.forward.getnnz(0) == 0
        self.same_levels = np.array_equal(scorer.taxonomy.levels[kept], taxonomy.levels[targets[kept]])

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
        """Scores for the new labels. `chosen` marks those that may be chosen, before and after."""
        if query.assigned is not None:
            return self._new_assigned(old, texts, query, query.assigned)
        known, blocked = self.hierarchy.masks(query)
        logs = np.log(self._carry(self._without_departed(old.score_matrix())).clip(min=_LEAST_SCORE))
        logs[known], logs[blocked] = 0, -np.inf
        logs = self._score_new_labels(self.hierarchy.lift(logs), texts)
        eligible = (self.hierarchy.lift(self._carry(old.chosen_matrix())) > 0) | self.is_new
        offsets, rows, columns = best_labels(logs, known | blocked, query, min(self.scorer.floor, _FLOOR))
        scores = np.exp(logs[rows, columns])
        return Predictions(self.taxonomy, offsets, columns, scores, eligible[rows, columns]).rounded()

    def _new_assigned(
        self, old: Predictions, texts: Sequence[str], query: Query, assigned: sp.csr_matrix
    ) -> Predictions:
        """As assigned, a label keeps its own score wherever it has moved. A new one takes a step from its parents."""
        known, blocked = self.hierarchy.masks(replace(query, rejected=empty_rows(*assigned.shape)))
        logs = np.log(self._carry(old.score_matrix()).clip(min=_LEAST_SCORE))
        holds = self.hierarchy.lift(np.where(known, np.float32(0), logs))
        above, new = self.hierarchy.lowest_parent(self._score_new_labels(holds, texts)), np.flatnonzero(self.is_new)
        logs[:, new] = (above[:, new] + self._new_labels.steps(texts)).clip(min=np.log(_LEAST_SCORE))
        excluded = blocked | (assigned + query.rejected).toarray() | (self.taxonomy.levels < query.from_level)
        offsets, rows, columns = best_labels(logs, excluded, replace(query, assigned=None), _FLOOR)
        scores = np.exp(logs[rows, columns])
        return Predictions(self.taxonomy, offsets, columns, scores, np.ones(len(rows), bool), closed=False).rounded()

    def _carry(self, old: sp.csr_matrix) -> np.ndarray:
        """Values of old labels as `[documents, new labels]`. Merged labels give their highest."""
        entries = old.tocoo()
        # One more column takes the removed labels.
        new = np.zeros((old.shape[0], len(self.taxonomy) + 1), np.float32)
        np.maximum.at(new, (entries.row, self.targets[entries.col]), entries.data.astype(np.float32))
        return np.ascontiguousarray(new[:, :-1])

    def _without_departed(self, scores: sp.csr_matrix) -> sp.csr_matrix:
        """A label loses the score that it owed to descendants which have moved away."""
        return (scores - scores @ self._departures).maximum(0) if self._departures.nnz else scores

    def _score_new_labels(self, logs: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """From the top down, a new label gets its step from its lowest parent, unless a child has lifted it higher."""
        new, steps = np.flatnonzero(self.is_new), self._new_labels.steps(texts)
        for level in np.unique(self.taxonomy.levels[new]):
            here = self.taxonomy.levels[new] == level
            own = self.hierarchy.lowest_parent(logs)[:, new[here]] + steps[:, here]
            logs[:, new[here]] = np.maximum(logs[:, new[here]], own)
        return logs

    @cached_property
    def _departures(self) -> sp.csr_matrix:
        """For each old label at the head of a moved branch, the old ancestors that it has left."""
        parents = self.scorer.taxonomy.parents
        before = self.only_kept @ reach(parents.copy(), parents) @ self.only_kept
        left = before > (reach(self.forward, self.taxonomy.parents) @ self.backward)
        return (left > (parents @ left)).astype(np.float32)

    @cached_property
    def _new_labels(self) -> NewLabels:
        return NewLabels(self.taxonomy, np.flatnonzero(self.is_new), self.scorer.vocabulary, self.scorer.tfidf.idf)
