"""The loosely coupled graph network of HVHMC."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch_geometric.typing import Adj

from hiergraph.layers.lcgcn_conv import LCGCNConv
from hiergraph.layers.sparse import SparseRows


class LCGCN(nn.Module):
    """Eq. 2-3 of HVHMC: convolutions over the core graph, then documents as weighted sums of their words.

    Args:
        channels: The size of every embedding.
        num_layers: The number of convolutions.
        skip: Add each layer's input to its output, so that words keep their identity. False is the literal Eq. 2.
        cached: As in `LCGCNConv`; for the whole graph only.
        normalize: As in `LCGCNConv`; False for a graph from `normalized_graph` and for batches sampled from one.
    """

    def __init__(
        self, channels: int, num_layers: int = 1, *, skip: bool = True, cached: bool = False, normalize: bool = True
    ) -> None:
        super().__init__()
        self.skip = skip
        self.convs = nn.ModuleList(
            LCGCNConv(channels, channels, cached, normalize=normalize) for _ in range(num_layers)
        )

    def forward(
        self,
        x: Tensor,
        edge_index: Adj,
        edge_weight: Tensor | None = None,
        num_sampled_nodes: Sequence[int] | None = None,
        num_sampled_edges: Sequence[int] | None = None,
    ) -> Tensor:
        """Eq. 2: the embeddings of all nodes or, given a loader's counts for each hop, of the seed nodes."""
        if num_sampled_nodes is not None and len(num_sampled_nodes) != len(self.convs) + 1:
            raise ValueError(f"{len(self.convs)} layers need a batch of as many hops, not {len(num_sampled_nodes) - 1}")
        for depth, conv in enumerate(self.convs):
            if num_sampled_nodes is None or num_sampled_edges is None:
                targets, update = x, conv(x, edge_index, edge_weight)
            else:
                hops = len(self.convs) - depth
                targets, edges = x[: sum(num_sampled_nodes[:hops])], sum(num_sampled_edges[:hops])
                update = conv((x, targets), edge_index[:, :edges], None if edge_weight is None else edge_weight[:edges])
            x = targets + update.tanh() if self.skip else update.tanh()
        return x

    @staticmethod
    def documents(words: Tensor, edge_index: Tensor, edge_weight: Tensor, num_documents: int) -> Tensor:
        """Eq. 3: document embeddings from word embeddings and the document-word graph's `contains` edges."""
        shape = (num_documents, len(words))
        return SparseRows.from_entries(edge_index[0], edge_index[1], edge_weight, shape) @ words
