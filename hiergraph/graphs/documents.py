"""The document-word graph."""

import scipy.sparse as sp
from torch_geometric.data import HeteroData

from hiergraph.graphs.adjacency import set_edges


def document_graph(features: sp.csr_matrix) -> HeteroData:
    """Build the bipartite graph that links each document to its words.

    Args:
        features: The documents-by-words matrix from `Tfidf.transform`.

    Returns:
        A graph with `doc` and `word` nodes, and `contains` edges whose `edge_weight` is the matrix's entry.

    Examples:
        >>> import scipy.sparse as sp
        >>> from hiergraph.graphs import document_graph
        >>> graph = document_graph(sp.csr_matrix([[0.6, 0.8, 0.0], [0.0, 0.0, 1.0]]))
        >>> graph["doc", "contains", "word"].edge_index.tolist()
        [[0, 0, 1], [0, 1, 2]]
    """
    data = HeteroData()
    data["doc"].num_nodes, data["word"].num_nodes = features.shape
    set_edges(data, ("doc", "contains", "word"), features)
    return data
