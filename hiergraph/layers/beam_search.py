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
        self,
        scorer: Scorer,
        num_documents: int,
        known: Tensor | None = None,
        blocked: Tensor | None = None,
        followed: Tensor | None = None,
    ) -> Tensor:
        """`[documents, labels]`: the log-probability of the best path found to each label, or -inf.

        Args:
            scorer: Takes `Beams`, and gives `[beams, labels]` log-probabilities of the next label. Only the
                columns of a path's children are read.
            num_documents: The size of the batch.
            known: `[documents, labels]`, closed under ancestors. Each known label is a prefix of probability 1;
                in a DAG its path runs through its parent with the highest id.
            blocked: `[documents, labels]`, the labels that no path may enter.
            followed: `[documents, labels]`, closed under ancestors: labels to reach even outside the beam.
        """
        documents = torch.arange(num_documents, device=self.offsets.device)
        beams = Beams(documents, documents.new_empty(num_documents, 0), documents)
        nodes, totals = torch.full_like(documents, self.num_labels), torch.zeros_like(documents, dtype=torch.float)
        best = totals.new_full((num_documents, self.num_labels), -torch.inf)
        # `trailing` paths have run through last parents alone, so each label has one.
        fan_out, trailing = self.offsets.diff(), torch.ones_like(documents, dtype=torch.bool)
        while len(nodes):
            origins = torch.repeat_interleave(fan_out[nodes])
            children = self.targets[self.offsets[nodes][origins] + rank_in_group(origins)]
            documents, totals = beams.documents[origins], totals[origins] + scorer(beams)[origins, children].float()
            given = torch.zeros_like(origins, dtype=torch.bool) if known is None else known[documents, children]
            direct = self.last_parent[children] == nodes[origins]
            forced = given & direct
            closed = given if blocked is None else given | blocked[documents, children]
            totals = totals.masked_fill(closed, -torch.inf).masked_fill(forced, 0)
            best.view(-1).scatter_reduce_(0, documents * self.num_labels + children, totals, "amax")
            is_open = (fan_out[children] > 0) & (totals > -torch.inf)
            inside = (is_open & forced).index_fill_(0, self._best(documents, totals, is_open & ~forced), True)
            if followed is not None:
                trailing = trailing[origins] & direct
                inside |= is_open & trailing & followed[documents, children]
                trailing = trailing[inside]
            kept = inside.nonzero().flatten()
            nodes, totals, origins = children[kept], totals[kept], origins[kept]
            beams = Beams(documents[kept], torch.cat([beams.paths[origins], nodes.unsqueeze(1)], 1), origins)
        return best

    def _best(self, documents: Tensor, totals: Tensor, among: Tensor) -> Tensor:
        """The places of each document's `width` best paths."""
        free = among.nonzero().flatten()
        free = free[totals[free].argsort(descending=True, stable=True)]
        free = free[documents[free].argsort(stable=True)]
        return free[rank_in_group(documents[free]) < self.width]


def rank_in_group(groups: Tensor) -> Tensor:
    """0, 1, 2 and so on within each run of a sorted tensor."""
    return torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
