"""The graph convolution of HVHMC."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size, SparseTensor
from torch_geometric.utils import scatter

from hiergraph.layers.sparse import SparseRows


class LCGCNConv(MessagePassing):
    """Apply a graph convolution with symmetric normalization, and with no activation and no added self-loops.

    The product in Eq. 2 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/):

    ```text
    x' = D^-1/2 M D^-1/2 x W + b
    ```

    `M` is the weighted adjacency matrix, with a row for each target. `D` holds the summed weights of each node's
    incoming edges. On a bipartite graph, the `D` on the right holds those of each source's outgoing edges.
    Every form of graph takes one fused sparse product, unless the edge weights need a gradient or PyG's
    explainer is running.

    Args:
        in_channels: The size of an input vector.
        out_channels: The size of an output vector.
        cached: Keep the first call's normalized graph for all later calls, as `GCNConv` does.
        normalize: False computes `M x W + b`. Use it for batches sampled from a normalized graph.
        bias: Whether to add `b`.

    Shapes:
        - `x`: `[nodes, in_channels]`, or a pair of sources and targets. The targets give only their count.
        - `edge_index`: `[2, edges]`, or M as a torch sparse tensor or `SparseTensor` with a row for each target.
        - `edge_weight`: `[edges]`, beside a dense `edge_index`.
        - `size`: `(sources, targets)`, for a bipartite `edge_index`.
        - output: `[targets, out_channels]`.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import LCGCNConv
        >>> edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> conv = LCGCNConv(in_channels=8, out_channels=4)
        >>> conv(torch.randn(3, 8), edge_index, torch.tensor([1.0, 1.0, 2.0, 2.0])).shape
        torch.Size([3, 4])
    """

    def __init__(
        self, in_channels: int, out_channels: int, cached: bool = False, *, normalize: bool = True, bias: bool = True
    ) -> None:
        super().__init__(aggr="add")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.cached, self.normalize = cached, normalize
        self.lin = nn.Linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self._matrix: SparseRows | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialize the weights again, and drop the cached graph."""
        super().reset_parameters()
        nn.init.xavier_uniform_(self.lin.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        self._matrix = None

    def forward(
        self, x: Tensor | OptPairTensor, edge_index: Adj, edge_weight: OptTensor = None, size: Size = None
    ) -> Tensor:
        """Apply the convolution.

        Returns:
            `[targets, out_channels]`, the new features of the target nodes.
        """
        sources, targets = (x, None) if isinstance(x, Tensor) else x
        # The dense product goes on the side where the sparse one is narrower.
        narrows = self.out_channels < self.in_channels
        features = self.lin(sources) if narrows else sources
        if self._matrix is not None and not self.explain:
            out = self.message_and_aggregate(self._matrix, features)
        else:
            count = size[1] if size else len(sources if targets is None else targets)
            row, col, weight, shape = _entries(edge_index, edge_weight, (count, len(sources)), sources)
            if self.normalize:
                weight = _normalized(row, col, weight, shape, not isinstance(x, Tensor) or shape[0] != shape[1])
            if weight.requires_grad or self.explain:
                out = self.propagate(torch.stack([col, row]), x=features, edge_weight=weight, size=shape[::-1])
            else:
                matrix = SparseRows.from_entries(row, col, weight, shape)
                self._matrix = matrix if self.cached else None
                out = self.message_and_aggregate(matrix, features)
        if narrows:
            return out if self.bias is None else out + self.bias
        return nn.functional.linear(out, self.lin.weight, self.bias)

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        """Scale each source's features by the weight of its edge.

        Returns:
            `[edges, channels]`, one message for each edge.
        """
        return edge_weight.unsqueeze(1) * x_j

    def message_and_aggregate(self, adj_t: SparseRows, x: Tensor) -> Tensor:
        """Compute and sum the messages in one sparse product.

        Returns:
            `[targets, channels]`, the weighted sum of each target's sources.
        """
        return adj_t @ x


def _entries(
    graph: Adj, weight: Tensor | None, shape: tuple[int, int], like: Tensor
) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
    """Return the rows (targets), columns (sources), weights and shape of the adjacency matrix."""
    if isinstance(graph, SparseTensor):
        (row, col, weight), shape = graph.coo(), graph.sparse_sizes()
    elif graph.layout != torch.strided:
        entries = graph.to_sparse_coo().coalesce()
        (row, col), weight, shape = entries.indices(), entries.values(), (graph.size(0), graph.size(1))
    else:
        col, row = graph.long()
    dtype = torch.promote_types(like.dtype, torch.float)
    return row, col, like.new_ones(len(row), dtype=dtype) if weight is None else weight.to(dtype), shape


def _normalized(row: Tensor, col: Tensor, weight: Tensor, shape: tuple[int, int], bipartite: bool) -> Tensor:
    def scale(nodes: Tensor, count: int) -> Tensor:
        degree = scatter(weight, nodes, dim_size=count)
        return degree.where(degree > 0, torch.inf).rsqrt()

    left = scale(row, shape[0])
    return left[row] * weight * (scale(col, shape[1]) if bipartite else left)[col]
