"""The settings of the graph over which a model embeds its words and labels."""

from typing import Literal

from pydantic.dataclasses import dataclass

from hiergraph.models.settings import STRICT, Config, Count, Depth, Size


@dataclass(frozen=True, kw_only=True, config=STRICT)
class GraphConfig(Config):
    """The settings of a model's graph, where it has one.

    Attributes:
        graph_layers: The number of convolutions.
        fan_out: The neighbors sampled for each node and layer. None takes the whole graph at every step.
        loader: `weighted` is `WeightedNeighborLoader`. `pyg` is PyG's `NeighborLoader`, which samples uniformly
            on the CPU and needs pyg-lib or torch-sparse.
        max_edges: How many of its strongest edges each node of the core graph picks. None keeps them all.
    """

    graph_layers: Depth = 1
    fan_out: Count | None = 3
    loader: Literal["weighted", "pyg"] = "weighted"
    max_edges: Size | None = 16
