"""The features that the ranker reads besides a model's own: a label's support, its relatives' scores and the task."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows
from hiergraph.native import kernel
from hiergraph.scoring.candidates import LOGIT_LIMIT, Candidates, floor_logit
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy, last_column


class ContextFeature(IntEnum):
    """The columns of the features. A height is a logit above the model's floor, and a mass a sum of probabilities."""

    LABEL_LOG_SUPPORT = 0
    LABEL_PRIOR = 1
    LABEL_LOG_LEVEL = 2
    LABEL_IS_LEAF = 3
    PARENT_HEIGHT = 4
    PARENT_IS_KNOWN = 5
    CHILD_HEIGHT = 6
    SIBLING_HEIGHT = 7
    SIBLING_LOG_MASS = 8
    DOCUMENT_LOG_MASS = 9
    DOCUMENT_HEIGHT = 10
    SIBLING_IS_KNOWN = 11
    TASK_COMPLETES = 12
    TASK_REFINES = 13
    KNOWN_LOG_COUNT = 14
    KNOWN_HAS_LEAF = 15
    TASK_STARTS_HERE = 16


# The names that a stored ranker knows them by, such as `label.log_support`.
CONTEXT_FEATURES = tuple(feature.name.lower().replace("_", ".", 1) for feature in ContextFeature)
# Added to a mass, so that its log is finite.
_LEAST_MASS = 0.05


class _Labels(NamedTuple):
    """Each label's parents, its group of siblings, its level, and its `LABEL_` features."""

    parents: Rows
    groups: np.ndarray
    levels: np.ndarray
    features: np.ndarray


class ContextFeatures:
    """Computes the `CONTEXT_FEATURES` of candidates.

    Args:
        taxonomy: The labels.
        support: The number of training documents with each label.
        documents: The number of training documents.
        floor: The model's floor.
    """

    def __init__(self, taxonomy: Taxonomy, support: np.ndarray, documents: int, floor: float) -> None:
        self.floor = floor_logit(floor)
        # Siblings share their deepest parent. The top level forms the last group.
        groups = last_column(taxonomy.parents) % (len(taxonomy) + 1)
        above = np.append(support, documents)[groups]
        features = np.empty((len(taxonomy), ContextFeature.LABEL_IS_LEAF + 1), np.float32)
        features[:, ContextFeature.LABEL_LOG_SUPPORT] = np.log1p(support)
        features[:, ContextFeature.LABEL_PRIOR] = np.log((support + 0.5) / (np.maximum(above - support, 0) + 0.5))
        features[:, ContextFeature.LABEL_LOG_LEVEL] = np.log(taxonomy.levels)
        features[:, ContextFeature.LABEL_IS_LEAF] = np.diff(taxonomy.children.indptr) == 0
        self.labels = _Labels(Rows.of(taxonomy.parents), groups, taxonomy.levels, features)

    def extend(self, candidates: Candidates, query: Query) -> Candidates:
        """The candidates with these features after their own."""
        out = np.empty((len(candidates.columns), len(candidates.names) + len(CONTEXT_FEATURES)), np.float32)
        found = Rows(candidates.offsets, candidates.columns)
        _describe(
            candidates=found,
            features=candidates.features,
            known=Rows.of(query.known),
            labels=self.labels,
            from_level=query.from_level,
            floor=self.floor,
            out=out,
        )
        return replace(candidates, features=out, names=candidates.names + CONTEXT_FEATURES)


@kernel
def _describe(
    candidates: Rows, features: np.ndarray, known: Rows, labels: _Labels, from_level: int, floor: float, out: np.ndarray
) -> None:
    """Fill each candidate's row of `out` with the model's features, and then the context features."""
    offsets, columns = candidates
    parents = labels.parents
    groups = labels.groups
    levels = labels.levels
    label_features = labels.features
    num_own = features.shape[1]
    known_height = LOGIT_LIMIT - floor + 1  # above that of any candidate
    # For each label of the current document:
    height = np.zeros(len(levels), np.float32)
    best_child = np.zeros(len(levels), np.float32)
    # For each group of siblings: its two greatest heights, its mass, and whether one of them is known.
    best = np.zeros(len(levels) + 1, np.float32)
    second = np.zeros(len(levels) + 1, np.float32)
    mass = np.zeros(len(levels) + 1, np.float32)
    has_known = np.zeros(len(levels) + 1, np.bool_)
    for row in range(len(offsets) - 1):
        given = known.indices[known.offsets[row] : known.offsets[row + 1]]
        known_leaves = 0.0
        total_mass = 0.0
        top_height = 0.0
        for label in given:
            height[label] = known_height
            has_known[groups[label]] = True
            known_leaves += label_features[label, ContextFeature.LABEL_IS_LEAF]

        for at in range(offsets[row], offsets[row + 1]):
            own = features[at, 0] - floor
            if own >= 0:  # candidates under the floor leave no trace, so that `top_k` changes no score
                label = columns[at]
                group = groups[label]
                probability = 1 / (1 + np.exp(-features[at, 0]))
                height[label] = own
                top_height = max(top_height, own)
                total_mass += probability
                second[group] = max(second[group], min(best[group], own))
                best[group] = max(best[group], own)
                mass[group] += probability
                for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                    best_child[parents.indices[edge]] = max(best_child[parents.indices[edge]], own)

        log_mass = np.log(total_mass + _LEAST_MASS)
        log_known = np.log1p(len(given))
        for at in range(offsets[row], offsets[row + 1]):
            label = columns[at]
            group = groups[label]
            lowest_parent = known_height
            for edge in range(parents.offsets[label], parents.offsets[label + 1]):
                lowest_parent = min(lowest_parent, height[parents.indices[edge]])
            for column in range(num_own):
                out[at, column] = features[at, column]
            context = out[at, num_own:]
            for column in range(ContextFeature.LABEL_IS_LEAF.value + 1):
                context[column] = label_features[label, column]
            context[ContextFeature.PARENT_HEIGHT] = lowest_parent
            context[ContextFeature.PARENT_IS_KNOWN] = lowest_parent > known_height - 0.5
            context[ContextFeature.CHILD_HEIGHT] = best_child[label]
            context[ContextFeature.SIBLING_HEIGHT] = second[group] if height[label] == best[group] else best[group]
            context[ContextFeature.SIBLING_LOG_MASS] = np.log(mass[group] + _LEAST_MASS)
            context[ContextFeature.DOCUMENT_LOG_MASS] = log_mass
            context[ContextFeature.DOCUMENT_HEIGHT] = top_height
            context[ContextFeature.SIBLING_IS_KNOWN] = has_known[group]
            context[ContextFeature.TASK_COMPLETES] = from_level == 1 and len(given) > 0
            context[ContextFeature.TASK_REFINES] = from_level > 1
            context[ContextFeature.KNOWN_LOG_COUNT] = log_known
            context[ContextFeature.KNOWN_HAS_LEAF] = known_leaves > 0
            context[ContextFeature.TASK_STARTS_HERE] = levels[label] == from_level

        for touched in (given, columns[offsets[row] : offsets[row + 1]]):  # clear them for the next document
            for label in touched:
                group = groups[label]
                height[label] = 0
                best_child[label] = 0
                best[group] = 0
                second[group] = 0
                mass[group] = 0
                has_known[group] = False
