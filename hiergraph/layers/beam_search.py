"""An autoregressive walk along the edges of a taxonomy."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Beams(NamedTuple):
    """The open paths of all documents, which are all of one length.

    Attributes:
        documents: `[beams]`, the document of each path, in rising order.
        paths: `[beams, length]`, its labels from the top. The first step has length 0.
        origins: `[beams]`, the row of the previous step that it extends, for scorers that keep a state.
    """

    documents: Tensor
    paths: Tensor
    origins: Tensor


Scorer = Callable[[Beams], Tensor]


class BeamSearch(nn.Module):
    """Finds each label's most probable path from the top of a tree or DAG, for all documents in one batch.

    Args:
        edge_index: Edges from parent to child.
        num_labels: The number of labels.
        width: How many paths of each document go on at each step, besides the known ones.
    """

    offsets: Tensor
    targets: Tensor
    last_parent: Tensor

    def __init__(self, edge_index: Tensor, num_labels: int, width: int = 10) -> None:
        super().__init__()
        if width < 1:
            raise ValueError(f"width must be 1 or more, got {width}")
        self.num_labels, self.width = num_labels, width
        # The node `num_labels` is a root above the top level.
        last_parent = edge_index.new_full((num_labels,), num_labels)
        last_parent.scatter_reduce_(0, edge_index[1], edge_index[0], "amax", include_self=False)
        top = (last_parent == num_labels).nonzero().flatten()
        sources, order = torch.cat([edge_index[0], last_parent[top]]).sort(stable=True)
        bounds = torch.arange(num_labels + 2, device=edge_index.device)
        self.register_buffer("offsets", torch.searchsorted(sources, bounds), persistent=False)
        self.register_buffer("targets", torch.cat([edge_index[1], top])[order], persistent=False)
        self.register_buffer("last_parent", last_parent, persistent=False)

    @torch.no_grad()
    def forward(
        self, scorer: Scorer, num_documents: int, known: Tensor | None = None, blocked: Tensor | None = None
    ) -> Tensor:
        """`[documents, labels]`: the log-probability of the best path found to each label, or -inf.

        Args:
            scorer: Takes `Beams`, and gives `[beams, labels]` log-probabilities of the next label. Only the
                columns of a path's children are read.
            num_documents: The size of the batch.
            known: `[documents, labels]`, closed under ancestors. Each known label is a prefix of probability 1;
                in a DAG its path runs through its parent with the highest id.
            blocked: `[documents, labels]`, the labels that no path may enter.
        """
        documents = torch.arange(num_documents, device=self.offsets.device)
        beams = Beams(documents, documents.new_empty(num_documents, 0), documents)
        nodes, totals = torch.full_like(documents, self.num_labels), torch.zeros_like(documents, dtype=torch.float)
        best = totals.new_full((num_documents, self.num_labels), -torch.inf)
        fan_out = self.offsets.diff()
        while len(nodes):
            origins = torch.repeat_interleave(fan_out[nodes])
            children = self.targets[self.offsets[nodes][origins] + rank_in_group(origins)]
            documents, totals = beams.documents[origins], totals[origins] + scorer(beams)[origins, children].float()
            given = torch.zeros_like(origins, dtype=torch.bool) if known is None else known[documents, children]
            forced = given & (self.last_parent[children] == nodes[origins])
            closed = given if blocked is None else given | blocked[documents, children]
            totals = totals.masked_fill(closed, -torch.inf).masked_fill(forced, 0)
            best.view(-1).scatter_reduce_(0, documents * self.num_labels + children, totals, "amax")
            kept = self._best_open(documents, totals, forced, (fan_out[children] > 0) & (totals > -torch.inf))
            nodes, totals, origins = children[kept], totals[kept], origins[kept]
            beams = Beams(documents[kept], torch.cat([beams.paths[origins], nodes.unsqueeze(1)], 1), origins)
        return best

    def _best_open(self, documents: Tensor, totals: Tensor, forced: Tensor, is_open: Tensor) -> Tensor:
        """The places of the forced paths that can go on, and of each document's best others."""
        free = (is_open & ~forced).nonzero().flatten()
        free = free[totals[free].argsort(descending=True, stable=True)]
        free = free[documents[free].argsort(stable=True)]
        best = free[rank_in_group(documents[free]) < self.width]
        return (is_open & forced).index_fill_(0, best, True).nonzero().flatten()


def rank_in_group(groups: Tensor) -> Tensor:
    """0, 1, 2 and so on within each run of a sorted tensor."""
    return torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
