"""A batch of documents' label paths, laid out for the path decoder."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.corpus import Corpus
from hiergraph.native import kernel
from hiergraph.taxonomy import Taxonomy, last_column, reach


class Targets(NamedTuple):
    """Tokens, each with the row of `PathBatch.steps` at which it is, or could be, predicted."""

    rows: Tensor
    tokens: Tensor


class PathBatch(NamedTuple):
    """The inputs and targets of one training step of the path decoder.

    Attributes:
        labels: The decoder's input labels, `[documents, length]`.
        previous: The place in `labels` of each label's parent, or -1 at the top.
        steps: The places in the decoder's flattened output at which something is predicted.
        rows: For each of `targets`, its row of `steps`.
        targets: The true tokens whose siblings are all known: labels, or the end of a path.
        end_levels: For each of `targets` that ends a path, the level at which the path could have gone on.
        incomplete: The true labels below a document's limit, whose siblings are unknown.
        rejected: The rejected labels.
        unknown: The tokens that may or may not come next at a step, because the document's labels are incomplete.
    """

    labels: Tensor
    previous: Tensor
    steps: Tensor
    rows: Tensor
    targets: Tensor
    end_levels: Tensor
    incomplete: Targets
    rejected: Targets
    unknown: Targets


class _Role(IntEnum):
    """Why a label is on one of a document's paths."""

    TRUE = 1
    REJECTED = 2
    LEADS_TO_REJECTED = 3  # only an input: nothing is learned about it


class _Column(IntEnum):
    """The columns of the table of targets."""

    DOCUMENT = 0
    PLACE = 1  # of the input after which the token is predicted; -1 is the start
    TOKEN = 2
    END_LEVEL = 3
    ROLE = 4


_NUM_COLUMNS = len(_Column)


class _Tree(NamedTuple):
    """Each label's parents, its level, and the level of its deepest child, which is 0 for a leaf."""

    parents: Rows
    levels: np.ndarray
    child_levels: np.ndarray


class PathSampler:
    """Draws paths to up to `most` of a document's most specific labels, and to its rejected labels.

    Where a label has several parents, its path takes one at random.
    """

    def __init__(self, taxonomy: Taxonomy, corpus: Corpus, most: int | None) -> None:
        self.most = most or len(taxonomy)
        self.limits = corpus.matrices.limits
        child_levels = np.append(taxonomy.levels, 0)[last_column(taxonomy.children)]
        self.tree = _Tree(Rows.of(taxonomy.parents), taxonomy.levels, child_levels)
        # A row for each label, and a last one for the start of a path.
        self.children = sp.vstack([taxonomy.children, sp.csr_matrix(taxonomy.levels == 1)], "csr")
        true = corpus.matrices.closed
        rejected = corpus.matrices.rejected > true
        leading = reach(rejected, taxonomy.parents) > (true + rejected)
        roles = true * _Role.TRUE.value + rejected * _Role.REJECTED.value + leading * _Role.LEADS_TO_REJECTED.value
        self.roles = roles.astype(np.int8).sorted_indices()

    def draw(self, rows: np.ndarray) -> PathBatch:
        """Draw the paths of these documents."""
        roles = self.roles[rows]
        limits = self.limits[rows]
        parent_noise, order_noise = torch.rand(2, roles.nnz).numpy()
        inputs, previous, table = _draw(WeightedRows.of(roles), limits, self.tree, parent_noise, order_noise, self.most)

        documents = table[:, _Column.DOCUMENT]
        tokens = table[:, _Column.TOKEN]
        # Each document's output has the start token before its inputs.
        places = documents * (inputs.shape[1] + 1) + table[:, _Column.PLACE] + 1
        steps, step_rows = np.unique(places, return_inverse=True)
        is_rejected = table[:, _Column.ROLE] == _Role.REJECTED
        is_incomplete = ~is_rejected & (np.append(self.tree.levels, 0)[tokens] > limits[documents])
        is_complete = ~is_rejected & ~is_incomplete
        return PathBatch(
            labels=_tensor(inputs),
            previous=_tensor(previous),
            steps=_tensor(steps),
            rows=_tensor(step_rows[is_complete]),
            targets=_tensor(tokens[is_complete]),
            end_levels=_tensor(table[is_complete, _Column.END_LEVEL]),
            incomplete=Targets(_tensor(step_rows[is_incomplete]), _tensor(tokens[is_incomplete])),
            rejected=Targets(_tensor(step_rows[is_rejected]), _tensor(tokens[is_rejected])),
            unknown=self._unknown_tokens(inputs, steps, limits, step_rows, table),
        )

    def _unknown_tokens(
        self, inputs: np.ndarray, steps: np.ndarray, limits: np.ndarray, step_rows: np.ndarray, table: np.ndarray
    ) -> Targets:
        """At each step, the children below the document's limit that are no target, and the end if it may come.

        `table` is the table of targets, and `step_rows` has the row of `steps` for each.
        """
        end = len(self.tree.levels)
        if limits.min() >= self.tree.levels.max():
            return Targets(torch.zeros(0, dtype=torch.long), torch.zeros(0, dtype=torch.long))
        with_start = np.pad(inputs, ((0, 0), (1, 0)), constant_values=end)
        parents = with_start.ravel()[steps]
        step_limits = limits[steps // with_start.shape[1]]
        rows, children = self.children[parents].nonzero()
        shape = (len(steps), end + 1)
        target_cells = np.ravel_multi_index((step_rows, table[:, _Column.TOKEN]), shape)
        is_target = np.isin(np.ravel_multi_index((rows, children), shape), target_cells)
        is_unknown = (self.tree.levels[children] > step_limits[rows]) & ~is_target

        may_end = parents != end
        may_end[step_rows[table[:, _Column.ROLE] == _Role.TRUE]] = False  # there the path is known to go on, or to end
        ending_rows = np.flatnonzero(may_end)
        return Targets(
            rows=_tensor(np.append(rows[is_unknown], ending_rows)),
            tokens=_tensor(np.append(children[is_unknown], np.full(len(ending_rows), end))),
        )


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array))


@kernel
def _draw(
    roles: WeightedRows, limits: np.ndarray, tree: _Tree, parent_noise: np.ndarray, order_noise: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw each document's paths. Gives `PathBatch.labels`, `PathBatch.previous` and the table of targets."""
    end = len(tree.levels)  # the end token, which also stands for the parent of the top level
    most_inputs = np.diff(roles.offsets).max()
    inputs = np.zeros((len(limits), most_inputs), np.int64)
    previous = np.full((len(limits), most_inputs), -1, np.int64)
    drawn_parent = np.zeros(end, np.int64)
    place = np.full(end + 1, -1, np.int64)
    has_true_child = np.zeros(end, np.bool_)
    on_path = np.zeros(end, np.bool_)
    # A label is a target once for each parent, or once at the top, and may end a path.
    most_targets = (tree.parents.offsets[roles.indices + 1] - tree.parents.offsets[roles.indices] + 2).sum()
    table = np.zeros((most_targets, _NUM_COLUMNS), np.int64)
    num_targets = 0
    longest = 0
    for row in range(len(limits)):
        entries = slice(roles.offsets[row], roles.offsets[row + 1])
        labels = roles.indices[entries]
        own_roles = roles.values[entries]
        for at, label in enumerate(labels):
            parents = _parents_of(tree, label)
            drawn_parent[label] = parents[int(parent_noise[entries][at] * len(parents))] if len(parents) else end
            if own_roles[at] == _Role.TRUE:
                has_true_child[parents] = True

        num_paths = 0
        for at in np.argsort(order_noise[entries]):
            if own_roles[at] == _Role.REJECTED:
                _mark_path(labels[at], drawn_parent, on_path)
            elif own_roles[at] == _Role.TRUE and not has_true_child[labels[at]] and num_paths < most:
                _mark_path(labels[at], drawn_parent, on_path)
                num_paths += 1

        num_inputs = 0
        for at, label in enumerate(labels):  # parents come first
            if not on_path[label]:
                continue
            role = own_roles[at]
            if role != _Role.LEADS_TO_REJECTED:
                _set_target(table[num_targets], row, place[drawn_parent[label]], label, role)
                num_targets += 1
                for parent in _parents_of(tree, label):
                    if most > 1 and on_path[parent] and parent != drawn_parent[label]:
                        _set_target(table[num_targets], row, place[parent], label, role)
                        num_targets += 1
            if tree.child_levels[label] == 0:  # a leaf is never an input
                continue
            inputs[row, num_inputs] = label
            previous[row, num_inputs] = place[drawn_parent[label]]
            place[label] = num_inputs
            num_inputs += 1
            # A path is known to end only where every child is known to be false.
            if role == _Role.TRUE and not has_true_child[label] and tree.child_levels[label] <= limits[row]:
                _set_target(table[num_targets], row, place[label], end, role)
                table[num_targets, _Column.END_LEVEL] = tree.levels[label] + 1
                num_targets += 1
        longest = max(longest, num_inputs)
        has_true_child[labels] = False
        on_path[labels] = False
    return inputs[:, :longest], previous[:, :longest], table[:num_targets]


@kernel
def _parents_of(tree: _Tree, label: int) -> np.ndarray:
    return tree.parents.indices[tree.parents.offsets[label] : tree.parents.offsets[label + 1]]


@kernel
def _mark_path(last: int, drawn_parent: np.ndarray, on_path: np.ndarray) -> None:
    """Mark a label and the drawn parents above it."""
    label = np.int64(last)
    while label != len(on_path):
        on_path[label] = True
        label = drawn_parent[label]


@kernel
def _set_target(target: np.ndarray, document: int, place: int, token: int, role: int) -> None:
    target[_Column.DOCUMENT] = document
    target[_Column.PLACE] = place
    target[_Column.TOKEN] = token
    target[_Column.ROLE] = role
