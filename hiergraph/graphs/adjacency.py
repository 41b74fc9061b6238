"""Convert between sparse matrices, `HeteroData` and the normalized adjacency matrix that a convolution reads."""

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data, HeteroData


def set_edges(data: HeteroData, kind: tuple[str, str, str], matrix: sp.spmatrix) -> None:
    """Store a sources-by-targets matrix as weighted edges."""
    entries = matrix.tocoo()
    data[kind].edge_index = torch.from_numpy(np.stack([entries.row, entries.col]).astype(np.int64))
    data[kind].edge_weight = torch.from_numpy(entries.data.astype(np.float32))


def normalized_graph(data: HeteroData) -> Data:
    """Merge a heterogeneous graph into one undirected graph with self-loops and symmetrically normalized weights.

    The weights are those of `D^-1/2 M D^-1/2` in Eq. 2 of HVHMC, where `D` holds the row sums of `M`. `M` holds
    every edge in both directions, with weight 1 where it has none, and a self-loop of weight 1 on every node.
    Where these overlap, the largest weight counts.

    Args:
        data: A graph such as `core_graph` gives.

    Returns:
        A graph on the CPU with `edge_index` and `edge_weight`. Its nodes are numbered type after type, in the
            order of `data.node_types`.

    Examples:
        >>> import scipy.sparse as sp
        >>> from hiergraph.graphs import document_graph, normalized_graph
        >>> graph = normalized_graph(document_graph(sp.csr_matrix([[1.0]])))
        >>> graph.num_nodes, graph.edge_weight
        (2, tensor([0.5000, 0.5000, 0.5000, 0.5000]))
    """
    sizes = [data[kind].num_nodes for kind in data.node_types]
    first, size = dict(zip(data.node_types, np.cumsum([0, *sizes]), strict=False)), sum(sizes)
    matrix = sp.identity(size, np.float32, "csr")
    for (source, _, target), edges in data.edge_items():
        rows, columns = edges.edge_index.cpu().numpy()
        weights = edges.edge_weight.cpu().numpy() if "edge_weight" in edges else np.ones(len(rows), np.float32)
        matrix = matrix.maximum(sp.csr_matrix((weights, (rows + first[source], columns + first[target])), (size, size)))
    matrix = matrix.maximum(matrix.T)
    scale = sp.diags(matrix.sum(1).A1 ** -0.5)
    entries = (scale @ matrix @ scale).tocoo()
    return Data(
        edge_index=torch.from_numpy(np.stack([entries.col, entries.row]).astype(np.int64)),
        edge_weight=torch.from_numpy(entries.data.astype(np.float32)),
        num_nodes=size,
    )
