"""Many sparse linear SVMs over one matrix, each on its own rows and from its own starting weights."""

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.experts.inverted_index import WEIGHT_UNIT
from hiergraph.experts.steps import linear_margin
from hiergraph.native import kernel

# The solver sees mentions at this scale, which sets how strongly their weights are held to the prior.
MENTION_SCALE = 0.5
# The descent stops once its projected gradients lie within this range, as liblinear's does by default.
_TOLERANCE = 0.1
# The most passes over a node's documents.
_MOST_PASSES = 30
# Someone has looked at a rejected label, which is not so for every label that a document lacks.
_REJECTED_WEIGHT = 5


@kernel
def row_squares(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The squared length of each compressed row."""
    squares = np.zeros(len(offsets) - 1, np.float32)
    for row in range(len(squares)):
        for at in range(offsets[row], offsets[row + 1]):
            squares[row] += values[at] * values[at]
    return squares


@kernel
def solve_nodes(
    nodes: np.ndarray, terms: WeightedRows, mentions: WeightedRows, names: WeightedRows, documents: Rows,
    rejected: Rows, parents: Rows, squares: np.ndarray, costs: np.ndarray, limits: np.ndarray, levels: np.ndarray,
    priors: np.ndarray, first_replayed: int, width: int, prune: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Solve the SVM of each node. Gives the number of its weights, their terms, their values, and its `gains`."""
    weights, place = np.zeros(width, np.float32), np.full(len(limits), -1, np.int32)
    counts, gains = np.zeros(len(nodes), np.int64), np.empty((len(nodes), 3), np.float32)
    kept_terms, kept_weights, kept = np.empty(width, np.int32), np.empty(width, np.int16), 0
    pool = np.empty(len(limits), np.int32)
    for number, node in enumerate(nodes):
        # The node's own documents come first. Any parent will do for the rest: all would leave too few in a DAG.
        size = 0
        for source in np.append(np.int64(node), parents.indices[parents.offsets[node] : parents.offsets[node + 1]]):
            for row in documents.indices[documents.offsets[source] : documents.offsets[source + 1]]:
                if place[row] < 0 and (source == node or levels[node] <= limits[row]):
                    pool[size], place[row] = row, size
                    size += 1
        refusing = rejected.indices[rejected.offsets[node] : rejected.offsets[node + 1]]
        for row in refusing:
            if place[row] < 0:
                pool[size], place[row] = row, size
                size += 1
        ridges = np.empty(size, np.float32)
        for at in range(size):
            ridges[at] = 0.5 / costs[pool[at]]
        for row in refusing:
            ridges[place[row]] /= _REJECTED_WEIGHT
        extras = np.zeros((size, 3), np.float32)
        extras[:, 0] = 1
        for kind in range(2):
            for at in range(mentions.offsets[2 * node + kind], mentions.offsets[2 * node + kind + 1]):
                if place[mentions.indices[at]] >= 0:
                    extras[place[mentions.indices[at]], 1 + kind] = MENTION_SCALE * mentions.values[at]
        rows, own = pool[:size], slice(names.offsets[node], names.offsets[node + 1])
        place[rows] = -1
        weights[names.indices[own]], gains[number] = names.values[own], priors[node]
        positives = documents.offsets[node + 1] - documents.offsets[node]
        targets = _targets(rows, positives, terms, weights, gains[number, 0], first_replayed)
        moved = _descend(rows, positives, terms, squares, extras, weights, gains[number], ridges, targets, node)
        gains[number, 1:] *= MENTION_SCALE
        if kept + width > len(kept_terms):
            kept_terms, kept_weights = (
                np.concatenate((kept_terms, kept_terms)),
                np.concatenate((kept_weights, kept_weights)),
            )
        start = kept
        kept = _collect(names.indices[own], weights, prune, kept_terms, kept_weights, kept)
        if moved.sum() * len(terms.indices) > width * len(limits):
            kept = _collect(np.arange(width, dtype=np.int32), weights, prune, kept_terms, kept_weights, kept)
        else:
            for row in rows[moved]:
                kept = _collect(
                    terms.indices[terms.offsets[row] : terms.offsets[row + 1]],
                    weights,
                    prune,
                    kept_terms,
                    kept_weights,
                    kept,
                )
        counts[number] = kept - start
    return counts, kept_terms[:kept].copy(), kept_weights[:kept].copy(), gains


@kernel
def _targets(
    rows: np.ndarray, positives: int, terms: WeightedRows, weights: np.ndarray, bias: np.float32, first_replayed: int
) -> np.ndarray:
    """The margin that each row is to have: 1, or for a replayed row no more than it has already."""
    targets = np.ones(len(rows), np.float32)
    for at, row in enumerate(rows):
        if row >= first_replayed:
            margin = bias
            for entry in range(np.uint64(terms.offsets[row]), np.uint64(terms.offsets[row + 1])):
                margin += weights[np.uint32(terms.indices[entry])] * terms.values[entry]
            targets[at] = min(margin if at < positives else -margin, np.float32(1))
    return targets


@kernel
def _collect(
    places: np.ndarray, weights: np.ndarray, prune: float, terms: np.ndarray, kept: np.ndarray, count: int
) -> int:
    """Append the large weights at these places, and clear them all."""
    for term in places:
        if abs(weights[term]) >= prune:
            terms[count], kept[count] = term, round(min(max(weights[term], -31.0), 31.0) / WEIGHT_UNIT)
            count += 1
        weights[term] = 0
    return count


@kernel
def _descend(
    rows: np.ndarray, positives: int, terms: WeightedRows, squares: np.ndarray, extras: np.ndarray,
    weights: np.ndarray, gains: np.ndarray, ridges: np.ndarray, targets: np.ndarray, seed: int,
) -> np.ndarray:  # fmt: skip
    """Dual coordinate descent on the squared hinge loss (Hsieh et al., 2008). Marks the rows that moved the weights."""
    offsets, indices, values = terms
    duals, moved = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.bool_)
    order, active = np.arange(len(rows)), len(rows)
    state, ceiling = np.uint64(seed), np.inf
    for _ in range(_MOST_PASSES):
        for at in range(active - 1, 0, -1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = np.int64((state >> np.uint64(32)) * np.uint64(at + 1) >> np.uint64(32))
            order[at], order[other] = order[other], order[at]
        highest, lowest, whole, staying = 0.0, 0.0, active == len(rows), 0
        for turn in range(active):
            i = order[turn]
            start, stop, sign = np.uint64(offsets[rows[i]]), np.uint64(offsets[rows[i] + 1]), 1 if i < positives else -1
            product = np.float32(0)
            for entry in range(start, stop):
                product += weights[np.uint32(indices[entry])] * values[entry]
            margin = linear_margin(product, gains, extras[i, 1], extras[i, 2])
            ridge = ridges[i]
            slope = sign * margin - targets[i] + ridge * duals[i]
            if duals[i] == 0 and slope > ceiling:  # well outside the margin: set aside until the last check
                continue
            order[staying], order[turn] = i, order[staying]
            staying += 1
            if duals[i] == 0 and slope >= 0:
                continue
            highest, lowest = max(highest, slope), min(lowest, slope)
            change = max(-duals[i], -slope / (squares[rows[i]] + 1 + extras[i, 1] ** 2 + extras[i, 2] ** 2 + ridge))
            duals[i], moved[i], step = max(duals[i] + change, 0), True, np.float32(change * sign)
            for kind in range(3):
                gains[kind] += step * extras[i, kind]
            for entry in range(start, stop):
                weights[np.uint32(indices[entry])] += step * values[entry]
        active, ceiling = staying, 0.25 * highest
        if highest - lowest <= _TOLERANCE:
            if whole:
                break
            active = len(rows)
    return moved
