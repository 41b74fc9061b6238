"""What the other documents of a corpus say about one document's label. No model is needed for this."""

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import cells
from hiergraph.native import threaded
from hiergraph.scoring.cases import most_specific
from hiergraph.scoring.query import Examples
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Vocabulary

# Commoner words say little about likeness, and would make the search quadratic.
_MOST_DOCUMENTS_OF_A_WORD = 1000
# A high power leaves the vote to the few most alike.
_SHARPNESS = 4
_AT_ONCE = 250


class NeighborFeatures:
    """Describes a document's label by the other documents: how they use it, and whether similar texts have it.

    Attributes:
        checked: The labels of each document that an audit checks: the most specific ones, or those that were written.
    """

    def __init__(self, taxonomy: Taxonomy, examples: Examples, vocabulary: Vocabulary, assigned: bool = False) -> None:
        self.taxonomy, self.limits = taxonomy, examples.limits
        self.checked = (examples.assigned if assigned else most_specific(taxonomy, examples.labels)).astype(np.float32)
        self.uses, self.checked_uses = examples.labels.getnnz(0), self.checked.getnnz(0)
        self.together = (self.checked.T @ self.checked).tocsr()
        tokens = vocabulary.encode(examples.texts)
        self.words = Tfidf.fit(tokens, len(vocabulary)).transform(tokens)
        self.words.data[self.words.getnnz(0)[self.words.indices] > _MOST_DOCUMENTS_OF_A_WORD] = 0
        self.words.eliminate_zeros()
        self.postings = self.words.T.tocsr()

    def describe(self, rows: np.ndarray, labels: np.ndarray, others: sp.csr_matrix) -> dict[str, np.ndarray]:
        """The features of each of `labels`, in the document at `rows`, beside the labels in `others`."""
        own, count = cells(self.checked, rows, labels), others.getnnz(1)
        cases, beside = others.nonzero()
        met = cells(self.together, labels[cases], beside) - own[cases]
        most_met = np.zeros(len(rows))
        np.maximum.at(most_met, cases, met)
        checked_uses = self.checked_uses[labels] - own
        shares = np.bincount(cases, met / self.checked_uses[beside], len(rows)) / count.clip(min=1)
        stops = np.log((checked_uses + 0.5) / (self.uses[labels] - own + 0.5))
        return {
            "uses": np.log(checked_uses + 0.5),
            "stops here": stops * (self.taxonomy.levels[labels] < self.limits[rows]),
            "met together": np.log1p(most_met),
            "share beside the others": np.log(np.where(count > 0, shares, checked_uses / len(self.limits)) + 1e-3),
            "vote of like texts": np.log(self._votes(rows, labels) + 3e-3),
        }

    def _votes(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        def vote(start: int) -> np.ndarray:
            documents, places = np.unique(rows[start : start + _AT_ONCE], return_inverse=True)
            alike = self.words[documents] @ self.postings
            alike.data = alike.data**_SHARPNESS * (alike.indices != np.repeat(documents, np.diff(alike.indptr)))
            total = alike @ np.ones(alike.shape[1], np.float32)
            return cells(alike @ self.checked, places, labels[start : start + _AT_ONCE]) / (total[places] + 1e-12)

        return np.concatenate(threaded(vote, range(0, len(rows), _AT_ONCE)))
