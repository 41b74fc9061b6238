"""The document-word graph."""

import scipy.sparse as sp
from torch_geometric.data import HeteroData

from hiergraph.graphs.adjacency import set_edges


def document_graph(features: sp.csr_matrix) -> HeteroData:
    """`doc` and `word` nodes, joined by `contains` edges that carry TF-IDF as `edge_weight`.

    Args:
        features: The documents-by-words matrix from `Tfidf.transform`.
    """
    data = HeteroData()
    data["doc"].num_nodes, data["word"].num_nodes = features.shape
    set_edges(data, ("doc", "contains", "word"), features)
    return data
