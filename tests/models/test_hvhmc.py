import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer

from hiergraph import InputError, Tagger, review
from hiergraph.experts.expert import CommonInputs
from hiergraph.inference.arguments import as_labelled
from hiergraph.models import HvhmcConfig
from hiergraph.models.hvhmc.train import HvhmcModule, triplet_loss
from tests.toy import QUICK, TAXONOMY, toy_corpus

SETTINGS = [
    *({"variant": name} for name in ("neg", "no_horizontal", "no_vertical", "pur", "tight", "no_graph", "shuffled")),
    *({"aggregator": name} for name in ("max", "lstm")),
    {"horizontal": "literal", "skip": False},
    {"fan_out": None, "graph_layers": 2},
    {"conv": "GATConv"},
    {"preset": "paper", "epochs": 30},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_each_variant_learns_and_differs_from_the_default(trained, settings):
    tagger, test = Tagger(TAXONOMY, model="hvhmc", config=QUICK["hvhmc"] | settings), toy_corpus(80, seed=2)
    assert tagger.fit(toy_corpus(400), validation=toy_corpus(150, seed=1)).score(test) > 0.8
    assert tagger.history_[0]["loss"] != trained("hvhmc").history_[0]["loss"]


def test_a_vector_file_is_where_words_start(tmp_path):
    (tmp_path / "glove.txt").write_text("x0jazz 1 0\nx0tennis 1 0\nx0optics -1 0\n")
    config = {"vectors": tmp_path / "glove.txt", "variant": "no_graph", "dim": 8, "epochs": 1, "embedding_rate": 1e-9}
    tagger = Tagger(TAXONOMY, model="hvhmc", config=config).fit(toy_corpus(80), validation=toy_corpus(20, seed=1))
    model = tagger.predictor_.scorer
    jazz, tennis, optics = model.embed(model.vocabulary.encode(["x0jazz", "x0tennis", "x0optics"])).cpu()
    assert jazz @ tennis > 0.9
    assert jazz @ optics < -0.9


def test_the_triplet_loss_by_hand():
    labels, documents = torch.tensor([[1.0, 0], [0, 1], [-1, 0]]), torch.tensor([[3.0, 4], [3, 4], [1, 0]])
    targets = torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 0, 0]])
    # The first document's farthest label has the cosine 0.8, and the second's -0.6. The third has no true label.
    distances = torch.tensor([[0.0, 2, 1], [0, 1, 2], [1, 1, 1]])
    assert triplet_loss([documents], [labels], targets, distances, 0.4).item() == pytest.approx((0.8 - 0.6 + 0.4) / 3)


def module(**settings):
    return HvhmcModule(
        TAXONOMY,
        HvhmcConfig.resolve({"dim": 8} | settings),
        as_labelled(TAXONOMY, toy_corpus(60)),
        "cpu",
        CommonInputs(),
    )


@pytest.mark.parametrize(
    "settings",
    [
        *({"variant": name} for name in ("full", "neg", "tight", "no_graph")),
        {"variant": "pur", "label_scores": True},  # otherwise nothing in it reads the labels' embeddings
        *({"conv": name, "max_edges": None} for name in ("SAGEConv", "gcnconv", "GATConv", "GINConv", "SGConv")),
        {"preset": "paper", "l2": 0},
        {"variant": "tight", "graph_layers": 2, "sharpness": "1,2,3", "l2": 0.5},
    ],
    ids=str,
)
def test_every_parameter_and_every_label_gets_a_gradient(settings):
    (training := module(**settings))(np.arange(60)).backward()
    assert [
        name for name, each in training.named_parameters() if each.grad is None or not each.grad.to_dense().any()
    ] == []
    assert training.embedding.tables["label"].weight.grad.to_dense().any(1).all()


@pytest.mark.parametrize("settings", [{}, {"conv": "SAGEConv"}, {"graph": "tight", "normalize": "jointly"}], ids=str)
def test_sampling_every_neighbor_equals_the_whole_graph(settings):
    embedding, seeds = module(fan_out=9999, graph_layers=2, **settings).embedding, torch.tensor([5, 0, 9])
    assert_close(embedding(seeds, seeds), [embedding.everything()[kind][seeds] for kind in ("word", "label")])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"conv": "SageCon"}, "did you mean 'SAGEConv'"),
        ({"conv": "RGCNConv"}, "needs more than node features"),
        ({"conv": "ChebConv"}, "passes no message"),
        ({"sharpness": "1,2"}, "2 values for 3 levels"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        module(**settings)


@pytest.mark.parametrize("conv", ["LCGCNConv", "GATConv"])
def test_pygs_explainer_runs_on_the_network_of_a_saved_model(trained, tmp_path, conv):
    tagger = Tagger(TAXONOMY, model="hvhmc", config={"dim": 8, "epochs": 2, "keep_graph": True, "conv": conv})
    tagger.fit(toy_corpus(100), validation=toy_corpus(40, seed=1)).save(tmp_path)
    network, data = review.graph_network(Tagger.load(tmp_path))

    class Labels(torch.nn.Sequential):
        def forward(self, x_dict, edge_index_dict):
            return self[0](x_dict, edge_index_dict, data.edge_weight_dict)["label"]

    assert_close(
        Labels(network)(data.x_dict, data.edge_index_dict), tagger.predictor_.scorer.labels.cpu(), atol=1e-2, rtol=0
    )
    task = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(Labels(network), GNNExplainer(epochs=3), "model", task, node_mask_type="object")
    masks = explainer(data.x_dict, data.edge_index_dict, index=(jazz := TAXONOMY.column("jazz"))).node_mask_dict
    words, labels = data["indicates"].edge_index
    assert masks["word"].flatten().nonzero().flatten().tolist() == sorted(words[labels == jazz].tolist())
    with pytest.raises(InputError, match="keep_graph"):
        review.graph_network(trained("hvhmc"))


def test_unlabelled_texts_join_the_graph():
    tagger = Tagger(TAXONOMY, model="hvhmc", config={"dim": 8, "epochs": 1, "keep_graph": True, "max_edges": None})
    tagger.fit(
        toy_corpus(60), validation=toy_corpus(40, seed=1), unlabelled=[f"bebop x0jazz {number}" for number in range(9)]
    )
    data = review.graph_network(tagger)[1]
    pairs = {(data["word"].name[one], data["word"].name[other]) for one, other in data["near"].edge_index.T}
    assert ("bebop", "x0jazz") in pairs
