"""The assigned reading: the candidates that a cataloguer might write, and their further features."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.native import inner_kernel, kernel
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy


class AssignedFeature(IntEnum):
    """The columns of the features."""

    LOGIT = 0  # of a label's closed probability times its share; the ranker corrects this one
    LOG_SHARE = 1
    LOG_SUPPORT = 2
    LOG_UNEXPLAINED = 3  # how far its probability exceeds its best child's
    BELOW_BEST = 4  # how far LOGIT lies under the document's best
    IS_IMPLIED = 5
    PARENT_IS_KNOWN = 6
    CHILD_IS_KNOWN = 7


# The names that a stored ranker knows them by.
ASSIGNED_FEATURES = tuple(f"assigned.{feature.name.lower()}" for feature in AssignedFeature)
# Labels up to this probability leave no trace in other labels' features, so that `top_k` changes no score.
_UNLIKELY = 0.03
# The lowest LOGIT. This and the three bounds below keep the features finite, and in the range that the ranker has seen.
_LEAST_LOGIT = -20
# BELOW_BEST is at least minus this.
_MOST_BELOW_BEST = 10
# The highest probability that LOGIT stands for.
_MOST_PROBABILITY = np.float32(0.9999)
# Added to the unexplained probability before its log is taken.
_LEAST_UNEXPLAINED = np.float32(0.01)


class _Labels(NamedTuple):
    """Each label's parents, its share, and the logs of its share and of its support."""

    parents: Rows
    shares: np.ndarray
    log_shares: np.ndarray
    log_support: np.ndarray


class AssignedFeatures:
    """Computes the `ASSIGNED_FEATURES` of candidates, and drops those that a query rules out.

    Args:
        taxonomy: The labels.
        support: The number of training documents to which each label was assigned.
        shares: For each label, the probability that it is assigned where it or a label below it is.
    """

    def __init__(self, taxonomy: Taxonomy, support: np.ndarray, shares: np.ndarray) -> None:
        self.levels = taxonomy.levels
        self.support = support
        self.shares = shares
        self.labels = _Labels(
            parents=Rows.of(taxonomy.parents),
            shares=shares.astype(np.float32),
            log_shares=np.log(shares).astype(np.float32),
            log_support=np.log1p(support).astype(np.float32),
        )

    def extend(self, candidates: Candidates, query: Query) -> Candidates:
        """The candidates that may be suggested, with these features after their own."""
        added, allowed = _describe(
            candidates=Rows(candidates.offsets, candidates.columns),
            logits=candidates.logits.copy(),
            known=Rows.of(query.known),
            assigned=Rows.of(query.assigned),
            rejected=Rows.of(query.rejected),
            labels=self.labels,
            width=len(AssignedFeature),
        )
        extended = replace(
            candidates,
            features=np.hstack([candidates.features, added]),
            names=candidates.names + ASSIGNED_FEATURES,
            eligible=np.ones(len(allowed), bool),
        )
        allowed &= self.levels[candidates.columns] >= query.from_level
        return extended if allowed.all() else extended.keep(allowed)


@kernel
def _describe(
    candidates: Rows, logits: np.ndarray, known: Rows, assigned: Rows, rejected: Rows, labels: _Labels, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates' features, and a mask of those that are neither assigned already nor rejected."""
    offsets, columns = candidates
    parents = labels.parents
    out = np.zeros((len(logits), width), np.float32)
    allowed = np.empty(len(logits), np.bool_)
    # Each of these four stores a document's number, so that it need not be cleared between documents.
    known_in = np.full(len(labels.shares), -1, np.int32)
    assigned_in = known_in.copy()
    rejected_in = known_in.copy()
    child_assigned_in = known_in.copy()
    best_child = np.zeros(len(labels.shares), np.float32)
    probabilities = np.float32(1) / (np.float32(1) + np.exp(-logits))
    for row in range(len(offsets) - 1):
        _mark(known, row, known_in)
        _mark(assigned, row, assigned_in)
        _mark(rejected, row, rejected_in)
        best_logit = np.float32(_LEAST_LOGIT)
        for at in range(offsets[row], offsets[row + 1]):
            label = columns[at]
            is_likely = probabilities[at] > _UNLIKELY
            prior = min(probabilities[at] * labels.shares[label], _MOST_PROBABILITY)
            out[at, AssignedFeature.LOGIT] = max(np.log(prior / (1 - prior)), _LEAST_LOGIT)
            if is_likely and known_in[label] != row:
                best_logit = max(best_logit, out[at, AssignedFeature.LOGIT])
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                parent = parents.indices[edge]
                if is_likely:
                    best_child[parent] = max(best_child[parent], probabilities[at])
                if assigned_in[parent] == row:
                    out[at, AssignedFeature.PARENT_IS_KNOWN] = 1
                if assigned_in[label] == row:
                    child_assigned_in[parent] = row
        for at in range(offsets[row], offsets[row + 1]):
            label = columns[at]
            unexplained = max(probabilities[at] - best_child[label], 0)
            from_best = out[at, AssignedFeature.LOGIT] - best_logit
            out[at, AssignedFeature.LOG_SHARE] = labels.log_shares[label]
            out[at, AssignedFeature.LOG_SUPPORT] = labels.log_support[label]
            out[at, AssignedFeature.LOG_UNEXPLAINED] = np.log(unexplained + _LEAST_UNEXPLAINED)
            out[at, AssignedFeature.BELOW_BEST] = min(max(from_best, -_MOST_BELOW_BEST), 0)
            out[at, AssignedFeature.IS_IMPLIED] = known_in[label] == row
            out[at, AssignedFeature.CHILD_IS_KNOWN] = child_assigned_in[label] == row
            allowed[at] = assigned_in[label] != row and rejected_in[label] != row
            best_child[label] = 0
    return out, allowed


@inner_kernel
def _mark(labels: Rows, row: int, marks: np.ndarray) -> None:
    """Write a row's number at each of its labels."""
    for at in range(labels.offsets[row], labels.offsets[row + 1]):
        marks[labels.indices[at]] = row
