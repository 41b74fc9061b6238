"""The max constraint of C-HMCNN, and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.hierarchy import edges_by_level
from hiergraph.layers.precision import widened


class MaxConstraint(nn.Module):
    """Give each label the best score at or below it, so that no label scores above an ancestor.

    The constraint of [C-HMCNN (Giunchiglia and Lukasiewicz, 2020)](https://arxiv.org/abs/2010.10151):

    ```text
    out[a] = max of scores[b] over b = a and the descendants b of a
    ```

    It passes up the levels of a tree or a DAG, in time linear in the edges. Of equal scores, one gets the gradient.

    Args:
        edge_index: `[2, edges]`, from parents to children.
        num_labels: The number of labels.

    Shapes:
        - `scores`: `[*, labels]`, logits or probabilities.
        - output: the same.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import MaxConstraint
        >>> constraint = MaxConstraint(torch.tensor([[0, 0], [1, 2]]), num_labels=3)
        >>> constraint(torch.tensor([[0.25, 0.75, 0.5]])).tolist()
        [[0.75, 0.75, 0.5]]
    """

    edge_index: Tensor
    offsets: list[int]

    def __init__(self, edge_index: Tensor, num_labels: int) -> None:
        super().__init__()
        edges = edges_by_level(edge_index, num_labels)
        self.num_labels = num_labels
        self.offsets = edges.offsets
        self.register_buffer("edge_index", edges.edge_index, persistent=False)

    def reset_parameters(self) -> None:
        """Do nothing, since the layer has no weights."""

    def forward(self, scores: Tensor) -> Tensor:
        """Apply the constraint.

        Returns:
            The constrained scores, in the shape of `scores`.
        """
        if scores.size(-1) != self.num_labels:
            raise ValueError(f"expected scores for {self.num_labels} labels, got {scores.size(-1)}")
        # Only the last step needs a gradient, so autograd keeps one index for each score and no level's copy.
        sources = self._best_below(scores.detach().reshape(-1, self.num_labels).t())
        return scores.gather(-1, sources.t().reshape(scores.shape))

    def _best_below(self, scores: Tensor) -> Tensor:
        """For scores of `[labels, documents]`, the label at or below each that has the best."""
        best = scores.clone(memory_format=torch.contiguous_format)
        sources = torch.arange(self.num_labels, device=scores.device).unsqueeze(1).repeat(1, scores.size(1))
        for level in range(len(self.offsets) - 1, 0, -1):
            edges = self.edge_index[:, self.offsets[level - 1] : self.offsets[level]]
            targets = edges[0].unsqueeze(1).expand(-1, scores.size(1))
            offered = best.index_select(0, edges[1])
            before = best.index_select(0, edges[0])
            best.scatter_reduce_(0, targets, offered, "amax")
            after = best.index_select(0, edges[0])
            # An edge offers its child's source if that wins, its parent's own if no child does, and otherwise none.
            offers = torch.where(offered == after, sources.index_select(0, edges[1]), -1)
            offers = torch.where(after > before, offers, sources.index_select(0, edges[0]))
            sources.scatter_reduce_(0, targets, offers, "amax", include_self=False)
        return sources

    def extra_repr(self) -> str:
        return f"num_labels={self.num_labels}"


class MaxConstraintLoss(nn.Module):
    """Compute a binary cross entropy in which a true label may lean on its true descendants, and on no false one.

    The loss of [C-HMCNN (Giunchiglia and Lukasiewicz, 2020)](https://arxiv.org/abs/2010.10151). With `h` the sigmoid
    of the logits, `y` the target, and `b` running over the label `a` and its descendants:

    ```text
    loss[a] = -y[a] log(max of y[b] h[b]) - (1 - y[a]) log(1 - max of h[b])
    ```

    Predict with `MaxConstraint`, which the attribute `constraint` is.

    Args:
        edge_index: `[2, edges]`, from parents to children.
        num_labels: The number of labels.

    Shapes:
        - `logits`: `[*, labels]`, before the constraint.
        - `target`: the same, of 0 and 1, with every true label's ancestors.
        - output: a scalar.

    Examples:
        The parent's own logit does not matter, since its true child has a better one.

        >>> import torch
        >>> from hiergraph.layers import MaxConstraintLoss
        >>> loss = MaxConstraintLoss(torch.tensor([[0], [1]]), num_labels=2)
        >>> round(float(loss(torch.tensor([[-9.0, 0.0]]), torch.tensor([[1, 1]]))), 3)
        0.693
    """

    def __init__(self, edge_index: Tensor, num_labels: int) -> None:
        super().__init__()
        self.constraint = MaxConstraint(edge_index, num_labels)

    def reset_parameters(self) -> None:
        """Do nothing, since the loss has no weights."""

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        """Compute the loss of a batch.

        Returns:
            A scalar, the mean over all documents and labels.
        """
        if logits.shape != target.shape:
            raise ValueError("logits and target must have the same shape")
        logits = widened(logits)
        is_true = target > 0
        among_true = self.constraint(logits.masked_fill(~is_true, float("-inf")))
        constrained = torch.where(is_true, among_true, self.constraint(logits))
        return functional.binary_cross_entropy_with_logits(constrained, is_true.to(logits.dtype))
