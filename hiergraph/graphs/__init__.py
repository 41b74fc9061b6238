"""The core graph, the document-word graph and the neighbor loader. `Taxonomy.to_heterodata` gives the third graph."""

from hiergraph.graphs.adjacency import normalized_graph
from hiergraph.graphs.core import core_graph
from hiergraph.graphs.documents import document_graph
from hiergraph.graphs.loader import WeightedNeighborLoader

__all__ = ["WeightedNeighborLoader", "core_graph", "document_graph", "normalized_graph"]
