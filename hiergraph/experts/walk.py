"""The walk down the label tree: best first, so that only the children of likely nodes are scored."""

import math
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.experts.inverted_index import REGION, InvertedIndex, score_region
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.steps import MARGIN_SCALE, DenseSteps, SparseSteps, linear_margin
from hiergraph.native import inner_kernel
from hiergraph.scoring.candidates import LOGIT_LIMIT, MOST_CANDIDATES, Candidates, floor_logit
from hiergraph.scoring.query import Query

# `sparse` and `dense` stand for the experts that give those steps.
WALK_FEATURES = (
    *("logit", "sparse.path", "dense.path", "sparse.step", "dense.step"),
    *("mention.own", "mention.below", "log_parents"),
)
# Embeddings have only ever learned to refuse a label with no examples. They may not veto one that the text names.
MENTIONED_FLOOR = -5.0
_LOG_HALF = math.log(0.5)
# A node's stamps hold the number of the last document for which each was so. `_WAITING` counts unopened parents.
_EXCLUDED, _REQUIRED, _PROPOSED, _MET, _WAITING = range(5)


class SearchTables(NamedTuple):
    """The label tree, and the settings of one walk, in the form that a kernel takes."""

    children: Rows
    parents: Rows
    levels: np.ndarray
    num_labels: int
    sparse_share: np.float32
    from_level: int
    log_floor: float
    top_k: int
    with_known: bool


class _Texts(NamedTuple):
    """The mentions of each text, and its known, rejected, required and proposed nodes."""

    mentions: WeightedRows
    known: Rows
    rejected: Rows
    required: Rows
    proposed: Rows


class _Scratch(NamedTuple):
    """Working memory for one text at a time. `paths` has log-probabilities: blended, sparse and dense."""

    stamps: np.ndarray
    scored_for: np.ndarray
    mentioned: np.ndarray
    paths: np.ndarray
    steps: np.ndarray
    products: np.ndarray
    slots: np.ndarray
    heap_scores: np.ndarray
    heap_nodes: np.ndarray
    found: np.ndarray


class _Output(NamedTuple):
    offsets: np.ndarray
    columns: np.ndarray
    features: np.ndarray
    proposed: np.ndarray


def walk(
    tree: LabelTree,
    query: Query,
    mentions: WeightedRows,
    *,
    sparse: SparseSteps | None,
    dense: DenseSteps | None = None,
    sparse_share: float = 1.0,
    floor: float,
    proposed: Rows | None = None,
) -> Candidates:
    """Find each text's candidates, with the features `WALK_FEATURES`.

    They are the labels that reach the floor, those that the query asks for, and the proposed ones with their ancestors.

    Args:
        tree: The label tree.
        query: What is given about the texts.
        mentions: Their mentions.
        sparse: Steps from sparse linear models.
        dense: Steps from embeddings. With neither, all siblings are equally likely.
        sparse_share: The share of the sparse steps where there are both.
        floor: The lowest probability that the walk goes on from.
        proposed: The labels that other experts propose for each text.
    """
    count, size, nothing = len(query), len(tree), Rows(np.zeros(len(query) + 1, np.int64), np.zeros(0, np.int32))
    share = np.float32(0 if sparse is None else 1 if dense is None else sparse_share)
    sparse, dense = sparse or _no_sparse_steps(tree, nothing), dense or _even_steps(tree, count)
    settings = (share, query.from_level, math.log(floor), query.top_k, query.is_assigned)
    tables = SearchTables(tree.child_rows, tree.parent_rows, tree.levels, tree.num_labels, *settings)
    known = Rows.of(tree.nodes_of(query.known)) if query.known.nnz else nothing
    texts = _Texts(mentions, known, Rows.of(query.rejected), Rows.of(query.required), proposed or nothing)
    scratch = _Scratch(
        stamps=np.zeros((size, 5), np.int32),
        scored_for=np.zeros(size // REGION + 1, np.int32),
        mentioned=np.zeros(2 * size, np.float32),
        paths=np.empty((size, 3), np.float32),
        steps=np.empty((size, 2), np.float32),
        products=np.empty(size, np.float32),
        slots=np.empty((np.diff(sparse.terms.offsets).max(), 2), np.uint32),
        heap_scores=np.empty(size, np.float32),
        heap_nodes=np.empty(size, np.int32),
        found=np.empty(size, np.int32),
    )
    parts, done = [], 0
    while done < count:  # once, unless the texts have unusually many candidates
        # Pages that are never written cost nothing.
        room = (count - done) * min(max(MOST_CANDIDATES, query.top_k), tree.num_labels) + tree.num_labels
        features = np.empty((room, len(WALK_FEATURES)), np.float32)
        out = _Output(np.zeros(count - done + 1, np.int64), np.empty(room, np.int32), features, np.empty(room, bool))
        walked = _walk(tables, sparse, dense, texts, done, scratch, out)
        used, done = slice(out.offsets[walked]), done + walked
        eligible = out.proposed[used] | (features[used, 0] >= floor_logit(floor))
        parts.append(Candidates(out.offsets[: walked + 1], out.columns[used], features[used], WALK_FEATURES, eligible))
    return Candidates.join(parts) if parts[1:] else parts[0]


def _no_sparse_steps(tree: LabelTree, nothing: Rows) -> SparseSteps:
    free_slot = np.full((2, 2), -1, np.int32)
    index = InvertedIndex(np.zeros(tree.root, np.int64), np.arange(2), free_slot, np.zeros(0, np.int32))
    return SparseSteps(WeightedRows(*nothing, np.zeros(0, np.float32)), index, np.zeros((tree.root, 3), np.float32))


def _even_steps(tree: LabelTree, count: int) -> DenseSteps:
    siblings = np.diff(tree.child_rows.offsets)[tree.primary_parent[:-1]]
    biases = -np.log(siblings, dtype=np.float32)
    return DenseSteps(np.zeros((count, 0), np.float32), np.zeros((tree.root, 0), np.float32), biases)


@inner_kernel
def _walk(
    tables: SearchTables, sparse: SparseSteps, dense: DenseSteps, texts: _Texts, first: int, scratch: _Scratch,
    out: _Output,
) -> int:  # fmt: skip
    """Walk for the texts from `first` on, while the output has room. Gives the number of texts that were done."""
    mentions, done = texts.mentions, 0
    for row in range(first, len(dense.texts)):
        if out.offsets[done] + tables.num_labels > len(out.columns):
            break
        stamp = row + 1
        for nodes in (texts.known, texts.rejected):
            for at in range(nodes.offsets[row], nodes.offsets[row + 1]):
                scratch.stamps[nodes.indices[at], _EXCLUDED] = stamp
        asked = _mark_with_ancestors(texts.required, row, _REQUIRED, tables.parents, scratch)
        asked += _mark_with_ancestors(texts.proposed, row, _PROPOSED, tables.parents, scratch)
        for at in range(mentions.offsets[row], mentions.offsets[row + 1]):
            scratch.mentioned[mentions.indices[at]] = mentions.values[at]
        known = texts.known.indices[texts.known.offsets[row] : texts.known.offsets[row + 1]]
        taken = _search(tables, sparse, dense, row, known, asked > 0, scratch)
        for number in range(taken):
            node, at = scratch.found[number], out.offsets[done] + number
            out.columns[at], out.proposed[at] = node, scratch.stamps[node, _PROPOSED] == stamp
            for track in range(3):
                out.features[at, track] = _logit(scratch.paths[node, track])
            for kind in range(2):
                out.features[at, 3 + kind] = scratch.steps[node, kind]
                out.features[at, 5 + kind] = scratch.mentioned[2 * node + kind]
            out.features[at, 7] = math.log(np.float32(tables.parents.offsets[node + 1] - tables.parents.offsets[node]))
        for at in range(mentions.offsets[row], mentions.offsets[row + 1]):
            scratch.mentioned[mentions.indices[at]] = 0
        out.offsets[done + 1] = out.offsets[done] + taken
        done += 1
    return done


@inner_kernel
def _mark_with_ancestors(nodes: Rows, row: int, kind: int, parents: Rows, scratch: _Scratch) -> int:
    """Stamp a text's nodes and all above them. Gives their number."""
    stamps, queue, count, climbed = scratch.stamps, scratch.found, 0, 0
    for at in range(nodes.offsets[row], nodes.offsets[row + 1]):
        if stamps[nodes.indices[at], kind] != row + 1:
            stamps[nodes.indices[at], kind], queue[count] = row + 1, nodes.indices[at]
            count += 1
    while climbed < count:
        for edge in range(parents.offsets[queue[climbed]], parents.offsets[queue[climbed] + 1]):
            if stamps[parents.indices[edge], kind] != row + 1:
                stamps[parents.indices[edge], kind], queue[count] = row + 1, parents.indices[edge]
                count += 1
        climbed += 1
    return count


@inner_kernel
def _search(
    tables: SearchTables, sparse: SparseSteps, dense: DenseSteps, row: int, known: np.ndarray, asks_more: bool,
    scratch: _Scratch,
) -> int:  # fmt: skip
    """Leave one text's candidates in `found`, in rising order. Gives their number."""
    stamps, paths, stamp = scratch.stamps, scratch.paths, row + 1
    heaped, opened, taken, ranked, likely = 0, -1, 0, 0, True
    while True:
        if opened < len(known):  # first the root, then the known nodes
            node = len(tables.levels) - 1 if opened < 0 else known[opened]
            paths[node, 0] = paths[node, 1] = paths[node, 2] = 0
            opened += 1
            if tables.with_known and node < tables.num_labels:
                scratch.steps[node, 0] = scratch.steps[node, 1] = 0
                _insert(scratch.found, taken, node)
                taken += 1
        else:
            if not heaped:
                return taken
            node, least = scratch.heap_nodes[0], tables.log_floor if ranked < MOST_CANDIDATES else _LOG_HALF
            # Scores only fall, so after the first unlikely node the walk goes only to those that were asked for.
            likely = likely and (scratch.heap_scores[0] >= least or ranked < tables.top_k)
            if not (likely or asks_more):
                return taken
            heaped -= 1
            _sift_down(scratch.heap_scores, scratch.heap_nodes, heaped)
            if not (likely or _is_asked_for(stamps, node, stamp)):
                continue
            for kind in range(2):
                paths[node, 1 + kind] = _extend_path(tables.parents, paths, node, 1 + kind, scratch.steps[node, kind])
            if node < tables.num_labels:
                _insert(scratch.found, taken, node)
                taken, ranked = taken + 1, ranked + 1
        for edge in range(tables.children.offsets[node], tables.children.offsets[node + 1]):
            child = np.uint32(tables.children.indices[np.uint32(edge)])
            if stamps[child, _EXCLUDED] == stamp or tables.levels[child] < tables.from_level:
                continue
            if not (likely or _is_asked_for(stamps, child, stamp)):
                continue
            if stamps[child, _MET] != stamp:
                stamps[child, _MET] = stamp
                stamps[child, _WAITING] = tables.parents.offsets[child + 1] - tables.parents.offsets[child]
            stamps[child, _WAITING] -= 1
            if not stamps[child, _WAITING]:
                step = _score_step(tables.sparse_share, sparse, dense, row, child, scratch)
                paths[child, 0] = _extend_path(tables.parents, paths, child, 0, step)
                _sift_up(scratch.heap_scores, scratch.heap_nodes, heaped, paths[child, 0], child)
                heaped += 1


@inner_kernel
def _is_asked_for(stamps: np.ndarray, node: int, stamp: int) -> bool:
    return stamps[node, _REQUIRED] == stamp or stamps[node, _PROPOSED] == stamp


@inner_kernel
def _score_step(
    sparse_share: np.float32, sparse: SparseSteps, dense: DenseSteps, row: int, node: int, scratch: _Scratch
) -> float:
    """Leave the sparse and the dense logit of the step to a node in `steps`. Gives their blend."""
    position, own_mention = sparse.weights.positions[node], scratch.mentioned[2 * node]
    region = position // REGION
    if scratch.scored_for[region] != row + 1:
        scratch.scored_for[region], own = row + 1, slice(sparse.terms.offsets[row], sparse.terms.offsets[row + 1])
        products = scratch.products[region * REGION : (region + 1) * REGION]
        score_region(
            sparse.weights, region, sparse.terms.indices[own], sparse.terms.values[own], products, scratch.slots
        )
    margin = linear_margin(scratch.products[position], sparse.gains[node], own_mention, scratch.mentioned[2 * node + 1])
    logit = dense.biases[node]
    for channel in range(dense.texts.shape[1]):
        logit += dense.texts[row, channel] * dense.nodes[node, channel]
    if own_mention > 0:
        logit = max(logit, np.float32(MENTIONED_FLOOR))
    scratch.steps[node, 0], scratch.steps[node, 1] = MARGIN_SCALE * margin, logit
    return logit + sparse_share * (scratch.steps[node, 0] - logit)


@inner_kernel
def _extend_path(parents: Rows, paths: np.ndarray, node: int, track: int, logit: np.float32) -> np.float32:
    """A node's log-probability. A step was learned where any parent holds, so it starts from the best parent."""
    best, worst = np.float32(-np.inf), np.float32(0)
    for edge in range(parents.offsets[node], parents.offsets[node + 1]):
        best, worst = max(best, paths[parents.indices[edge], track]), min(worst, paths[parents.indices[edge], track])
    return np.minimum(best + np.minimum(logit, np.float32(0)) - np.log(np.float32(1) + np.exp(-abs(logit))), worst)


@inner_kernel
def _logit(log: float) -> float:
    return min(max(log - math.log(-math.expm1(log)), -2 * LOGIT_LIMIT), LOGIT_LIMIT) if log < 0 else LOGIT_LIMIT


@inner_kernel
def _insert(ordered: np.ndarray, at: int, value: int) -> None:
    while at and ordered[at - 1] > value:
        ordered[at] = ordered[at - 1]
        at -= 1
    ordered[at] = value


@inner_kernel
def _sift_up(scores: np.ndarray, nodes: np.ndarray, at: int, score: float, node: int) -> None:
    while at and scores[(at - 1) >> 1] < score:
        scores[at], nodes[at] = scores[(at - 1) >> 1], nodes[(at - 1) >> 1]
        at = (at - 1) >> 1
    scores[at], nodes[at] = score, node


@inner_kernel
def _sift_down(scores: np.ndarray, nodes: np.ndarray, last: int) -> None:
    """Fill the heap's top with its last entry."""
    at = 0
    while 2 * at + 1 < last:
        child = 2 * at + 1
        if child + 1 < last and scores[child + 1] > scores[child]:
            child += 1
        if scores[child] <= scores[last]:
            break
        scores[at], nodes[at], at = scores[child], nodes[child], child
    scores[at], nodes[at] = scores[last], nodes[last]
