"""Checking the `edge_index` of a taxonomy, and sorting it by level."""

from typing import NamedTuple

import torch
from torch import Tensor


class LevelledEdges(NamedTuple):
    """A taxonomy's distinct edges, by the level of their children from the top down.

    Attributes:
        edge_index: `[2, edges]`, from parents to children.
        offsets: Where the edges into each level start, from the second level on, and then where the last end.
    """

    edge_index: Tensor
    offsets: list[int]


def checked_edges(edge_index: Tensor, num_labels: int | None = None) -> Tensor:
    """The distinct edges, once they are known to join labels."""
    edge_index = torch.as_tensor(edge_index)
    if edge_index.dim() != 2 or len(edge_index) != 2 or (edge_index.numel() and edge_index.is_floating_point()):
        found = f"{edge_index.dtype} of the shape {list(edge_index.shape)}"
        raise ValueError(f"edge_index must be whole numbers of the shape [2, edges], got {found}")
    if not edge_index.numel():
        return edge_index.long()
    if edge_index.min() < 0 or (num_labels is not None and edge_index.max() >= num_labels):
        allowed = "0 or more" if num_labels is None else f"from 0 to {num_labels - 1}"
        raise ValueError(f"edge_index has labels from {edge_index.min()} to {edge_index.max()}; they must be {allowed}")
    size = int(edge_index.max()) + 1
    pairs = (edge_index[0].long() * size + edge_index[1]).unique()
    return torch.stack([pairs // size, pairs % size])


def edges_by_level(edge_index: Tensor, num_labels: int) -> LevelledEdges:
    """Sort the edges of a tree or a DAG. A label's level is the length of its longest path from the top."""
    edge_index = checked_edges(edge_index, num_labels)
    parents, children = edge_index
    levels = torch.zeros(num_labels, dtype=torch.long, device=edge_index.device)
    # Each round takes away the edges from the labels that have no parent left.
    while len(parents):
        has_parent = torch.zeros_like(levels, dtype=torch.bool).index_fill(0, children, True)
        stays = has_parent[parents]
        if stays.all():
            raise ValueError(
                f"edge_index has a cycle or a self-loop at or above the label {parents[0]}; "
                "give each edge once, from the parent to the child"
            )
        levels += has_parent
        parents = parents[stays]
        children = children[stays]
    child_levels = levels[edge_index[1]]
    offsets = child_levels.bincount(minlength=1).cumsum(0).tolist()
    return LevelledEdges(edge_index[:, child_levels.argsort(stable=True)], offsets)
