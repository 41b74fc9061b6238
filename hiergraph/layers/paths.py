"""Batches of label paths, for training a decoder with teacher forcing."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.layers.hierarchy import edges_by_level

# What `cross_entropy` ignores by default.
_IGNORED = -100


class PaddedPaths(NamedTuple):
    """Paths from the top of a taxonomy, each in a row.

    Attributes:
        documents: `[paths]`, the document of each path, rising.
        labels: `[paths, length]`, the input of `PathDecoder`. A short path is padded with the label 0.
        targets: `[paths, 1 + length]`, the next token at each step: the labels, the end token `num_labels`, then -100.
    """

    documents: Tensor
    labels: Tensor
    targets: Tensor


def padded_paths(target: Tensor, edge_index: Tensor) -> PaddedPaths:
    """List every path from the top that runs through a document's labels until none of them lies below.

    In a DAG a label may end several paths. A document without labels has one path, which ends at once.

    Args:
        target: `[documents, labels]`, nonzero for the true labels and all their ancestors.
        edge_index: `[2, edges]`, from parents to children.

    Returns:
        The paths, padded to the longest.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import padded_paths
        >>> paths = padded_paths(torch.tensor([[1, 1, 1], [1, 0, 0]]), edge_index=torch.tensor([[0, 0], [1, 2]]))
        >>> paths.documents.tolist(), paths.targets.tolist()
        ([0, 0, 1], [[0, 1, 3], [0, 2, 3], [0, 3, -100]])
    """
    is_true = target != 0
    num_documents, num_labels = is_true.shape
    parents, children = edges_by_level(edge_index, num_labels).edge_index.to(target.device)
    if (is_true[:, children] & ~is_true[:, parents]).any():
        raise ValueError("target has a label without its parent; add the ancestors, as Taxonomy.encode does")
    # The start of every path is one more label, above the top ones.
    top = is_true.new_ones(num_labels).index_fill(0, children, False).nonzero().squeeze(1)
    parents, order = torch.cat([parents, torch.full_like(top, num_labels)]).sort(stable=True)
    children = torch.cat([children, top])[order]
    offsets = functional.pad(parents.bincount(minlength=num_labels + 1).cumsum(0), (1, 0))

    documents = torch.arange(num_documents, device=target.device)
    paths = documents.new_full((num_documents, 1), num_labels)
    ended_documents = [documents[:0]]
    ended_paths = [paths[:0]]
    while len(paths):
        starts = offsets[paths[:, -1]]
        counts = offsets[paths[:, -1] + 1] - starts
        rows = torch.repeat_interleave(counts)
        steps = children[torch.arange(len(rows), device=rows.device) + (starts + counts - counts.cumsum(0))[rows]]
        goes_on = is_true[documents[rows], steps]
        has_ended = rows[goes_on].bincount(minlength=len(paths)) == 0
        ended_documents.append(documents[has_ended])
        ended_paths.append(functional.pad(paths[has_ended, 1:], (0, 1), value=num_labels))
        documents = documents[rows[goes_on]]
        paths = torch.cat([paths[rows[goes_on]], steps[goes_on].unsqueeze(1)], 1)

    width = ended_paths[-1].size(1)
    targets = torch.cat([functional.pad(each, (0, width - each.size(1)), value=_IGNORED) for each in ended_paths])
    documents, order = torch.cat(ended_documents).sort(stable=True)
    targets = targets[order]
    labels = targets[:, :-1]
    return PaddedPaths(documents, labels.where((labels >= 0) & (labels < num_labels), 0), targets)
