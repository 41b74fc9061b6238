import numpy as np
import pytest
from scipy.special import expit

from hiergraph import InputError, Tagger
from hiergraph.errors import InputWarning
from hiergraph.experts.expert import CommonInputs
from hiergraph.inference.arguments import as_labelled
from hiergraph.inference.batches import find_candidates
from hiergraph.models import HectorConfig
from hiergraph.models.hector.paths import PathSampler
from hiergraph.models.hector.train import HectorModule
from hiergraph.scoring.query import Query
from tests.toy import QUICK, TAXONOMY, toy_corpus

SETTINGS = [
    *({"variant": name} for name in ("300_300", "unismooth", "one_path")),
    {"label_graph": True},
    {"pooled": False},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_each_variant_learns_and_differs_from_the_default(trained, settings):
    tagger, test = Tagger(TAXONOMY, model="hector", config=QUICK["hector"] | settings), toy_corpus(80, seed=2)
    assert tagger.fit(toy_corpus(400), validation=toy_corpus(150, seed=1)).score(test) > 0.75
    assert tagger.history_[0]["loss"] != trained("hector").history_[0]["loss"]


def test_the_papers_preset_trains_at_the_papers_widths():
    config = HectorConfig.resolve({"preset": "Paper"})
    assert (config.encoder_layers, config.decoder_layers, config.smoothing, config.learning_rate) == (6, 6, 0.2, 1e-4)
    shallow = {"preset": "paper", "encoder_layers": 1, "decoder_layers": 1, "epochs": 2}
    tagger = Tagger(TAXONOMY, model="hector", config=shallow).fit(toy_corpus(32), validation=toy_corpus(8, seed=1))
    assert tagger.predictor_.scorer.adapter.weight.shape == (600, 300)
    assert tagger.history_[1]["loss"] < tagger.history_[0]["loss"]
    with pytest.warns(InputWarning, match="1 text cut after 500 tokens"):
        tagger.predict(["word " * 501, "word " * 500])


def test_sizes_must_fit_the_heads():
    with pytest.raises(InputError, match="multiples of heads"):
        HectorConfig.resolve({"heads": 7})


def steps(labels, limit=3, most=None):
    """The pairs of a prefix's last label and its target."""
    examples = as_labelled(TAXONOMY, [""], [labels], limit)
    batch = PathSampler(TAXONOMY, examples, most).draw(np.array([0]))
    inputs, outputs = ["start", *(TAXONOMY.ids[label] for label in batch.labels[0])], [*TAXONOMY.ids, "end"]
    return {(inputs[batch.steps[row]], outputs[target]) for row, target in zip(batch.rows, batch.targets, strict=True)}


def test_the_targets_are_the_true_children_or_the_end():
    top = {("start", "arts"), ("start", "sport"), ("arts", "music"), ("sport", "tennis")}
    assert steps(["music", "tennis"]) == top | {("music", "end")}
    assert steps(["jazz", "tennis"], limit=2) == top


def test_one_path_is_drawn_afresh_through_any_parent():
    assert {frozenset(steps(["acoustics"], most=1)) for _ in range(30)} == {
        frozenset({("start", "arts"), ("arts", "music"), ("music", "acoustics")}),
        frozenset({("start", "science"), ("science", "physics"), ("physics", "acoustics")}),
    }


def test_without_calibration_the_scores_are_the_models_own(tmp_path):
    tagger = Tagger(TAXONOMY, model="hector", config=QUICK["hector"] | {"calibrate": False})
    tagger.fit(toy_corpus(400), validation=toy_corpus(150, seed=1)).save(tmp_path)
    tagger, test = Tagger.load(tmp_path), toy_corpus(40, seed=2)
    own = find_candidates(tagger.predictor_.scorer, test.texts, Query.given(TAXONOMY.encode([[]] * 40)))
    scores = tagger.predict_proba(test).toarray()[own.rows, own.columns]
    np.testing.assert_allclose(scores, expit(own.logits), atol=1e-5)
    assert tagger.score(test) > 0.75


def test_raw_vectors_are_taken_as_they_are(tmp_path):
    (tmp_path / "glove.txt").write_text("x0jazz 3 0 -4 1\n")
    config = {"preset": "paper", "vectors": tmp_path / "glove.txt", "word_dim": 4, "label_dim": 4, "heads": 1}
    model = HectorModule(
        TAXONOMY, HectorConfig.resolve(config), as_labelled(TAXONOMY, toy_corpus(30)), "cpu", CommonInputs()
    ).model
    assert model.words.weight[model.vocabulary.words.index("x0jazz") + 2].tolist() == [3, 0, -4, 1]
