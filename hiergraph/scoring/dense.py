"""Candidates from scores for every label: passing them along the taxonomy, masking, and keeping the best.

Every array here is `[documents, labels]`, and every score a log-probability.
"""

import math

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.native import kernel
from hiergraph.scoring.candidates import LOGIT_LIMIT, LOWEST_LOGIT, MOST_CANDIDATES, Candidates, floor_logit
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy

# Finite, so that differences of such scores are no NaN.
IMPOSSIBLE = np.float32(-1e9)
# The features of `candidates_from_probabilities`.
MASKED_FEATURES = ("logit", "unmasked_logit", "step_logit")
# A batch keeps its arrays to about this size.
MOST_CELLS = 2_000_000
# Probabilities are raised to this, so that their logs are finite.
_LEAST_PROBABILITY = 1e-12


class Hierarchy:
    """Passes scores along the edges of a taxonomy."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.levels = taxonomy.levels
        self.parents = Rows.of(taxonomy.parents)

    def lowest_parent(self, scores: np.ndarray) -> np.ndarray:
        """The lowest score among each label's parents; 0 at the top level."""
        return _lowest_parent(scores, self.parents)

    def cap(self, scores: np.ndarray) -> np.ndarray:
        """Lower each label to its lowest ancestor."""
        return _descend(scores, self.parents, add=False)

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        """Add each label's step to the total of its lowest parent."""
        return _descend(steps, self.parents, add=True)

    def lift(self, scores: np.ndarray) -> np.ndarray:
        """Raise each label to its highest descendant."""
        return _lift(scores, self.parents)

    def masks(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The known labels, and the blocked ones: rejected, unknown above `from_level`, or under such a label."""
        known = query.known.toarray()
        blocked = query.rejected.toarray()
        num_above = int(np.searchsorted(self.levels, query.from_level))
        blocked[:, :num_above] |= ~known[:, :num_above]
        if blocked.any():  # capping passes a blocked label's -1 down to its descendants
            blocked = self.cap(-blocked.astype(np.float32)) < 0
        return known, blocked


def candidates_from_probabilities(
    probabilities: np.ndarray, hierarchy: Hierarchy, query: Query, floor: float
) -> Candidates:
    """Completion by masking, for a model that does not read known labels.

    Its probabilities become steps from each label's parents, so that a known parent raises its children.
    """
    own = np.log(np.ascontiguousarray(probabilities, np.float32).clip(min=_LEAST_PROBABILITY))
    known, blocked = hierarchy.masks(query)
    capped = hierarchy.cap(own)
    steps = capped - hierarchy.lowest_parent(capped)
    steps[known] = 0
    steps[blocked] = IMPOSSIBLE
    scores = dict(zip(MASKED_FEATURES, (hierarchy.accumulate(steps), own, steps), strict=True))
    return select_candidates(scores, known | blocked, query, floor)


def select_candidates(scores: dict[str, np.ndarray], excluded: np.ndarray, query: Query, floor: float) -> Candidates:
    """The `best_labels` by the first of some scores, with the logits of all those scores as features."""
    offsets, rows, columns = best_labels(next(iter(scores.values())), excluded, query, floor)
    logs = np.stack([each[rows, columns] for each in scores.values()], 1)
    with np.errstate(divide="ignore"):
        logits = (logs - np.log(-np.expm1(logs.clip(max=0)))).clip(LOWEST_LOGIT, LOGIT_LIMIT)
    return Candidates(offsets, columns, logits, tuple(scores), logits[:, 0] >= floor_logit(floor))


def best_labels(
    scores: np.ndarray, excluded: np.ndarray, query: Query, floor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, rows and columns of the labels that reach the floor or that the query asks for."""
    scores = np.where(excluded, -np.inf, scores)
    counts = (scores >= math.log(floor)).sum(1).clip(max=MOST_CANDIDATES)
    counts = np.maximum(counts, (scores >= math.log(0.5)).sum(1)).clip(min=query.top_k)
    counts = np.minimum(counts, (~excluded).sum(1))[:, None]
    last_kept = np.take_along_axis(np.sort(scores, 1), -counts.clip(min=1), 1)
    # Ties go to the earlier label, so that a parent is never left out beside its child.
    better = scores > last_kept
    tied = scores == last_kept
    kept = better | (tied & (tied.cumsum(1, np.int32) <= counts - better.sum(1, keepdims=True)))
    if query.required.nnz:
        kept |= query.required.toarray() & ~excluded
    if query.is_assigned:
        kept |= query.known.toarray()
    rows, columns = kept.nonzero()
    return np.searchsorted(rows, np.arange(len(scores) + 1)), rows, columns.astype(np.int32)


@kernel
def _lowest_parent(scores: np.ndarray, parents: Rows) -> np.ndarray:
    lowest = np.zeros_like(scores)
    for row in range(scores.shape[0]):
        for label in range(scores.shape[1]):
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                lowest[row, label] = min(lowest[row, label], scores[row, parents.indices[edge]])
    return lowest


@kernel
def _descend(scores: np.ndarray, parents: Rows, add: bool) -> np.ndarray:
    """Cap each score at its lowest parent's, after adding that to it if `add`."""
    # Labels are ordered by level, so one pass meets every parent before its children.
    out = scores.copy()
    for row in range(scores.shape[0]):
        for label in range(scores.shape[1]):
            lowest = np.float32(0)
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                lowest = min(lowest, out[row, parents.indices[edge]])
            out[row, label] = min(lowest, out[row, label] + lowest if add else out[row, label])
    return out


@kernel
def _lift(scores: np.ndarray, parents: Rows) -> np.ndarray:
    out = scores.copy()
    for row in range(scores.shape[0]):
        for label in range(scores.shape[1] - 1, -1, -1):
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                out[row, parents.indices[edge]] = max(out[row, parents.indices[edge]], out[row, label])
    return out
