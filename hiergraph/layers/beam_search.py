"""Beam search along the edges of a taxonomy."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hiergraph.layers.hierarchy import edges_by_level


class Beams(NamedTuple):
    """The paths that a beam search is extending, for all documents of a batch. All have the same length.

    Attributes:
        documents: `[beams]`, the document of each path, in ascending order.
        paths: `[beams, length]`, its labels from the top. The first step has length 0.
        origins: `[beams]`, the row of the previous step that it extends, for scorers that keep a state.
    """

    documents: Tensor
    paths: Tensor
    origins: Tensor


Scorer = Callable[[Beams], Tensor]


class BeamSearch(nn.Module):
    """Score each label of a tree or DAG by the most probable path to it that a beam search finds.

    This is the decoding of [HECTOR (Ostapuk et al., 2024)](https://dblp.org/search?q=Follow+the+Path+Hierarchy-Aware+Extreme+Multi-Label+Completion),
    restricted to the edges of the taxonomy. Over the paths `l_1, ..., l_n` from the top level to a label:

    ```text
    score(label) = max over paths of sum_t log p(l_t | l_1, ..., l_(t-1), document)
    ```

    A known label scores 0, and the sum starts again from it.

    Args:
        edge_index: `[2, edges]`, from parent to child.
        num_labels: The number of labels.
        width: How many paths of each document are extended at each step, besides the known and followed ones.
        per_prefix: Give each known label a beam of that width for the paths that go on from it. By default all of a
            document's paths compete for one beam.

    Shapes:
        - `known`, `blocked` and `followed`: `[documents, labels]`, boolean.
        - output: `[documents, labels]`.

    Examples:
        Label 0 is the parent of labels 1 and 2, and the scorer gives every step a probability of 0.5.

        >>> import torch
        >>> from hiergraph.layers import BeamSearch
        >>> search = BeamSearch(torch.tensor([[0, 0], [1, 2]]), num_labels=3)
        >>> def scorer(beams):
        ...     return torch.full((len(beams.documents), 3), 0.5).log()
        >>> search(scorer, num_documents=1).exp()
        tensor([[0.5000, 0.2500, 0.2500]])
        >>> search(scorer, num_documents=1, known=torch.tensor([[True, False, False]])).exp()
        tensor([[1.0000, 0.5000, 0.5000]])
    """

    offsets: Tensor
    targets: Tensor
    last_parent: Tensor

    def __init__(self, edge_index: Tensor, num_labels: int, width: int = 10, *, per_prefix: bool = False) -> None:
        super().__init__()
        if width < 1:
            raise ValueError(f"width must be 1 or more, got {width}")
        self.num_labels, self.width, self.per_prefix = num_labels, width, per_prefix
        edges_by_level(edge_index, num_labels)  # refuses edges that run both ways, and self-loops
        # The node `num_labels` is a root above the top level.
        last_parent = edge_index.new_full((num_labels,), num_labels)
        last_parent.scatter_reduce_(0, edge_index[1], edge_index[0], "amax", include_self=False)
        top = (last_parent == num_labels).nonzero().flatten()
        sources, order = torch.cat([edge_index[0], last_parent[top]]).sort(stable=True)
        bounds = torch.arange(num_labels + 2, device=edge_index.device)
        self.register_buffer("offsets", torch.searchsorted(sources, bounds), persistent=False)
        self.register_buffer("targets", torch.cat([edge_index[1], top])[order], persistent=False)
        self.register_buffer("last_parent", last_parent, persistent=False)

    def reset_parameters(self) -> None:
        """Do nothing, since the search has no weights."""

    @torch.no_grad()
    def forward(
        self,
        scorer: Scorer,
        num_documents: int,
        known: Tensor | None = None,
        blocked: Tensor | None = None,
        followed: Tensor | None = None,
    ) -> Tensor:
        """Run the search for a batch of documents.

        Args:
            scorer: Takes `Beams`, and gives `[beams, labels]` log-probabilities of the next label. Only the
                columns of a path's children are read.
            num_documents: The size of the batch.
            known: `[documents, labels]`, closed under ancestors. Each known label is a prefix of probability 1;
                in a DAG its path runs through its parent with the highest id.
            blocked: `[documents, labels]`, the labels that no path may enter.
            followed: `[documents, labels]`, closed under ancestors: labels to reach even outside the beam.

        Returns:
            `[documents, labels]`, the log-probability of the best path found to each label, or -inf if none was.
        """
        documents = torch.arange(num_documents, device=self.offsets.device)
        beams = Beams(documents, documents.new_empty(num_documents, 0), documents)
        nodes, totals = torch.full_like(documents, self.num_labels), torch.zeros_like(documents, dtype=torch.float)
        best = totals.new_full((num_documents, self.num_labels), -torch.inf)
        # `trailing` paths have run through last parents alone, so each label has one.
        fan_out, trailing = self.offsets.diff(), torch.ones_like(documents, dtype=torch.bool)
        # The paths of one group compete for a beam.
        groups = documents * (self.num_labels + 1) + self.num_labels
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
            groups = groups[origins]
            if self.per_prefix:
                groups = groups.where(~forced, documents * (self.num_labels + 1) + children)
            inside = (is_open & forced).index_fill_(0, self._best(groups, totals, is_open & ~forced), True)
            if followed is not None:
                trailing = trailing[origins] & direct
                inside |= is_open & trailing & followed[documents, children]
                trailing = trailing[inside]
            kept = inside.nonzero().flatten()
            nodes, totals, origins, groups = children[kept], totals[kept], origins[kept], groups[kept]
            beams = Beams(documents[kept], torch.cat([beams.paths[origins], nodes.unsqueeze(1)], 1), origins)
        return best

    def _best(self, groups: Tensor, totals: Tensor, among: Tensor) -> Tensor:
        """Return the indices of each group's `width` best paths, out of those that `among` marks."""
        free = among.nonzero().flatten()
        free = free[totals[free].argsort(descending=True, stable=True)]
        free = free[groups[free].argsort(stable=True)]
        return free[rank_in_group(groups[free]) < self.width]


def rank_in_group(groups: Tensor) -> Tensor:
    """Number the items of each run of equal values in a sorted tensor: 0, 1, 2 and so on."""
    return torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
