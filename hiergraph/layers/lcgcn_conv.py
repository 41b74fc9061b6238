"""The graph convolution of HVHMC."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric import EdgeIndex
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size, SparseTensor
from torch_geometric.utils import is_sparse, is_torch_sparse_tensor, scatter, spmm

from hiergraph.layers.sparse import SparseRows, runs_eagerly

_STEPS = ("propagate", "message", "aggregate", "message_and_aggregate")


class LCGCNConv(MessagePassing):
    """Apply a graph convolution with symmetric normalization, and with no activation and no added self-loops.

    The product in Eq. 2 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/):

    ```text
    x' = D^-1/2 M D^-1/2 x W + b
    ```

    `M` is the weighted adjacency matrix, with a row for each target. `D` holds the summed weights of each node's
    incoming edges. On a bipartite graph, the `D` on the right holds those of each source's outgoing edges.

    Every form of graph takes one fused sparse product. Where that would skip something, the layer calls `propagate`
    as any PyG layer does: under a hook, an overridden step, another `aggr`, an explainer, TorchScript, `torch.compile`
    or `torch.func`, and for edge weights that need a gradient.

    Args:
        in_channels: The size of an input vector, or -1 to take it from the first input.
        out_channels: The size of an output vector.
        cached: Keep the first call's normalized graph for all later calls, as `GCNConv` does.
        normalize: False computes `M x W + b`. Use it for batches sampled from a normalized graph.
        bias: Whether to add `b`.
        **kwargs: Further arguments of `MessagePassing`, such as `aggr` and `flow`.

    Shapes:
        - `x`: `[*, nodes, in_channels]`, or a pair of sources and targets. The targets give only their count.
        - `edge_index`: `[2, edges]`, or M as a torch sparse tensor or `SparseTensor` with a row for each target.
        - `edge_weight`: `[edges]`, beside a dense `edge_index`.
        - `size`: `(sources, targets)`, for a bipartite `edge_index`. An `EdgeIndex` brings its own.
        - output: `[*, targets, out_channels]`.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import LCGCNConv
        >>> edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> conv = LCGCNConv(in_channels=8, out_channels=4)
        >>> conv(torch.randn(3, 8), edge_index, torch.tensor([1.0, 1.0, 2.0, 2.0])).shape
        torch.Size([3, 4])
    """

    _cached_edges: tuple[Tensor, Tensor, tuple[int, int]] | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        cached: bool = False,
        *,
        normalize: bool = True,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"aggr": "add", **kwargs})
        self.in_channels, self.out_channels = in_channels, out_channels
        self.cached, self.normalize = cached, normalize
        self.lin = Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialize the weights again, and drop the cached graph."""
        super().reset_parameters()
        self.lin.reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        self._cached_edges = None
        self._cached_matrix: SparseRows | None = None

    def forward(
        self, x: Tensor | OptPairTensor, edge_index: Adj, edge_weight: OptTensor = None, size: Size = None
    ) -> Tensor:
        """Apply the convolution.

        Returns:
            `[*, targets, out_channels]`, the new features of the target nodes.
        """
        if isinstance(x, Tensor):
            first, second, bipartite = x, x, False
        else:
            other = x[1]
            first, second, bipartite = x[0], x[0] if other is None else other, True
        sources = first if self.flow == "source_to_target" else second
        graph = self._cached_edges
        if not torch.jit.is_scripting() and self._explains():
            graph = None
        if graph is None:
            counts = (first.shape[self.node_dim], second.shape[self.node_dim])
            graph = self._weighted_edges(edge_index, edge_weight, size, counts, bipartite, sources)
            if self.cached and not graph[1].requires_grad:
                self._cached_edges = graph
        edges, weight, shape = graph
        if not torch.jit.is_scripting() and self._may_fuse(weight):
            out = self._fused(sources, edges, weight, shape)
        else:
            features, adjacency = self.lin(sources), edges
            if not torch.jit.is_scripting() and self._takes_a_matrix(edge_index, features):
                adjacency = _matrix(edges, weight.to(features.dtype), shape)
            # propagate_type: (x: Tensor, edge_weight: Tensor)
            out = self.propagate(adjacency, x=features, edge_weight=weight.to(features.dtype), size=shape)
        return out if self.bias is None else out + self.bias

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        """Scale each source's features by the weight of its edge.

        Returns:
            `[*, edges, channels]`, one message for each edge.
        """
        return edge_weight.unsqueeze(1) * x_j

    def message_and_aggregate(self, adj_t: Adj, x: Tensor) -> Tensor:
        """Compute and sum the messages in one sparse product.

        Returns:
            `[targets, channels]`, the weighted sum of each target's sources.
        """
        return spmm(adj_t, x, reduce="sum")

    def _weighted_edges(
        self, graph: Adj, weight: OptTensor, size: Size, counts: tuple[int, int], bipartite: bool, like: Tensor
    ) -> tuple[Tensor, Tensor, tuple[int, int]]:
        """Any form of graph as an `edge_index`, its normalized weights, and the node counts of its two rows."""
        if is_sparse(graph) and self.flow != "source_to_target":
            raise ValueError("a sparse matrix has a row for each target, so its flow must be 'source_to_target'")
        if isinstance(graph, SparseTensor):
            row, col, weight = graph.coo()
            edges, counts = torch.stack([col, row]), (graph.size(1), graph.size(0))
        elif is_torch_sparse_tensor(graph):
            entries = graph.to_sparse().coalesce()
            edges, weight, counts = entries.indices().flip([0]), entries.values(), (graph.size(1), graph.size(0))
        else:
            if not torch.jit.is_scripting() and isinstance(graph, EdgeIndex):
                counts, graph = (graph.num_rows or counts[0], graph.num_cols or counts[1]), graph.as_tensor()
            edges, counts = graph.long(), counts if size is None else (size[0], size[1])
        dtype = torch.promote_types(like.dtype, torch.float)
        weights = torch.ones(edges.size(1), dtype=dtype, device=like.device) if weight is None else weight.to(dtype)
        if self.normalize:
            target = 1 if self.flow == "source_to_target" else 0
            sizes = [counts[0], counts[1]]
            left = _inverse_root_degrees(edges[target], weights, sizes[target])
            is_square = not bipartite and counts[0] == counts[1]
            right = left if is_square else _inverse_root_degrees(edges[1 - target], weights, sizes[1 - target])
            weights = left[edges[target]] * weights * right[edges[1 - target]]
        return edges, weights, counts

    @torch.jit.unused
    def _explains(self) -> bool:
        return bool(self.explain)

    @torch.jit.unused
    def _may_fuse(self, weight: Tensor) -> bool:
        if not runs_eagerly() or weight.requires_grad or self.explain or self.aggr not in ("add", "sum"):
            return False
        has_hooks = any(getattr(self, f"_{step}_forward{when}_hooks") for step in _STEPS for when in ("_pre", ""))
        return self.node_dim == -2 and not has_hooks and not any(map(self._overrides, (*_STEPS, "update")))

    @torch.jit.unused
    def _fused(self, x: Tensor, edges: Tensor, weight: Tensor, shape: tuple[int, int]) -> Tensor:
        if (matrix := self._cached_matrix) is None:
            target = int(self.flow == "source_to_target")
            matrix = SparseRows.from_entries(
                edges[target], edges[1 - target], weight, (shape[target], shape[1 - target])
            )
            self._cached_matrix = matrix if self.cached else None
        # The dense product goes on the side where the sparse one is narrower.
        narrows = self.out_channels < x.size(-1)
        nodes_first = (self.lin(x) if narrows else x).movedim(-2, 0)
        out = (matrix @ nodes_first.flatten(1)).unflatten(1, nodes_first.shape[1:]).movedim(0, -2)
        return out if narrows else self.lin(out)

    @torch.jit.unused
    def _takes_a_matrix(self, graph: Adj, x: Tensor) -> bool:
        """Whether `propagate` is to call `message_and_aggregate`, which would skip a subclass's `message`."""
        if not runs_eagerly() or self.explain or self._overrides("message") or self.aggr not in ("add", "sum"):
            return False
        wanted = is_sparse(graph) or self._overrides("message_and_aggregate")
        return wanted and x.dim() == 2 and self.flow == "source_to_target"

    @torch.jit.unused
    def _overrides(self, name: str) -> bool:
        module = getattr(type(self), name).__module__
        # PyG gives every subclass a `propagate` of its own, in a generated module.
        return not module.startswith((__name__, "torch_geometric.")) and not module.endswith("_propagate")


def _inverse_root_degrees(nodes: Tensor, weight: Tensor, count: int) -> Tensor:
    degree = scatter(weight, nodes, 0, count)
    return degree.masked_fill(degree <= 0, torch.inf).rsqrt()


@torch.jit.unused
def _matrix(edges: Tensor, weight: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.sparse_coo_tensor(edges.flip(0), weight, shape[::-1], check_invariants=True).coalesce().to_sparse_csr()
