"""Convert between sparse matrices, `HeteroData` and the normalized adjacency matrix that a convolution reads."""

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional
from torch_geometric.data import Data, HeteroData

from hiergraph.arrays import cells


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
            order of `data.node_types`. As in `HeteroData.to_homogeneous` it has `node_type`, `edge_type`, and `x` if
            every type has one. A reversed edge has its original's type, and added self-loops the type after the last.

    Examples:
        >>> import scipy.sparse as sp
        >>> from hiergraph.graphs import document_graph, normalized_graph
        >>> graph = normalized_graph(document_graph(sp.csr_matrix([[1.0]])))
        >>> graph.num_nodes, graph.edge_weight
        (2, tensor([0.5000, 0.5000, 0.5000, 0.5000]))
    """
    sizes = [data[kind].num_nodes for kind in data.node_types]
    first, size = dict(zip(data.node_types, np.cumsum([0, *sizes]), strict=False)), sum(sizes)
    matrix, relations = sp.identity(size, np.float32, "csr"), []
    for (source, _, target), edges in data.edge_items():
        rows, columns = edges.edge_index.cpu().numpy()
        weights = edges.edge_weight.cpu().numpy() if "edge_weight" in edges else np.ones(len(rows), np.float32)
        relations.append(sp.csr_matrix((weights, (rows + first[source], columns + first[target])), (size, size)))
        matrix = matrix.maximum(relations[-1])
    matrix = matrix.maximum(matrix.T)
    scale = sp.diags(matrix.sum(1).A1 ** -0.5)
    entries = (scale @ matrix @ scale).tocoo()
    edge_type = np.full(entries.nnz, len(relations))
    for ends in ((entries.row, entries.col), (entries.col, entries.row)):  # an edge's own direction wins
        for number, relation in enumerate(relations):
            edge_type[cells(relation, *ends) != 0] = number
    features = [store.x.cpu() for store in data.node_stores if "x" in store]
    width = max((x.size(-1) for x in features), default=0)
    padded = [functional.pad(x, (0, width - x.size(-1))) for x in features]
    return Data(
        x=torch.cat(padded) if len(padded) == len(sizes) else None,
        node_type=torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)),
        edge_type=torch.from_numpy(edge_type),
        edge_index=torch.from_numpy(np.stack([entries.col, entries.row]).astype(np.int64)),
        edge_weight=torch.from_numpy(entries.data.astype(np.float32)),
        num_nodes=size,
    )


def normalize_edges(data: HeteroData, jointly: bool) -> None:
    """Scale a graph's weights in place by `D^-1/2 M D^-1/2`, with the degrees of each relation or of all together."""

    def degrees(kind: tuple[str, str, str], end: int) -> torch.Tensor:
        relations = [each for each in data.edge_types if each[2 * end] == kind[2 * end]] if jointly else [kind]
        total = torch.zeros(data[kind[2 * end]].num_nodes)
        for each in relations:
            total.index_add_(0, data[each].edge_index[end], data[each].edge_weight)
        return total[data[kind].edge_index[end]]

    scales = {kind: (degrees(kind, 0) * degrees(kind, 1)).rsqrt() for kind in data.edge_types}
    for kind, scale in scales.items():
        data[kind].edge_weight = data[kind].edge_weight * scale
