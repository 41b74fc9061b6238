"""HVHMC's word and label embeddings while they are learned."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from hiergraph.graphs import WeightedNeighborLoader
from hiergraph.graphs.compiled_loader import UniformNeighborLoader
from hiergraph.models.hvhmc.config import HvhmcConfig
from hiergraph.models.hvhmc.graph import EMBEDDED, build_network
from hiergraph.nn.inputs import embedding_table


class NodeEmbeddings(nn.Module):
    """A table for each node type, begun from `start`, whose rows pass through the graph's network if there is one."""

    def __init__(self, start: dict[str, Tensor], graph: HeteroData | None, config: HvhmcConfig) -> None:
        super().__init__()
        self.tables = nn.ModuleDict({kind: embedding_table(each, config) for kind, each in start.items()})
        self.graph = graph
        self.network = None if graph is None else build_network(config, cached=config.fan_out is None)
        self.loaders: dict[str, Callable[[Tensor], HeteroData]] = {}
        if graph is not None and config.fan_out is not None:
            loader = WeightedNeighborLoader if config.loader == "weighted" else UniformNeighborLoader
            fan_outs = [config.fan_out] * config.graph_layers
            self.loaders = {kind: loader(graph, fan_outs, input_nodes=kind) for kind in EMBEDDED}

    def forward(self, words: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings of some distinct words and labels."""
        if self.network is not None and not self.loaders:
            nodes = self.everything()
            return nodes["word"].index_select(0, words), nodes["label"].index_select(0, labels)
        return self._sampled("word", words), self._sampled("label", labels)

    def inputs(self) -> dict[str, Tensor]:
        """Every row of each table."""
        inputs = {}
        for kind, table in self.tables.items():
            weight = table.get_parameter("weight")
            inputs[kind] = table(torch.arange(len(weight), device=weight.device))
        return inputs

    def everything(self) -> dict[str, Tensor]:
        """The embeddings of all words and labels, from one exact pass."""
        if self.network is None or self.graph is None:
            return self.inputs()
        return self.network(self.inputs(), self.graph.edge_index_dict, self.graph.edge_weight_dict)

    def _sampled(self, kind: str, nodes: Tensor) -> Tensor:
        """The embeddings of some nodes of one type, from a sample of their neighbors."""
        if self.network is None or not len(nodes):
            return self.tables[kind](nodes)
        batch = self.loaders[kind](nodes)
        x = {each: self.tables[each](ids) for each, ids in batch.n_id_dict.items()}
        # torch-sparse does not count the hops, and then the network runs over the whole sample.
        nodes_by_hop = batch.collect("num_sampled_nodes", allow_empty=True)
        edges_by_hop = batch.collect("num_sampled_edges", allow_empty=True)
        embeddings = self.network(x, batch.edge_index_dict, batch.edge_weight_dict, nodes_by_hop, edges_by_hop)
        return embeddings[kind][: len(nodes)]
