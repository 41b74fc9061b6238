"""The features that the ranker reads besides a model's own: a label's support, its relatives' scores and the task."""

from dataclasses import replace

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.native import kernel
from hiergraph.scoring.candidates import LOGIT_LIMIT, Candidates, floor_logit
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy, last_column

# A height is a logit above the model's floor, and a mass a sum of probabilities.
CONTEXT_FEATURES = (
    *("label.log_support", "label.prior", "label.log_level", "label.is_leaf"),
    *("parent.height", "parent.is_known", "child.height", "sibling.height", "sibling.log_mass"),
    *("document.log_mass", "document.height", "sibling.is_known"),
    *("task.completes", "task.refines", "known.log_count", "known.has_leaf", "task.starts_here"),
)


class ContextFeatures:
    """Computes the `CONTEXT_FEATURES` of candidates.

    Args:
        taxonomy: The labels.
        support: The number of training documents with each label.
        documents: The number of training documents.
        floor: The model's floor.
    """

    def __init__(self, taxonomy: Taxonomy, support: np.ndarray, documents: int, floor: float) -> None:
        self.levels, self.parents, self.floor = taxonomy.levels, Rows.of(taxonomy.parents), floor_logit(floor)
        # Siblings share their deepest parent. The top level forms the last group.
        self.groups = last_column(taxonomy.parents) % (len(taxonomy) + 1)
        above = np.append(support, documents)[self.groups]
        prior = np.log((support + 0.5) / (np.maximum(above - support, 0) + 0.5))
        is_leaf = np.diff(taxonomy.children.indptr) == 0
        self.of_labels = np.stack([np.log1p(support), prior, np.log(taxonomy.levels), is_leaf], 1).astype(np.float32)

    def extend(self, candidates: Candidates, query: Query) -> Candidates:
        """The candidates with these features after their own."""
        features = np.empty((len(candidates.columns), len(candidates.names) + len(CONTEXT_FEATURES)), np.float32)
        found, known = Rows(candidates.offsets, candidates.columns), Rows.of(query.known)
        tables = (self.parents, self.groups, self.levels, self.of_labels)
        _describe(found, candidates.features, known, *tables, query.from_level, self.floor, features)
        return replace(candidates, features=features, names=candidates.names + CONTEXT_FEATURES)


@kernel
def _describe(
    candidates: Rows, features: np.ndarray, known: Rows, parents: Rows, groups: np.ndarray, levels: np.ndarray,
    of_labels: np.ndarray, from_level: int, floor: float, out: np.ndarray,
) -> None:  # fmt: skip
    offsets, columns = candidates
    size, first, certain = len(levels) + 1, features.shape[1], LOGIT_LIMIT - floor + 1
    # Candidates under the floor leave no trace, so `top_k` changes no score.
    height, best_child = np.zeros(size, np.float32), np.zeros(size, np.float32)
    best, second, mass = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    has_known = np.zeros(size, np.bool_)
    for row in range(len(offsets) - 1):
        given = known.indices[known.offsets[row] : known.offsets[row + 1]]
        leaves = total = top = 0.0
        for label in given:
            height[label], has_known[groups[label]] = certain, True
            leaves += of_labels[label, 3]
        for at in range(offsets[row], offsets[row + 1]):
            label, own = columns[at], features[at, 0] - floor
            if own >= 0:
                group, probability = groups[label], 1 / (1 + np.exp(-features[at, 0]))
                height[label], top, total = own, max(top, own), total + probability
                second[group], best[group] = max(second[group], min(best[group], own)), max(best[group], own)
                mass[group] += probability
                for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                    best_child[parents.indices[edge]] = max(best_child[parents.indices[edge]], own)
        log_total, log_known = np.log(total + 0.05), np.log1p(len(given))
        for at in range(offsets[row], offsets[row + 1]):
            label, group, lowest = columns[at], groups[columns[at]], certain
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                lowest = min(lowest, height[parents.indices[edge]])
            for column in range(first):
                out[at, column] = features[at, column]
            for column in range(4):
                out[at, first + column] = of_labels[label, column]
            context = out[at, first + 4 :]
            context[0], context[1], context[2] = lowest, lowest > certain - 0.5, best_child[label]
            context[3] = second[group] if height[label] == best[group] else best[group]
            context[4], context[5], context[6], context[7] = (
                np.log(mass[group] + 0.05),
                log_total,
                top,
                has_known[group],
            )
            context[8], context[9] = from_level == 1 and len(given) > 0, from_level > 1
            context[10], context[11], context[12] = log_known, leaves > 0, levels[label] == from_level
        for labels in (given, columns[offsets[row] : offsets[row + 1]]):
            for label in labels:
                group = groups[label]
                height[label] = best_child[label] = best[group] = second[group] = mass[group] = 0
                has_known[group] = False
