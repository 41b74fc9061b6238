"""Passing scores along the edges of a taxonomy, level by level."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter


class Hierarchy(nn.Module):
    """Minima and maxima over parents and children. Every score is a log-probability, `[labels, documents]`.

    Args:
        edge_index: Edges from parent to child.
        levels: The level of each label, in rising order.
    """

    parent: Tensor
    child: Tensor

    def __init__(self, edge_index: Tensor, levels: Tensor) -> None:
        super().__init__()
        child, order = edge_index[1].sort(stable=True)
        self.register_buffer("parent", edge_index[0, order], persistent=False)
        self.register_buffer("child", child, persistent=False)
        ends = levels.bincount()[1:].cumsum(0)
        labels, edges = ends.tolist(), torch.searchsorted(child, ends).tolist()
        self.spans = [(slice(*labels[at : at + 2]), slice(*edges[at : at + 2])) for at in range(len(labels) - 1)]

    def lowest_parent(self, scores: Tensor) -> Tensor:
        """The lowest score among each label's parents; 0 at the top level."""
        return scatter(scores[self.parent], self.child, dim_size=len(scores), reduce="min")

    def cap(self, scores: Tensor) -> Tensor:
        """Lower each label to its lowest ancestor."""
        scores = scores.clone()
        for labels, edges in self.spans:
            scores[labels] = scores[labels].minimum(self._above(scores, labels, edges))
        return scores

    def walk(self, steps: Tensor, *, from_best: bool = False) -> Tensor:
        """A label's score is its step plus its lowest parent's score, or plus its best parent's up to the lowest's."""
        scores = steps.clone()
        for labels, edges in self.spans:
            lowest = self._above(scores, labels, edges)
            start = self._above(scores, labels, edges, "max") if from_best else lowest
            scores[labels] = lowest.minimum(scores[labels] + start)
        return scores

    def lift(self, scores: Tensor) -> Tensor:
        """Raise each label to its highest descendant."""
        scores = scores.clone()
        for _, edges in reversed(self.spans):
            below = scores[self.child[edges]]
            scores.scatter_reduce_(0, self.parent[edges, None].expand_as(below), below, "amax")
        return scores

    def _above(self, scores: Tensor, labels: slice, edges: slice, reduce: str = "min") -> Tensor:
        targets = self.child[edges] - labels.start
        return scatter(scores[self.parent[edges]], targets, dim_size=labels.stop - labels.start, reduce=reduce)
