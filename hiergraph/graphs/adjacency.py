"""Between sparse matrices, `HeteroData`, and the one matrix that a convolution reads."""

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
    """The matrix D^-1/2 M D^-1/2 of Eq. 2, as one homogeneous graph with `edge_weight`.

    Nodes are numbered type after type, in the order of `data.node_types`. M holds every edge in both
    directions, with weight 1 where it has none, and a self-loop of weight 1 on every node.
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
