"""A neighbor loader in plain torch, which needs no compiled extension."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import NodeLoader
from torch_geometric.sampler import HeteroSamplerOutput, SamplerOutput
from torch_geometric.typing import EdgeType

from hiergraph.graphs.sampler import WeightedSampler


class WeightedNeighborLoader(NodeLoader):
    """Sample neighbors in proportion to edge weight, and rescale so that every node's weighted sum is unbiased.

    A batch is laid out as by PyG's `NeighborLoader`: `n_id` lists the seed nodes and then each hop's new
    nodes, and `num_sampled_nodes` and `num_sampled_edges` count them hop by hop. Its `edge_weight` has the rescaled
    weights. Iterate over the loader, or call it. Sampling runs on the device that holds the graph.

    Args:
        data: A `Data` or `HeteroData` graph. Weights must be positive, and are 1 where it has no `edge_weight`.
        num_neighbors: The fan-out of each hop, perhaps for each edge type; -1 takes every neighbor.
        **kwargs: Further arguments of `NodeLoader`, such as `batch_size`, and `input_nodes`, which a heterogeneous
            graph needs.

    Examples:
        Node 0 has three incoming edges. Two are sampled, and their weights still sum to 3.

        >>> import torch
        >>> from torch_geometric.data import Data
        >>> from hiergraph.graphs import WeightedNeighborLoader
        >>> data = Data(edge_index=torch.tensor([[1, 2, 3], [0, 0, 0]]), edge_weight=torch.ones(3), num_nodes=4)
        >>> batch = WeightedNeighborLoader(data, num_neighbors=[2])([0])
        >>> batch.num_sampled_nodes, batch.edge_weight
        ([1, 2], tensor([1.5000, 1.5000]))
    """

    def __init__(
        self, data: Data | HeteroData, num_neighbors: Sequence[int] | Mapping[EdgeType, Sequence[int]], **kwargs: Any
    ) -> None:
        if isinstance(data, HeteroData) and kwargs.get("input_nodes") is None:
            raise ValueError("a heterogeneous graph needs input_nodes: a node type, or a type and its nodes")
        self._transform = kwargs.pop("transform", None)  # it must see the rescaled weights
        super().__init__(data, WeightedSampler(data, num_neighbors), **kwargs)
        device, inputs = self.node_sampler.device, self.input_data
        self._nodes, self._ids = inputs.node.to(device), None if inputs.input_id is None else inputs.input_id.to(device)

    def __call__(self, nodes: Tensor | Sequence[int]) -> Data | HeteroData:
        """Sample one batch around some of `input_nodes`, given by their distinct positions there.

        Without `input_nodes`, or with all nodes of a type, a position is the node's id.

        Returns:
            The sampled subgraph, with the seed nodes first.
        """
        # The base class would send the ids through the host.
        places = torch.as_tensor(nodes, dtype=torch.long).to(self.node_sampler.device)
        input_id = places if self._ids is None else self._ids[places]
        return self.filter_fn(self.node_sampler.sample(self.input_data.input_type, self._nodes[places], input_id))

    def filter_fn(self, out: SamplerOutput | HeteroSamplerOutput) -> Data | HeteroData:
        """Turn the sampler's output into a batch. `NodeLoader` calls this.

        Returns:
            The sampled subgraph, with the rescaled weights as `edge_weight`.
        """
        batch = super().filter_fn(out)
        if isinstance(batch, HeteroData):
            batch.set_value_dict("edge_weight", out.metadata[2])
        else:
            batch.edge_weight = out.metadata[2]
        return batch if self._transform is None else self._transform(batch)
