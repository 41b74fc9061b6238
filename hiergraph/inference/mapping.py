"""Answering in a newer version of the taxonomy that a model was trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, WeightedRows, cells, empty_rows, prefixed
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer, added_taxonomy
from hiergraph.inference.mapped_scores import Given, Tables, map_scores
from hiergraph.inference.new_labels import NewLabels
from hiergraph.inference.predictions import Predictions
from hiergraph.linalg import sigmoid
from hiergraph.scoring.query import Query
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Label, Taxonomy, last_column, reach

# A label with a lower score is kept only to fill a ranking.
_FLOOR = 0.005
# The odds of an added label that is an only child, and for which nothing speaks.
_UNNAMED = 0.03
# The weight of an added label's zero-shot logit.
_LOGIT_GAIN = 1.6
# The highest probability of an added label, given its parents.
_MOST_STEP = 0.95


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
        self.scorer = scorer
        self.taxonomy = taxonomy
        self.targets = targets
        self.zero_shot = zero_shot
        kept = np.flatnonzero(targets >= 0)
        self.forward = sp.csr_matrix((np.ones(len(kept), bool), (kept, targets[kept])), (len(targets), len(taxonomy)))
        self.backward = self.forward.T.tocsr()
        self.only_kept = sp.diags(targets >= 0, dtype=bool, format="csr")
        self.is_new = self.forward.getnnz(0) == 0
        self.added = np.flatnonzero(self.is_new).astype(np.int32)
        self._tables = Tables(
            targets=targets.astype(np.int32),
            added=self.added,
            parents=Rows.of(taxonomy.parents),
            levels=taxonomy.levels,
        )
        siblings = np.append(np.diff(taxonomy.children.indptr), (taxonomy.levels == 1).sum())
        self._unnamed = np.log(_UNNAMED / np.sqrt(siblings[last_column(taxonomy.parents)[self.added]]))
        self.same_levels = np.array_equal(scorer.taxonomy.levels[kept], taxonomy.levels[targets[kept]])

    @classmethod
    def from_arrays(cls, scorer: Scorer, taxonomy: Taxonomy, arrays: CheckedArrays) -> TaxonomyMapping:
        """Rebuild a mapping from what `to_arrays` gave."""
        mapping = cls(scorer, taxonomy, arrays.within("targets", np.int64, -1, len(taxonomy) - 1, len(scorer.taxonomy)))
        if "zero_shot.words" in arrays:
            added = added_taxonomy(mapping.added_labels)
            mapping.zero_shot = ZeroShotScorer(added, scorer.vocabulary.max_tokens, arrays.group("zero_shot"))
        return mapping

    def to_arrays(self) -> ArrayDict:
        """All that it holds besides the model and the new taxonomy."""
        return {"targets": self.targets, **prefixed("zero_shot", self.zero_shot.arrays if self.zero_shot else {})}

    @property
    def added_labels(self) -> list[Label]:
        """The labels that the model was not trained with."""
        return [self.taxonomy[self.taxonomy.ids[column]] for column in self.added]

    def map_counts(self, old: np.ndarray) -> np.ndarray:
        """A count for each new label, from one for each old label."""
        return self.backward.astype(old.dtype) @ old

    def old_query(self, query: Query) -> Query:
        """A query in the old labels. A label counts as known only where its old ancestors are known too, or gone."""
        old = self.scorer.taxonomy
        known = query.known @ self.backward
        closed = reach(known, old.parents)
        missing_ancestors = (closed > known) @ self.only_kept
        known = closed > reach(missing_ancestors, old.children)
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
        given = Given(
            known=Rows.of(query.known),
            written=Rows.of(written),
            rejected=Rows.of(query.rejected),
            required=Rows.of(query.required),
            chosen=Rows.of(old.chosen_matrix()),
            from_level=query.from_level,
            fillers=min(2 * query.top_k, len(self.taxonomy)),
            assigned=query.is_assigned,
        )
        offsets, columns, mapped, eligible = map_scores(
            WeightedRows.of(scores), given, self._steps(texts), self._tables
        )
        new = Predictions(self.taxonomy, offsets, columns, mapped, eligible, closed=not query.is_assigned)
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
