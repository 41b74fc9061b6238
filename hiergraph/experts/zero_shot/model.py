"""The zero-shot expert as it tags."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, row_numbers
from hiergraph.experts.expert import Expert, LabelScores, SharedParts
from hiergraph.experts.featurizer import Features
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer
from hiergraph.scoring.dense import MOST_CELLS
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import reach

# With more examples than this the other experts know all that it knows.
MOST_EXAMPLES = 2000
# A text's probability is shared among so many labels, of which the best are proposed.
_SCORED, _PROPOSED = 60, 25
# A text is taken to have so many labels where one is sure, and more where several compete. Having none has a logit too.
_LABELS, _NO_LABEL = 2.5, 5.5
# What a known parent adds to a label's logit.
_KNOWN_PARENT = 1.0
# Its feature `height` is `log(1 + HEIGHT_SCALE * probability)`.
HEIGHT_SCALE = 1000


class ZeroShotExpert(Expert):
    """Gives labels a probability without any example, by a softmax over the logits of a `ZeroShotScorer`."""

    feature_names = ("probability", "height")
    optional = False

    def __init__(self, scorer: ZeroShotScorer) -> None:
        self.scorer, taxonomy = scorer, scorer.taxonomy
        self.lineages = reach(sp.identity(len(taxonomy), bool, "csr"), taxonomy.parents).astype(np.float32)

    @classmethod
    def applies(cls, shared: SharedParts) -> bool:
        return shared.config.names and shared.examples <= MOST_EXAMPLES

    @classmethod
    def from_arrays(cls, shared: SharedParts, arrays: CheckedArrays, device: str) -> ZeroShotExpert:
        return cls(ZeroShotScorer(shared.taxonomy, shared.config.max_tokens, arrays))

    def to_arrays(self) -> ArrayDict:
        return self.scorer.arrays

    def propose(self, features: Features, query: Query) -> LabelScores:
        size, parts = max(MOST_CELLS // len(self.scorer.taxonomy), 1), []
        for some in (slice(start, start + size) for start in range(0, len(query), size)):
            encoded = None if features.encoded is None else features.encoded[some]
            logits = self.scorer.logits(features.texts[some], encoded)
            parts.append(softmax_of_best(self._given(logits, query.subset(some)), _SCORED, _NO_LABEL))
        shares = sp.vstack(parts, "csr")
        ranks = np.arange(shares.nnz) - shares.indptr[row_numbers(shares.indptr)]
        best = sp.csr_matrix((ranks < _PROPOSED, shares.indices.copy(), shares.indptr.copy()), shares.shape)
        shares.data *= _LABELS / np.sqrt(shares.data[shares.indptr[:-1]].clip(min=0.05))[row_numbers(shares.indptr)]
        if not query.is_assigned:
            shares = shares @ self.lineages
        rows, probabilities = row_numbers(shares.indptr), -np.expm1(-shares.data)
        values = np.stack([probabilities, np.log1p(HEIGHT_SCALE * probabilities)], 1).astype(np.float32)
        proposed = np.asarray(best[rows, shares.indices]).ravel()
        return LabelScores(shares.indptr.astype(np.int64), shares.indices.astype(np.int32), values, proposed)

    def _given(self, logits: np.ndarray, query: Query) -> np.ndarray:
        """Leave the whole probability to the labels that are still to be found."""
        taxonomy = self.scorer.taxonomy
        if query.known.nnz:
            logits += _KNOWN_PARENT * (query.known @ taxonomy.children).toarray()
            logits[(query.known if query.assigned is None else query.assigned).nonzero()] = -1e4
        if query.from_level > 1:
            starts = query.known.multiply(taxonomy.levels == query.from_level - 1).astype(np.float32)
            logits[(starts @ self.lineages.T).toarray() == 0] = -1e4
        return logits


def softmax_of_best(logits: np.ndarray, count: int, rest: float = -np.inf) -> sp.csr_matrix:
    """The softmax of each row's highest logits, best first. The logit `rest` takes its share too."""
    count = min(count, logits.shape[1])
    columns = np.sort(np.argpartition(-logits, count - 1, 1)[:, :count], 1)
    columns = np.take_along_axis(columns, np.argsort(-np.take_along_axis(logits, columns, 1), 1, kind="stable"), 1)
    best = np.take_along_axis(logits, columns, 1)
    top = best[:, :1].clip(min=rest)
    odds = np.exp((best - top).clip(min=-50))
    shares = odds / (odds.sum(1, keepdims=True) + np.exp(rest - top))
    return sp.csr_matrix((shares.ravel(), columns.ravel(), np.arange(len(logits) + 1) * count), logits.shape)
