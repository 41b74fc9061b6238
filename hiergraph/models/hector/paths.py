"""A batch of documents' label paths, laid out for the path decoder."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hiergraph.arrays import Rows
from hiergraph.native import kernel
from hiergraph.scoring.query import Examples
from hiergraph.taxonomy import Taxonomy, last_column


class PathBatch(NamedTuple):
    """The inputs and targets of one training step of the path decoder.

    `labels` and `previous` are its input. `steps` are the flat places of its output that have a target.
    Target i is `targets[i]`, for the step `steps[rows[i]]`, after which comes the level `end_levels[i]`.
    """

    labels: Tensor
    previous: Tensor
    steps: Tensor
    rows: Tensor
    targets: Tensor
    end_levels: Tensor


class PathSampler:
    """Draws up to `most` of a document's most specific labels, and for each label on the way up one parent."""

    def __init__(self, taxonomy: Taxonomy, examples: Examples, most: int | None) -> None:
        self.taxonomy, self.examples, self.most = taxonomy, examples, most or len(taxonomy)
        self.reach = np.append(taxonomy.levels, 0)[last_column(taxonomy.children)]

    def draw(self, rows: np.ndarray) -> PathBatch:
        labels, parents, levels = self.examples.labels[rows], self.taxonomy.parents, self.taxonomy.levels
        inputs, previous, found = _draw(
            Rows.of(labels),
            self.examples.limits[rows],
            Rows.of(parents),
            levels,
            self.reach,
            torch.rand(2, labels.nnz).numpy(),
            self.most,
        )
        steps, step_rows = np.unique(found[:, 0] * (inputs.shape[1] + 1) + found[:, 1] + 1, return_inverse=True)
        parts = (inputs, previous, steps, step_rows, found[:, 2], found[:, 3])
        return PathBatch(*(torch.from_numpy(np.ascontiguousarray(part)) for part in parts))


@kernel
def _draw(
    labels: Rows,
    limits: np.ndarray,
    parents: Rows,
    levels: np.ndarray,
    reach: np.ndarray,
    noise: np.ndarray,
    most: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw the paths. `reach` is the level of a label's deepest child, and 0 for a leaf, which is never an input."""
    end, room = len(levels), np.diff(labels.offsets).max()
    inputs, previous = np.zeros((len(limits), room), np.int64), np.full((len(limits), room), -1, np.int64)
    link, place = np.zeros(end, np.int64), np.full(end + 1, -1, np.int64)
    goes_on, kept = np.zeros(end, np.bool_), np.zeros(end + 1, np.bool_)
    found: list[tuple] = []
    length = 0
    for row in range(len(limits)):
        start = labels.offsets[row]
        own = labels.indices[start : labels.offsets[row + 1]]
        # A softmax cannot learn one label without taking its siblings for false.
        own = own[levels[own] <= limits[row]]
        for at, label in enumerate(own):
            above = parents.indices[parents.offsets[label] : parents.offsets[label + 1]]
            link[label] = above[int(noise[0, start + at] * len(above))] if len(above) else end
            goes_on[above] = True
        shuffled = own[np.argsort(noise[1, start : start + len(own)])]
        for last in shuffled[~goes_on[shuffled]][:most]:
            label = np.int64(last)
            while label != end:
                kept[label], label = True, link[label]
        count = 0
        for label in own[kept[own]]:
            found.append((row, place[link[label]], np.int64(label), 0))
            for parent in parents.indices[parents.offsets[label] : parents.offsets[label + 1]]:
                if most > 1 and kept[parent] and parent != link[label]:
                    found.append((row, place[parent], np.int64(label), 0))
            if reach[label]:
                inputs[row, count], previous[row, count], place[label] = label, place[link[label]], count
                if not goes_on[label] and reach[label] <= limits[row]:
                    found.append((row, count, end, levels[label] + 1))
                count += 1
        length = max(length, count)
        goes_on[own] = kept[own] = False
    return inputs[:, :length], previous[:, :length], np.array(found)
