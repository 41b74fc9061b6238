"""Models that earlier releases saved still open and answer as they did.

`python -m tests.test_stored_models` adds the folders of a new format version. Existing ones are never rewritten.
"""

import json

import pytest

from hiergraph import Tagger, Taxonomy, review
from hiergraph.models.registry import MODELS
from hiergraph.storage import FORMAT_VERSION
from hiergraph.taxonomy import Label
from tests.toy import ROOT, TAXONOMY, toy_corpus

STORED = ROOT / "tests/stored"
KINDS = [*MODELS, "updated"]
TINY = {
    "hybrid": {"dim": 8, "bigrams": 50},
    "hvhmc": {"dim": 8, "learning_rate": 0.02},
    "hector": {"word_dim": 8, "label_dim": 8, "feedforward": 8, "learning_rate": 0.02},
}
TEXTS = ["x1jazz x2music x0arts noise3", "x0optics x4physics x1science x2rowing", "Tennis and opera", ""]
QUESTIONS = [{}, {"known": [["music"], ["rowing"], [], ["optics"]]}, {"known": [["arts"]] * 4, "from_level": 2}]


def answers(tagger):
    readings = [False, True] if tagger.predictor_.assigned else [False]
    return [
        answer
        for assigned in readings
        for question in QUESTIONS
        for answer in tagger.suggest(TEXTS, top_k=20, assigned=assigned, **question)
    ]


def assert_as_stored(tagger, folder):
    for now, then in zip(answers(tagger), json.loads(folder.with_suffix(".json").read_text()), strict=True):
        assert now["labels"] == then["labels"]
        assert now["scores"] == pytest.approx(then["scores"], abs=1e-3)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_answers_as_it_did_before_and_after_saving_again(version, kind, tmp_path):
    tagger = Tagger.load(folder := STORED / f"format-{version}" / kind, device="cpu")
    assert_as_stored(tagger, folder)
    tagger.save(tmp_path)
    assert answers(Tagger.load(tmp_path, device="cpu")) == answers(tagger)


def test_a_stored_encoder_answers_as_it_did_before_and_after_saving_again(tmp_path):
    pytest.importorskip("transformers", reason="the extra `encoders` is not installed")
    tagger = Tagger.load(STORED / "format-1/encoder", device="cpu")
    assert_as_stored(tagger, STORED / "format-1/encoder")
    tagger.save(tmp_path)
    assert answers(Tagger.load(tmp_path, device="cpu")) == answers(tagger)


if __name__ == "__main__":
    (target := STORED / f"format-{FORMAT_VERSION}").mkdir(parents=True)
    taggers = {
        model: Tagger(TAXONOMY, model=model, config=TINY[model]).fit(toy_corpus(300), validation=toy_corpus(100, 1))
        for model in MODELS
    }
    newer = Taxonomy([*(label for label in TAXONOMY if label.id != "painting"), Label("opera", "Opera", ("music",))])
    taggers["updated"] = review.update(taggers["hybrid"], newer)[0]
    for kind, tagger in taggers.items():
        tagger.save(target / kind)
        (target / f"{kind}.json").write_text(json.dumps(answers(tagger)) + "\n")
