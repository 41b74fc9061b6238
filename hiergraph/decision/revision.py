"""Answering in a newer version of the taxonomy that a model was trained on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from hiergraph.batching import budget_slices
from hiergraph.decision.new_labels import NewLabels
from hiergraph.decision.verdict import Verdict
from hiergraph.layers.hierarchy import Hierarchy
from hiergraph.models.candidates import dense, hierarchy_of, masks, select
from hiergraph.models.protocol import Evidence, Model, Query
from hiergraph.taxonomy import Taxonomy, reach

_CPU, _MOST_CELLS, _LEAST = torch.device("cpu"), 1_000_000, 1e-6


class Revision:
    """Takes questions to the trained labels, and brings their scores back.

    Args:
        model: The trained model, with the old taxonomy.
        taxonomy: The new taxonomy.
        targets: The new column of each old label, or -1.
    """

    def __init__(self, model: Model, taxonomy: Taxonomy, targets: np.ndarray) -> None:
        self.model, self.taxonomy, self.targets = model, taxonomy, targets
        self.kept = np.flatnonzero(targets >= 0)
        shape = (len(targets), len(taxonomy))
        self.forward = sp.csr_matrix((np.ones(len(self.kept), bool), (self.kept, targets[self.kept])), shape)
        self.is_new = self.forward.getnnz(0) == 0
        self.same_levels = np.array_equal(model.taxonomy.levels[self.kept], taxonomy.levels[targets[self.kept]])

    def support(self, old: np.ndarray) -> np.ndarray:
        return self.forward.T.astype(old.dtype) @ old

    def ask(self, query: Query) -> Query:
        """A label counts as known only where its old ancestors are known too, or gone."""
        old, back = self.model.taxonomy, self.forward.T.tocsr()
        known = query.known @ back
        closed = reach(known, old.parents)
        unknown = (closed > known) @ sp.diags(self.targets >= 0, dtype=bool, format="csr")
        known = closed > reach(unknown, old.children)
        level = query.from_level if self.same_levels else 1
        probed = reach(query.probed @ back, old.parents)
        return Query(known.sorted_indices(), sp.csr_matrix(known.shape, dtype=bool), probed, level, query.width)

    def answer(self, old: Verdict, texts: Sequence[str], query: Query) -> Verdict:
        """`chosen` marks the candidates that may be chosen, before and after."""
        scores, open_, parts = old.score_matrix().astype(np.float32), old.chosen_matrix(), []
        shares = self._new_labels.name_shares(texts)
        width = max(len(self.taxonomy), len(self.targets))
        for rows in budget_slices([width] * len(texts), _MOST_CELLS, len(texts)):
            asked = query.subset(rows)
            known, blocked = masks(asked, self.taxonomy, self._hierarchy, _CPU)
            logs = self._carried(self._without_departed(scores[rows])).clamp(min=_LEAST).log()
            logs = self._hierarchy.lift(logs.masked_fill(known, 0).masked_fill(blocked, -torch.inf))
            self._add_new(logs, self._new_labels.steps(shares[rows]))
            may = (
                self._hierarchy.lift(self._carried(open_[rows].astype(np.float32))) + torch.tensor(self.is_new)[:, None]
            )
            parts.append(select([logs], [logs.exp(), may], known | blocked, min(self.model.floor, 0.005), asked))
        found = Evidence.join(parts)
        verdict = Verdict(self.taxonomy, found.offsets, found.columns, found.features[:, 1], found.features[:, 2] > 0)
        return verdict.settled()

    def _carried(self, scores: sp.csr_matrix) -> torch.Tensor:
        """`[new labels, documents]`. Merged labels give their best score."""
        old = dense(scores, _CPU).T[self.kept]
        places = torch.from_numpy(self.targets[self.kept]).long().unsqueeze(1).expand_as(old)
        return old.new_zeros(len(self.taxonomy), old.size(1)).scatter_reduce_(0, places, old, "amax")

    def _without_departed(self, scores: sp.csr_matrix) -> sp.csr_matrix:
        """A label loses the score that it owed to descendants which have moved away."""
        return (scores - scores @ self._departures).maximum(0) if self._departures.nnz else scores

    def _add_new(self, logs: torch.Tensor, steps: torch.Tensor) -> None:
        """From the top down, a new label gets its step from its lowest parent, unless a child has lifted it higher."""
        new = torch.from_numpy(np.flatnonzero(self.is_new))
        levels = torch.from_numpy(self.taxonomy.levels)[new]
        for level in levels.unique():
            labels = new[levels == level]
            own = self._hierarchy.lowest_parent(logs)[labels] + steps[levels == level]
            logs[labels] = logs[labels].maximum(own)

    @cached_property
    def _departures(self) -> sp.csr_matrix:
        """Old labels by the old ancestors that they have left, for each label at the head of a moved branch."""
        old, back = self.model.taxonomy, self.forward.T.tocsr()
        stayed = sp.diags(self.targets >= 0, dtype=bool, format="csr")
        left = (stayed @ reach(old.parents, old.parents) @ stayed) > (reach(self.forward, self.taxonomy.parents) @ back)
        return (left > (old.parents @ left)).astype(np.float32)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return hierarchy_of(self.taxonomy)

    @cached_property
    def _new_labels(self) -> NewLabels:
        return NewLabels(self.taxonomy, np.flatnonzero(self.is_new), self.model.vocabulary, self.model.arrays["idf"])
