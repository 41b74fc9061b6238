"""HVHMC's loosely coupled graph convolutional network (LCGCN)."""

import warnings
from typing import Optional

import torch
from torch import Tensor, nn
from torch_geometric.typing import Adj, OptPairTensor, OptTensor

from hiergraph.layers.lcgcn_conv import LCGCNConv
from hiergraph.layers.reset import reset_children
from hiergraph.layers.sparse import SparseRows

# `to_hetero` traces `forward`, and torch 2.7 cannot trace `X | None`.
OptCounts = Optional[list[int]]  # noqa: UP045


class LCGCN(nn.Module):
    """Embed words and labels with a stack of graph convolutions over the core graph.

    The loosely coupled graph convolutional network, Eq. 2 of
    [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/). Each layer is an `LCGCNConv`:

    ```text
    x' = x + tanh(D^-1/2 M D^-1/2 x W + b)
    ```

    `M` is the weighted adjacency matrix and `D` holds its degrees. "Loosely coupled" means that documents are not
    nodes of this graph: they are weighted sums of their words (Eq. 3), so a new document needs no new graph.

    Args:
        channels: The size of every embedding.
        num_layers: The number of convolutions.
        skip: Add each layer's input to its output, so that words keep their identity. False is the literal Eq. 2.
        cached: As in `LCGCNConv`; for the whole graph only.
        normalize: As in `LCGCNConv`; False for a graph from `normalized_graph` and for batches sampled from one.

    Under PyG's `to_hetero` each relation gets a convolution of its own and is normalized apart. The counts of a
    sampled batch are then not used, so the output has all its nodes.

    Shapes:
        - `x`: `[nodes, channels]`.
        - `edge_index`: `[2, edges]` or, for the whole graph, a sparse matrix as in `LCGCNConv`.
        - `edge_weight`: `[edges]`.
        - output: `[nodes, channels]`, or `[seed nodes, channels]` for a sampled batch.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import LCGCN
        >>> edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> LCGCN(channels=8, num_layers=2)(torch.randn(3, 8), edge_index).shape
        torch.Size([3, 8])
    """

    def __init__(
        self, channels: int, num_layers: int = 1, *, skip: bool = True, cached: bool = False, normalize: bool = True
    ) -> None:
        super().__init__()
        self.skip, self.expects_whole_graph = skip, cached or normalize
        self.convs = nn.ModuleList(
            LCGCNConv(channels, channels, cached, normalize=normalize) for _ in range(num_layers)
        )

    def reset_parameters(self) -> None:
        """Initialize the weights again, and drop any cached graph."""
        reset_children(self)

    def forward(
        self,
        x: Tensor,
        edge_index: Adj,
        edge_weight: OptTensor = None,
        num_sampled_nodes: OptCounts = None,
        num_sampled_edges: OptCounts = None,
    ) -> Tensor:
        """Apply the convolutions to a whole graph or to a sampled batch (Eq. 2).

        Args:
            x: The input embeddings.
            edge_index: The edges, from source to target.
            edge_weight: Their weights; by default 1.
            num_sampled_nodes: A neighbor loader's count of nodes for each hop, starting with the seed nodes.
            num_sampled_edges: Its count of edges for each hop. Given both, each layer skips the nodes that no
                later layer reads.

        Returns:
            The embeddings of all nodes or, given both counts, of the seed nodes only.
        """
        if not torch.jit.is_scripting() and _is_traced(x):  # `to_hetero` takes no argument for None
            num_sampled_nodes = None
        if num_sampled_nodes is None or num_sampled_edges is None:
            for conv in self.convs:
                x = self._activate(x, conv(x, edge_index, edge_weight))
            return x
        hops = len(self.convs)
        if len(num_sampled_nodes) != hops + 1:
            raise ValueError(f"{hops} layers need a batch of as many hops, not {len(num_sampled_nodes) - 1}")
        if self.expects_whole_graph:
            warnings.warn(
                "a sampled batch has other degrees and edges than its graph: "
                "sample from `normalized_graph`, and pass normalize=False and cached=False",
                stacklevel=2,
            )
        assert isinstance(edge_index, Tensor)
        for conv in self.convs:
            targets, edges = x[: sum(num_sampled_nodes[:hops])], sum(num_sampled_edges[:hops])
            pair: OptPairTensor = (x, targets)
            weights = None if edge_weight is None else edge_weight[:edges]
            x, hops = self._activate(targets, conv(pair, edge_index[:, :edges], weights)), hops - 1
        return x

    def _activate(self, x: Tensor, update: Tensor) -> Tensor:
        return x + update.tanh() if self.skip else update.tanh()

    @staticmethod
    def documents(words: Tensor, edge_index: Tensor, edge_weight: Tensor, num_documents: int) -> Tensor:
        """Embed each document as the weighted sum of its words' embeddings (Eq. 3).

        This is for your own models. The built-in HVHMC takes the same product with rows that it already holds.

        Args:
            words: `[words, channels]`, the word embeddings.
            edge_index: `[2, edges]`, from document to word, like the `contains` edges of `document_graph`.
            edge_weight: `[edges]`, such as TF-IDF.
            num_documents: The number of documents.

        Returns:
            `[num_documents, channels]`, with zeros for a document that has no words.

        Examples:
            >>> import torch
            >>> from hiergraph.layers import LCGCN
            >>> contains = torch.tensor([[0, 0], [0, 1]])
            >>> LCGCN.documents(torch.eye(2), contains, torch.tensor([0.6, 0.8]), num_documents=1)
            tensor([[0.6000, 0.8000]])
        """
        shape = (num_documents, words.size(0))
        return SparseRows.from_entries(edge_index[0], edge_index[1], edge_weight, shape) @ words


@torch.jit.unused
def _is_traced(x: Tensor) -> bool:
    return isinstance(x, torch.fx.Proxy)
