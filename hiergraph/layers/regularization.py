"""Recursive regularization, which draws each label's weights towards its parents'."""

from torch import Tensor, nn

from hiergraph.layers.hierarchy import checked_edges
from hiergraph.layers.precision import widened


class RecursiveRegularization(nn.Module):
    """Compute half the sum of the squared distances between the weights of parents and of their children.

    The penalty of [Gopal and Yang (2013)](https://doi.org/10.1145/2487575.2487644), on a tree or a DAG:

    ```text
    penalty = 1/2 * sum over the edges (p, c) of ||weight[p] - weight[c]||^2
    ```

    Args:
        edge_index: `[2, edges]`, from parents to children. An edge that is given twice counts once.

    Shapes:
        - `weight`: `[labels, *]`, such as that of a last `Linear`.
        - output: a scalar.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import RecursiveRegularization
        >>> penalty = RecursiveRegularization(torch.tensor([[0], [1]]))
        >>> float(penalty(torch.tensor([[0.0, 0.0], [3.0, 4.0]])))
        12.5
    """

    edge_index: Tensor

    def __init__(self, edge_index: Tensor) -> None:
        super().__init__()
        self.register_buffer("edge_index", checked_edges(edge_index), persistent=False)

    def reset_parameters(self) -> None:
        """Do nothing, since the penalty has no weights."""

    def forward(self, weight: Tensor) -> Tensor:
        """Compute the penalty.

        Returns:
            A scalar, to add to a loss with a small factor.
        """
        weight = widened(weight)
        differences = weight.index_select(0, self.edge_index[0]) - weight.index_select(0, self.edge_index[1])
        return differences.square().sum() / 2
