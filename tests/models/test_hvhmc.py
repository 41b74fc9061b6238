import pytest
import torch

from hiergraph import Tagger
from hiergraph.models.hvhmc.train import triplet_loss
from tests.toy import QUICK, TAXONOMY, toy_corpus

SETTINGS = [
    *({"variant": name} for name in ("neg", "no_horizontal", "no_vertical", "pur", "tight", "no_graph")),
    *({"aggregator": name} for name in ("max", "lstm")),
    {"horizontal": "literal", "skip": False},
    {"fan_out": None, "graph_layers": 2},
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
    # Documents 0 and 1 are alike, as are 2 and 3. Only those of one pair lie together.
    targets = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    embeddings = torch.tensor([[0, 0, 2.0], [0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert triplet_loss([embeddings], targets, torch.ones(4, 2), 0.4).item() == pytest.approx((0 + 0 + 0.4 + 0.4) / 4)
