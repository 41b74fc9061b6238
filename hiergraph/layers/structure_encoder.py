"""Passing messages down and up a taxonomy."""

import copy

from torch import Tensor, nn
from torch_geometric.nn import GraphConv
from torch_geometric.utils import scatter

from hiergraph.layers.dropout import Dropout
from hiergraph.layers.reset import reset_children


class StructureEncoder(nn.Module):
    """Embed labels by a graph convolution down the taxonomy, and another up it.

    After the structure encoder of [HiAGM (Zhou et al., 2020)](https://aclanthology.org/2020.acl-main.104/), with any
    convolution of PyG's and a residual connection. Each layer computes:

    ```text
    x' = x + dropout(relu(down(x, edges, priors) + up(x, reversed edges)))
    ```

    Args:
        channels: The size of a label's embedding.
        num_layers: The number of layers, and so of steps that a message can take.
        conv: A convolution from `channels` to `channels`, which is copied and reset for each layer and direction.
            By default it is `GraphConv` with the mean.
        dropout: The dropout on what each layer adds.

    Shapes:
        - `x`: `[labels, channels]`, or `[documents, labels, channels]` where the convolution takes that.
        - `edge_index`: `[2, edges]`, from parents to children.
        - `edge_weight`: `[edges]`, for the way down, such as the `priors`. The convolution must take edge weights.
        - output: in the shape of `x`.

    Examples:
        >>> import torch
        >>> from torch_geometric.nn import GATConv
        >>> from hiergraph.layers import StructureEncoder
        >>> edge_index = torch.tensor([[0, 0], [1, 2]])
        >>> StructureEncoder(8, conv=GATConv(8, 8))(torch.randn(3, 8), edge_index).shape
        torch.Size([3, 8])
        >>> StructureEncoder.priors(edge_index, support=torch.tensor([4, 3, 1])).tolist()
        [0.75, 0.25]
    """

    def __init__(self, channels: int, num_layers: int = 1, conv: nn.Module | None = None, dropout: float = 0.0) -> None:
        super().__init__()
        conv = GraphConv(channels, channels, aggr="mean") if conv is None else conv
        self.down = nn.ModuleList(copy.deepcopy(conv) for _ in range(num_layers))
        self.up = nn.ModuleList(copy.deepcopy(conv) for _ in range(num_layers))
        self.dropout = Dropout(dropout)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialize the weights again."""
        reset_children(self)

    @staticmethod
    def priors(edge_index: Tensor, support: Tensor) -> Tensor:
        """Compute HiAGM's priors from `support`, the number of training documents with each label.

        Returns:
            For each edge, the child's share of the support of all its parent's children. Without any, they share alike.
        """
        counts = support[edge_index[1]].float()
        totals = scatter(counts, edge_index[0], dim_size=len(support))[edge_index[0]]
        siblings = edge_index[0].bincount()[edge_index[0]]
        return (counts / totals).where(totals > 0, 1 / siblings)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Pass the messages.

        Returns:
            The new embeddings, in the shape of `x`.
        """
        upwards = edge_index.flip(0)
        for down, up in zip(self.down, self.up):  # noqa: B905 (TorchScript knows no `strict`)
            from_parents = down(x, edge_index) if edge_weight is None else down(x, edge_index, edge_weight)
            x = x + self.dropout((from_parents + up(x, upwards)).relu())
        return x
