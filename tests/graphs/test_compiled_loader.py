import pytest
import torch
from torch.testing import assert_close
from torch_geometric import typing

from hiergraph import InputError, Tagger
from hiergraph.graphs import normalized_graph
from hiergraph.models.graph_embedding import GraphConfig
from hiergraph.nn.graph_embedding import GraphEmbedding
from tests.toy import QUICK, TAXONOMY, toy_corpus

compiled = pytest.mark.skipif(
    not (typing.WITH_PYG_LIB or typing.WITH_TORCH_SPARSE), reason="no pyg-lib or torch-sparse"
)


def embedding(**settings):
    graph = normalized_graph(TAXONOMY.to_heterodata())
    return GraphEmbedding(torch.randn(len(TAXONOMY), 4), graph, GraphConfig(loader="pyg", **settings))


@compiled
def test_pygs_loader_with_unlimited_fan_out_equals_the_full_graph_pass():
    nodes, model = torch.tensor([5, 0, 9]), embedding(fan_out=99, graph_layers=2)
    assert_close(model(nodes), model.everything()[nodes])


@compiled
def test_pygs_sample_is_rescaled_to_be_unbiased():
    model, nodes = embedding(fan_out=1), torch.arange(len(TAXONOMY))
    sums = [torch.bincount(batch.edge_index[1], batch.edge_weight) for batch in map(model.loader, [nodes] * 300)]
    assert_close(
        torch.stack(sums).mean(0), torch.bincount(model.graph.edge_index[1], model.graph.edge_weight), atol=0.06, rtol=0
    )


@compiled
def test_training_through_pygs_loader():
    tagger = Tagger(TAXONOMY, model="hvhmc", config=QUICK["hvhmc"] | {"loader": "pyg"})
    assert tagger.fit(toy_corpus(300), validation=toy_corpus(80, seed=1)).score(toy_corpus(80, seed=2)) > 0.85


def test_without_the_extensions_the_setting_says_what_it_needs(monkeypatch):
    monkeypatch.setattr(typing, "WITH_PYG_LIB", False)
    monkeypatch.setattr(typing, "WITH_TORCH_SPARSE", False)
    with pytest.raises(InputError, match="needs pyg-lib or torch-sparse"):
        embedding()
