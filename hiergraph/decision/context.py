"""What the calibrator knows of a candidate besides the model's evidence."""

import numpy as np

from hiergraph.models.protocol import LOGIT_LIMIT, Evidence, Query
from hiergraph.native import kernel
from hiergraph.taxonomy import Taxonomy, last_column

_FEATURES = 17


class Context:
    """Describes each candidate by its label's support, its relatives' evidence and the known labels."""

    def __init__(self, taxonomy: Taxonomy, support: np.ndarray, documents: int, floor: float) -> None:
        self.taxonomy, self.floor_logit = taxonomy, np.float32(np.log(floor / (1 - floor)))
        # Siblings share their deepest parent. The top level forms the last group.
        self.groups = last_column(taxonomy.parents) % (len(taxonomy) + 1)
        above = np.append(support, documents)[self.groups]
        prior = np.log((support + 0.5) / (above - support + 0.5))
        is_leaf = np.diff(taxonomy.children.indptr) == 0
        self.facts = np.stack([np.log1p(support), prior, np.log(taxonomy.levels), is_leaf], 1).astype(np.float32)

    def describe(self, evidence: Evidence, query: Query) -> np.ndarray:
        """A row for each candidate: the evidence, then the context."""
        parents, known = self.taxonomy.parents, query.known
        return _describe(
            (evidence.offsets, evidence.columns, evidence.features),
            (known.indptr, known.indices),
            (parents.indptr, parents.indices),
            self.groups, self.taxonomy.levels, self.facts, query.from_level, self.floor_logit,
        )  # fmt: skip


@kernel
def _describe(
    evidence: tuple,
    known: tuple,
    parents: tuple,
    groups: np.ndarray,
    levels: np.ndarray,
    facts: np.ndarray,
    from_level: int,
    floor: float,
) -> np.ndarray:
    offsets, columns, features = evidence
    size, first = len(levels) + 1, features.shape[1]
    out = np.empty((len(columns), first + _FEATURES), np.float32)
    # Heights are logits above the floor. Candidates under it leave no trace, so `top_k` changes no score.
    height, best_child = np.zeros(size, np.float32), np.zeros(size, np.float32)
    best, second, mass = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    has_known_child = np.zeros(size, np.bool_)
    certain = LOGIT_LIMIT - floor + 1
    for row in range(len(offsets) - 1):
        given = known[1][known[0][row] : known[0][row + 1]]
        leaves = 0.0
        for label in given:
            height[label], has_known_child[groups[label]] = certain, True
            leaves += facts[label, 3]
        total = top = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            label, own = columns[at], features[at, 0] - floor
            if own >= 0:
                group, chance = groups[label], 1 / (1 + np.exp(-features[at, 0]))
                height[label], top, total = own, max(top, own), total + chance
                second[group], best[group] = max(second[group], min(best[group], own)), max(best[group], own)
                mass[group] += chance
                for parent in parents[1][parents[0][label] : parents[0][label + 1]]:
                    best_child[parent] = max(best_child[parent], own)
        crowd, count = np.log(total + 0.05), np.log1p(len(given))
        for at in range(offsets[row], offsets[row + 1]):
            label, group, lowest = columns[at], groups[columns[at]], certain
            for parent in parents[1][parents[0][label] : parents[0][label + 1]]:
                lowest = min(lowest, height[parent])
            for column in range(first):
                out[at, column] = features[at, column]
            for column in range(4):
                out[at, first + column] = facts[label, column]
            context = out[at, first + 4 :]
            context[0], context[1], context[2] = lowest, lowest > certain - 0.5, best_child[label]
            context[3] = second[group] if height[label] == best[group] else best[group]
            context[4], context[5], context[6], context[7] = (
                np.log(mass[group] + 0.05),
                crowd,
                top,
                has_known_child[group],
            )
            context[8], context[9] = from_level == 1 and len(given) > 0, from_level > 1
            context[10], context[11], context[12] = count, leaves > 0, levels[label] == from_level
        for labels in (given, columns[offsets[row] : offsets[row + 1]].astype(given.dtype)):
            for label in labels:
                height[label] = best_child[label] = best[groups[label]] = second[groups[label]] = mass[
                    groups[label]
                ] = 0
                has_known_child[groups[label]] = False
    return out
