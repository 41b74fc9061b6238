"""A softmax among the children of each label of a tree."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.hierarchy import edges_by_level
from hiergraph.layers.precision import widened


class HierarchicalSoftmax(nn.Module):
    """Compute each label's log-probability in a tree, where a document takes one path from the top to a leaf.

    The factorization of [Morin and Bengio (2005)](https://proceedings.mlr.press/r5/morin05a.html). The top labels are
    siblings too, so the probabilities of all leaves add up to 1:

    ```text
    out[a] = out[parent of a] + logits[a] - logsumexp(logits of a and its siblings)
    ```

    Args:
        edge_index: `[2, edges]`, from parents to children. No label may have two parents.
        num_labels: The number of labels.

    Shapes:
        - `logits`: `[*, labels]`.
        - output: the same, in at least single precision. Pass it to `nll_loss` with each document's deepest label.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import HierarchicalSoftmax
        >>> softmax = HierarchicalSoftmax(torch.tensor([[0, 0], [2, 3]]), num_labels=4)
        >>> softmax(torch.zeros(1, 4)).exp().tolist()
        [[0.5, 0.5, 0.25, 0.25]]
    """

    parents: Tensor

    def __init__(self, edge_index: Tensor, num_labels: int) -> None:
        super().__init__()
        edges = edges_by_level(edge_index, num_labels)
        parents, children = edges.edge_index
        counts = children.bincount(minlength=num_labels)
        if (counts > 1).any():
            found = f"the label {counts.argmax()} has {counts.max()} parents"
            raise ValueError(f"HierarchicalSoftmax needs a tree, but {found}; on a DAG use MaxConstraintLoss")
        self.num_labels = num_labels
        self.rounds = (len(edges.offsets) - 1).bit_length()
        # One more label stands above the top ones, and is its own parent.
        above = children.new_full((num_labels + 1,), num_labels).scatter(0, children, parents)
        self.register_buffer("parents", above, persistent=False)

    def reset_parameters(self) -> None:
        """Do nothing, since the layer has no weights."""

    def forward(self, logits: Tensor) -> Tensor:
        """Compute the log-probabilities.

        Returns:
            One for each label, in the shape of `logits`.
        """
        if logits.size(-1) != self.num_labels:
            raise ValueError(f"expected logits for {self.num_labels} labels, got {logits.size(-1)}")
        logits = widened(logits)
        groups = self.parents[:-1].expand(logits.shape)
        zeros = functional.pad(torch.zeros_like(logits), (0, 1))
        highest = zeros.scatter_reduce(-1, groups, logits.detach(), "amax", include_self=False)
        shifted = logits - highest.gather(-1, groups)
        sums = zeros.scatter_add(-1, groups, shifted.exp())
        out = functional.pad(shifted - sums.gather(-1, groups).log(), (0, 1))
        above = self.parents
        for _ in range(self.rounds):  # each round doubles the length of the paths that are summed
            out = out + out.index_select(-1, above)
            above = above.index_select(0, above)
        return out.narrow(-1, 0, self.num_labels)

    def extra_repr(self) -> str:
        return f"num_labels={self.num_labels}"
