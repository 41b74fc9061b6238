"""A neighbor loader in plain torch, which needs no compiled extension."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader import NodeLoader
from torch_geometric.sampler import BaseSampler, NodeSamplerInput, SamplerOutput


class WeightedNeighborLoader(NodeLoader):
    """Sample neighbors in proportion to edge weight, and rescale so that every node's weighted sum is unbiased.

    A batch is laid out as by PyG's `NeighborLoader`: `n_id` lists the seed nodes and then each hop's new
    nodes, and `num_sampled_nodes` and `num_sampled_edges` count them hop by hop. Iterate over the loader,
    or call it with distinct node ids. Sampling runs on the device that holds the graph.

    Args:
        data: A graph with `edge_index` and positive `edge_weight`, such as `normalized_graph` gives.
        num_neighbors: The fan-out of each hop; -1 takes every neighbor.
        **kwargs: Further arguments of `NodeLoader`, such as `input_nodes` and `batch_size`.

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

    def __init__(self, data: Data, num_neighbors: Sequence[int], **kwargs: Any) -> None:
        super().__init__(data, _Sampler(data, num_neighbors), **kwargs)

    def __call__(self, nodes: Tensor | Sequence[int]) -> Data:
        """Sample one batch around the given seed nodes, which must be distinct.

        Returns:
            The sampled subgraph, with the seed nodes first.
        """
        # The base class would send the ids through the host.
        seeds = torch.as_tensor(nodes)
        return self.filter_fn(self.node_sampler.sample(seeds, seeds))

    def filter_fn(self, out: SamplerOutput) -> Data:
        """Turn the sampler's output into a batch. `NodeLoader` calls this.

        Returns:
            The sampled subgraph, with the rescaled weights as `edge_weight`.
        """
        batch = super().filter_fn(out)
        batch.edge_weight = out.metadata[2]
        return batch


class _Sampler(BaseSampler):
    """The sampler behind `WeightedNeighborLoader`. It keeps the edges sorted by target."""

    def __init__(self, data: Data, num_neighbors: Sequence[int]) -> None:
        if any(count == 0 or count < -1 for count in num_neighbors):
            raise ValueError(f"num_neighbors must be positive or -1, got {num_neighbors}")
        self.num_neighbors = num_neighbors
        targets, self.order = data.edge_index[1].sort(stable=True)
        self.sources = data.edge_index[0, self.order]
        self.weights = data.edge_weight[self.order]
        self.offsets = torch.searchsorted(targets, torch.arange(data.num_nodes + 1, device=targets.device))
        self.running = torch.nn.functional.pad(self.weights.double().cumsum(0), (1, 0))

    @property
    def edge_permutation(self) -> Tensor:
        return self.order

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> SamplerOutput:
        return self.sample(index.node, index.input_id)

    def sample(self, seeds: Tensor, input_id: Tensor) -> SamplerOutput:
        nodes = [seeds.to(self.offsets.device)]
        place = torch.full_like(self.offsets[1:], -1)
        place[nodes[0]] = torch.arange(len(nodes[0]), device=place.device)
        hops = []
        for fan_out in self.num_neighbors:
            targets, edges, weights = self._draw(nodes[-1], fan_out)
            sources = self.sources[edges]
            reached = torch.zeros_like(place, dtype=torch.bool).index_fill_(0, sources, True)
            fresh = (reached & (place < 0)).nonzero().flatten()
            place[fresh] = torch.arange(len(fresh), device=place.device) + sum(map(len, nodes))
            hops.append((place[sources], place[targets], edges, weights))
            nodes.append(fresh)
        row, col, edge, weight = (torch.cat(parts) for parts in zip(*hops, strict=True))
        return SamplerOutput(
            torch.cat(nodes),
            row,
            col,
            edge,
            num_sampled_nodes=[len(hop) for hop in nodes],
            num_sampled_edges=[len(hop[0]) for hop in hops],
            metadata=(input_id, None, weight),
        )

    def sample_from_edges(self, *args: Any, **kwargs: Any) -> SamplerOutput:
        raise NotImplementedError("this sampler starts from nodes")

    def _draw(self, nodes: Tensor, fan_out: int) -> tuple[Tensor, Tensor, Tensor]:
        """Sample incoming edges of each node, and return their targets, indices and rescaled weights.

        This is systematic sampling: evenly spaced points, from a random start, along each node's edge weights.
        """
        start, stop = self.offsets[nodes], self.offsets[nodes + 1]
        draws = stop - start if fan_out < 0 else (stop - start).clamp(max=fan_out)
        owner = torch.repeat_interleave(draws)
        turn = torch.arange(len(owner), device=nodes.device) - (draws.cumsum(0) - draws)[owner]
        spacing = ((self.running[stop] - self.running[start]) / draws)[owner]
        offset = torch.rand(len(nodes), dtype=torch.double, device=nodes.device)[owner]
        start, stop = start[owner], stop[owner]
        drawn = torch.searchsorted(self.running, self.running[start] + (turn + offset) * spacing, right=True) - 1
        whole = draws[owner] == stop - start
        edges = torch.where(whole, start + turn, drawn.clamp(start, stop - 1))
        return nodes[owner], edges, torch.where(whole, self.weights[edges], spacing.to(self.weights.dtype))
