"""The sampler behind `WeightedNeighborLoader`."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput, NodeSamplerInput, SamplerOutput
from torch_geometric.typing import EdgeType

# A homogeneous graph is sampled as one of a single node type and edge type.
_NODE = "node"
_EDGE = (_NODE, "to", _NODE)


class WeightedSampler(BaseSampler):
    """Samples the incoming edges of each hop's new nodes, for every edge type."""

    def __init__(
        self, data: Data | HeteroData, num_neighbors: Sequence[int] | Mapping[EdgeType, Sequence[int]]
    ) -> None:
        self.is_hetero = isinstance(data, HeteroData)
        stores = dict(data.edge_items()) if self.is_hetero else {_EDGE: data}
        nodes = dict(data.node_items()) if self.is_hetero else {_NODE: data}
        self.sizes = {kind: store.num_nodes for kind, store in nodes.items()}
        self.fan_outs = _fan_outs(num_neighbors, list(stores))
        self.relations = {kind: _Relation(store, self.sizes[kind[2]]) for kind, store in stores.items()}
        self.device = next(iter(self.relations.values())).offsets.device

    @property
    def edge_permutation(self) -> Tensor | dict[EdgeType, Tensor]:
        orders = {kind: relation.order for kind, relation in self.relations.items()}
        return orders if self.is_hetero else orders[_EDGE]

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> SamplerOutput | HeteroSamplerOutput:
        return self.sample(index.input_type, index.node.to(self.device), index.input_id)

    def sample_from_edges(self, *args: Any, **kwargs: Any) -> SamplerOutput:
        raise NotImplementedError("this sampler starts from nodes")

    def sample(self, seed_type: str | None, seeds: Tensor, input_id: Tensor) -> SamplerOutput | HeteroSamplerOutput:
        """Sample around distinct seed nodes. The output's third piece of metadata has the rescaled weights."""
        nodes = {kind: [seeds if kind == (seed_type or _NODE) else seeds[:0]] for kind in self.sizes}
        places = {kind: seeds.new_full((size,), -1) for kind, size in self.sizes.items()}
        places[seed_type or _NODE][seeds] = torch.arange(len(seeds), device=self.device)
        hops: dict[EdgeType, list[tuple[Tensor, ...]]] = {kind: [] for kind in self.relations}
        for fan_outs in self.fan_outs:
            drawn = {kind: each.draw(nodes[kind[2]][-1], fan_outs[kind]) for kind, each in self.relations.items()}
            for kind, place in places.items():
                reached = torch.zeros_like(place, dtype=torch.bool)
                for sources, *_ in (each for (source, _, _), each in drawn.items() if source == kind):
                    reached.index_fill_(0, sources, True)
                fresh = (reached & (place < 0)).nonzero().flatten()
                place[fresh] = torch.arange(len(fresh), device=self.device) + sum(map(len, nodes[kind]))
                nodes[kind].append(fresh)
            for kind, (sources, targets, *rest) in drawn.items():
                hops[kind].append((places[kind[0]][sources], places[kind[2]][targets], *rest))
        row, col, edge, weight = (
            {kind: torch.cat([hop[part] for hop in own]) for kind, own in hops.items()} for part in range(4)
        )
        parts: dict[str, Any] = {
            "node": {kind: torch.cat(own) for kind, own in nodes.items()},
            **{"row": row, "col": col, "edge": edge},
            "num_sampled_nodes": {kind: list(map(len, own)) for kind, own in nodes.items()},
            "num_sampled_edges": {kind: [len(hop[0]) for hop in own] for kind, own in hops.items()},
        }
        if self.is_hetero:
            return HeteroSamplerOutput(**parts, metadata=(input_id, None, weight))
        only = {name: next(iter(by_type.values())) for name, by_type in parts.items()}
        return SamplerOutput(**only, metadata=(input_id, None, weight[_EDGE]))


class _Relation:
    """The edges of one type, sorted by target."""

    def __init__(self, store: Any, num_targets: int) -> None:
        targets, self.order = store.edge_index[1].sort(stable=True)
        self.sources = store.edge_index[0, self.order]
        has_weights = "edge_weight" in store
        self.weights = store.edge_weight[self.order] if has_weights else torch.ones_like(targets, dtype=torch.float)
        self.offsets = torch.searchsorted(targets, torch.arange(num_targets + 1, device=targets.device))
        self.running = torch.nn.functional.pad(self.weights.double().cumsum(0), (1, 0))

    def draw(self, nodes: Tensor, fan_out: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Sample incoming edges of each node, and return their sources, targets, indices and rescaled weights.

        This is systematic sampling: evenly spaced points, from a random start, along each node's edge weights.
        """
        if not len(nodes) or not fan_out:
            return nodes[:0], nodes[:0], nodes[:0], self.weights[:0]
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
        weights = torch.where(whole, self.weights[edges], spacing.to(self.weights.dtype))
        return self.sources[edges], nodes[owner], edges, weights


def _fan_outs(
    num_neighbors: Sequence[int] | Mapping[EdgeType, Sequence[int]], edge_types: list[EdgeType]
) -> list[dict[EdgeType, int]]:
    """For each hop, the fan-out of each edge type."""
    if not isinstance(num_neighbors, Mapping):
        if any(count == 0 or count < -1 for count in num_neighbors):
            raise ValueError(f"num_neighbors must be positive or -1, got {num_neighbors}")
        return [dict.fromkeys(edge_types, count) for count in num_neighbors]
    if num_neighbors.keys() != set(edge_types) or len(set(map(len, num_neighbors.values()))) != 1:
        raise ValueError(f"num_neighbors must give as many hops for each of {edge_types}")
    return [dict(zip(num_neighbors, hop, strict=True)) for hop in zip(*num_neighbors.values(), strict=True)]
