"""The labels that someone has rejected for a text, which a model does not suggest for that very text again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, row_arrays
from hiergraph.corpus import Corpus
from hiergraph.scoring.query import Query
from hiergraph.text.fingerprints import fingerprints


@dataclass
class Rejections:
    """A row of rejected labels for each of some texts.

    Attributes:
        fingerprints: Those of the texts, rising.
        assigned: The labels that are not to be written on each.
        closed: Those among them that no label of the text lies under.
    """

    fingerprints: np.ndarray
    assigned: sp.csr_matrix
    closed: sp.csr_matrix

    @classmethod
    def of(cls, corpus: Corpus, earlier: Rejections | None = None) -> Rejections | None:
        """The rejections of some documents, which replace any earlier ones for their texts; None for none."""
        if earlier is None and not corpus.matrices.rejected.nnz:
            return None
        parts = [
            cls(fingerprints(corpus.texts), corpus.matrices.rejected, corpus.matrices.rejected > corpus.matrices.closed)
        ]
        parts += [earlier] if earlier else []
        prints, first = np.unique(np.concatenate([each.fingerprints for each in parts]), return_index=True)
        assigned, closed = (
            sp.vstack([getattr(each, name) for each in parts], "csr")[first] for name in ("assigned", "closed")
        )
        kept = assigned.getnnz(1) > 0
        return cls(prints[kept], assigned[kept], closed[kept]) if kept.any() else None

    @classmethod
    def from_arrays(cls, arrays: CheckedArrays, num_labels: int) -> Rejections:
        prints = arrays.take("fingerprints", np.int64, None)
        return cls(
            prints,
            *(arrays.rows(name, len(prints), num_labels).to_matrix(num_labels) for name in ("assigned", "closed")),
        )

    def to_arrays(self) -> ArrayDict:
        matrices = row_arrays("assigned", Rows.of(self.assigned)) | row_arrays("closed", Rows.of(self.closed))
        return {"fingerprints": self.fingerprints, **matrices}

    def moved(self, moves: sp.csr_matrix) -> Rejections:
        """The same in another version of the taxonomy, to which `moves` maps each label."""
        return replace(self, assigned=self.assigned @ moves, closed=self.closed @ moves)

    def added_to(self, query: Query, texts: Sequence[str]) -> Query:
        """The query with the texts' own rejections, unless it knows or asks for those labels."""
        prints = fingerprints(texts)
        rows = np.searchsorted(self.fingerprints, prints).clip(max=len(self.fingerprints) - 1)
        if not (found := self.fingerprints[rows] == prints).any():
            return query
        own = (self.assigned if query.is_assigned else self.closed)[rows].multiply(found[:, None]).tocsr()
        given = query.required + (query.known if query.assigned is None else query.assigned)
        return replace(query, rejected=(query.rejected + (own > given)).sorted_indices())
