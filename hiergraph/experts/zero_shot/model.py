"""The zero-shot expert as it tags."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, cells, row_numbers
from hiergraph.experts.expert import Expert, LabelScores, SharedParts
from hiergraph.experts.featurizer import Features
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer
from hiergraph.scoring.dense import MOST_CELLS
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import reach

# With more examples than this, the other experts know all that this one knows.
MOST_EXAMPLES = 2000
# The softmax is over this many of a text's best labels.
_SCORED_LABELS = 60
# This many of those are proposed as candidates.
_PROPOSED_LABELS = 25
# The logit of having none of them.
_NO_LABEL_LOGIT = 5.5
# The number of labels that a text is taken to have, where one label takes the whole softmax.
_LABELS_PER_TEXT = 2.5
# That number grows as the best label's share falls, down to this share.
_LEAST_BEST_SHARE = 0.05
# What a known parent adds to a label's logit.
_KNOWN_PARENT_LOGIT = 1.0
# The logit of a label that cannot be an answer.
_EXCLUDED_LOGIT = -1e4
# The feature `height` is `log(1 + HEIGHT_SCALE * probability)`, which tells low probabilities apart.
HEIGHT_SCALE = 1000


class ZeroShotExpert(Expert):
    """Gives labels a probability without any example, by a softmax over the logits of a `ZeroShotScorer`."""

    feature_names = ("probability", "height")
    optional = False

    def __init__(self, scorer: ZeroShotScorer) -> None:
        self.scorer = scorer
        taxonomy = scorer.taxonomy
        # Each label's row marks the label itself and its ancestors.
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
        shares = self._softmax(features, query)
        rows = row_numbers(shares.indptr)
        ranks = np.arange(shares.nnz) - shares.indptr[rows]
        is_proposed = sp.csr_matrix((ranks < _PROPOSED_LABELS, shares.indices, shares.indptr), shares.shape, copy=True)

        # Each label is drawn from the softmax as a Poisson count. A text where several labels compete has more draws.
        best_shares = shares.data[shares.indptr[:-1]]
        draws = _LABELS_PER_TEXT / np.sqrt(best_shares.clip(min=_LEAST_BEST_SHARE))
        rates = sp.csr_matrix((shares.data * draws[rows], shares.indices, shares.indptr), shares.shape)
        if not query.is_assigned:
            rates = rates @ self.lineages
        probabilities = -np.expm1(-rates.data)
        return LabelScores(
            offsets=rates.indptr.astype(np.int64),
            columns=rates.indices.astype(np.int32),
            features=np.stack([probabilities, np.log1p(HEIGHT_SCALE * probabilities)], 1).astype(np.float32),
            proposed=cells(is_proposed, row_numbers(rates.indptr), rates.indices),
        )

    def _softmax(self, features: Features, query: Query) -> sp.csr_matrix:
        """`[texts, labels]`: the softmax over each text's best labels, best first."""
        batch_size = max(MOST_CELLS // len(self.scorer.taxonomy), 1)
        parts = []
        for start in range(0, len(query), batch_size):
            rows = slice(start, start + batch_size)
            encoded = None if features.encoded is None else features.encoded[rows]
            logits = self.scorer.logits(features.texts[rows], encoded)
            self._apply_known_labels(logits, query.subset(rows))
            parts.append(softmax_of_best(logits, _SCORED_LABELS, rest=_NO_LABEL_LOGIT))
        return sp.vstack(parts, "csr")

    def _apply_known_labels(self, logits: np.ndarray, query: Query) -> None:
        """Raise the logits of the known labels' children, and exclude the labels that are not asked for, in place."""
        taxonomy = self.scorer.taxonomy
        if query.known.nnz:
            logits += _KNOWN_PARENT_LOGIT * (query.known @ taxonomy.children).toarray()
            already_given = query.known if query.assigned is None else query.assigned
            logits[already_given.nonzero()] = _EXCLUDED_LOGIT
        if query.from_level > 1:
            starts = query.known.multiply(taxonomy.levels == query.from_level - 1).astype(np.float32)
            is_under_a_start = (starts @ self.lineages.T).toarray() > 0
            logits[~is_under_a_start] = _EXCLUDED_LOGIT


def softmax_of_best(logits: np.ndarray, count: int, rest: float = -np.inf) -> sp.csr_matrix:
    """The softmax over each row's `count` highest logits, best first. A further logit `rest` takes its share too."""
    count = min(count, logits.shape[1])
    columns = np.sort(np.argpartition(-logits, count - 1, 1)[:, :count], 1)
    best_first = np.argsort(-np.take_along_axis(logits, columns, 1), 1, kind="stable")
    columns = np.take_along_axis(columns, best_first, 1)
    best = np.take_along_axis(logits, columns, 1)
    top = best[:, :1].clip(min=rest)
    odds = np.exp((best - top).clip(min=-50))  # so that no share is 0, which a sparse product would drop
    shares = odds / (odds.sum(1, keepdims=True) + np.exp(rest - top))
    return sp.csr_matrix((shares.ravel(), columns.ravel(), np.arange(len(logits) + 1) * count), logits.shape)
