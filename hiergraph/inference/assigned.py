"""The assigned reading: the candidates that a cataloguer might write, and their further features."""

from dataclasses import replace

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.native import kernel
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy

# The first is the logit of a label's closed probability times its share, which the ranker corrects.
ASSIGNED_FEATURES = (
    *(
        "assigned.logit",
        "assigned.log_share",
        "assigned.log_support",
        "assigned.log_unexplained",
        "assigned.below_best",
    ),
    *("assigned.is_implied", "assigned.parent_is_known", "assigned.child_is_known"),
)


class AssignedFeatures:
    """Computes the `ASSIGNED_FEATURES` of candidates, and drops those that a query rules out.

    Args:
        taxonomy: The labels.
        support: The number of training documents to which each label was assigned.
        shares: For each label, the probability that it is assigned where it or a label below it is.
    """

    def __init__(self, taxonomy: Taxonomy, support: np.ndarray, shares: np.ndarray) -> None:
        self.levels, self.parents, self.support, self.shares = (
            taxonomy.levels,
            Rows.of(taxonomy.parents),
            support,
            shares,
        )
        self.of_labels = np.stack([shares, np.log(shares), np.log1p(support)], 1).astype(np.float32)

    def extend(self, candidates: Candidates, query: Query) -> Candidates:
        """The candidates that may be suggested, with these features after their own."""
        found, added = Rows(candidates.offsets, candidates.columns), np.empty((len(candidates.columns), 8), np.float32)
        given = (Rows.of(query.known), Rows.of(query.assigned), Rows.of(query.rejected))
        allowed = _describe(found, candidates.logits.copy(), given, self.parents, self.of_labels, added)
        features, names = np.hstack([candidates.features, added]), candidates.names + ASSIGNED_FEATURES
        extended = replace(candidates, features=features, names=names, eligible=np.ones(len(allowed), bool))
        allowed &= self.levels[candidates.columns] >= query.from_level
        return extended if allowed.all() else extended.keep(allowed)


@kernel
def _describe(
    candidates: Rows, logits: np.ndarray, given: tuple[Rows, Rows, Rows], parents: Rows, of_labels: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Fill in the features. `given` has the known, the assigned and the rejected labels. Gives a mask of the rest."""
    (offsets, columns), allowed = candidates, np.empty(len(logits), np.bool_)
    # The last row for which a label was known, assigned, rejected, or the parent of an assigned one.
    stamps, best_child = np.full((len(of_labels), 4), -1, np.int32), np.zeros(len(of_labels), np.float32)
    probabilities = np.float32(1) / (np.float32(1) + np.exp(-logits))
    for row in range(len(offsets) - 1):
        for kind, labels in enumerate(given):
            for at in range(labels.offsets[row], labels.offsets[row + 1]):
                stamps[labels.indices[at], kind] = row
        top = np.float32(-20)
        for at in range(offsets[row], offsets[row + 1]):
            label, prior = columns[at], min(probabilities[at] * of_labels[columns[at], 0], np.float32(0.9999))
            out[at, 0], out[at, 6] = max(np.log(prior / (1 - prior)), -20), 0
            # Unlikely and known labels leave no trace, so that `top_k` changes no score.
            top = max(top, out[at, 0]) if probabilities[at] > 0.03 and stamps[label, 0] != row else top
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                parent = parents.indices[edge]
                best_child[parent] = max(best_child[parent], probabilities[at] * (probabilities[at] > 0.03))
                out[at, 6] = max(out[at, 6], stamps[parent, 1] == row)
                stamps[parent, 3] = row if stamps[label, 1] == row else stamps[parent, 3]
        for at in range(offsets[row], offsets[row + 1]):
            label = columns[at]
            out[at, 1], out[at, 2] = of_labels[label, 1], of_labels[label, 2]
            out[at, 3] = np.log(max(probabilities[at] - best_child[label], 0) + np.float32(0.01))
            out[at, 4] = min(max(out[at, 0] - top, -10), 0)
            out[at, 5], out[at, 7] = stamps[label, 0] == row, stamps[label, 3] == row
            allowed[at], best_child[label] = stamps[label, 1] != row and stamps[label, 2] != row, 0
    return allowed
