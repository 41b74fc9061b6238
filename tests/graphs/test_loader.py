import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data, HeteroData

from hiergraph.graphs import WeightedNeighborLoader
from hiergraph.layers import LCGCN


def random_graph(size=30, density=0.15):
    matrix = torch.rand(size, size) * (torch.rand(size, size) < density)
    matrix[3] = 0
    return Data(edge_index=matrix.nonzero().T.flip(0), edge_weight=matrix[matrix > 0], num_nodes=size), matrix


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("fan_out", [-1, 100])
def test_unlimited_fan_out_equals_the_full_graph_pass(layers, fan_out):
    (graph, _), x, network = random_graph(), torch.randn(30, 4), LCGCN(4, layers, normalize=False)
    whole, seen = network(x, graph.edge_index, graph.edge_weight), []
    for batch in WeightedNeighborLoader(graph, [fan_out] * layers, batch_size=7, shuffle=True):
        hops, seeds = (batch.num_sampled_nodes, batch.num_sampled_edges), batch.n_id[: batch.batch_size]
        assert_close(network(x[batch.n_id], batch.edge_index, batch.edge_weight, *hops), whole[seeds])
        assert torch.equal(batch.n_id[batch.edge_index], graph.edge_index[:, batch.e_id])
        seen += seeds.tolist()
    assert sorted(seen) == list(range(30))


def test_sampling_keeps_to_the_fan_out_and_is_unbiased():
    (graph, matrix), draws = random_graph(10, 0.8), 1000
    loader, total = WeightedNeighborLoader(graph, [2]), torch.zeros(10, 10)
    for _ in range(draws):
        batch = loader(torch.arange(10))
        sources, targets = batch.n_id[batch.edge_index]
        assert targets.bincount().max() == 2
        total.index_put_((targets, sources), batch.edge_weight, accumulate=True)
    assert_close(total / draws, matrix, atol=0.15, rtol=0)


def test_a_fan_out_of_zero_is_refused():
    with pytest.raises(ValueError, match="positive or -1"):
        WeightedNeighborLoader(random_graph()[0], [0])


def test_a_call_counts_within_input_nodes_and_an_unweighted_graph_has_weights_of_one():
    graph = Data(edge_index=torch.tensor([[0, 1, 2, 3], [4, 4, 4, 2]]), num_nodes=5)
    batch = WeightedNeighborLoader(graph, [2], input_nodes=torch.tensor([3, 4, 2]))([1, 2])
    assert (batch.n_id[:2].tolist(), batch.input_id.tolist()) == ([4, 2], [1, 2])
    assert batch.edge_weight.tolist() == [1.5, 1.5, 1]


def test_a_heterogeneous_batch_keeps_each_relations_sums():
    data, kinds = HeteroData(), [("a", "to", "b"), ("b", "to", "b"), ("b", "to", "a")]
    data["a"].x = data["b"].x = torch.randn(30, 2)
    matrices = {}
    for kind in kinds:
        graph, matrices[kind] = random_graph()
        data[kind].edge_index, data[kind].edge_weight = graph.edge_index, graph.edge_weight
    fan_outs = dict(zip(kinds, ([2, 1], [-1, 0], [1, 1]), strict=True))
    for batch in WeightedNeighborLoader(data, fan_outs, input_nodes="b", batch_size=8):
        seeds = batch["b"].n_id[: batch["b"].batch_size]
        assert batch.validate()
        assert_close(batch["a"].x, data["a"].x[batch["a"].n_id])
        assert (batch[kinds[1]].num_sampled_edges[1], batch[kinds[0]].edge_index[1].bincount().max()) == (0, 2)
        for kind in kinds[:2]:
            (sources, targets), original = batch[kind].edge_index, data[kind].edge_index[:, batch[kind].e_id]
            assert torch.equal(torch.stack([batch[kind[0]].n_id[sources], batch["b"].n_id[targets]]), original)
            sums = targets.bincount(batch[kind].edge_weight, len(seeds))[: len(seeds)]
            assert_close(sums, matrices[kind][seeds].sum(1))
    with pytest.raises(ValueError, match="needs input_nodes"):
        WeightedNeighborLoader(data, [1])
