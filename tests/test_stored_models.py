"""Models that earlier releases saved still open and answer as they did.

`python -m tests.test_stored_models` adds the folders of a new format version. Existing ones are never rewritten.
"""

import json
import shutil
import tempfile
from contextlib import chdir

import numpy as np
import pytest

from hiergraph import Corpus, Model, Tagger, Taxonomy, register_model, review
from hiergraph.models.registry import MODELS
from hiergraph.scoring.reading import Reading
from hiergraph.storage import FORMAT_VERSION
from hiergraph.taxonomy import Label
from tests.toy import ROOT, TAXONOMY, toy_corpus

STORED = ROOT / "tests/stored"
FOLDERS = sorted(path.parent for path in STORED.glob("format-*/*/model.json"))
TINY = {
    "hybrid": {"dim": 8, "bigrams": 50, "subwords": 200},
    "hvhmc": {"dim": 8, "learning_rate": 0.02},
    "hector": {"word_dim": 8, "label_dim": 8, "feedforward": 8, "learning_rate": 0.02},
}
# The models `small`, `learned` and `fast` have had `jazz` rejected for the first text, and `rowing` for the second.
TEXTS = ["x1jazz x2music x0arts noise3", "x0optics x4physics x1science x2rowing", "Tennis and opera", ""]
QUESTIONS = [{}, {"known": [["music"], ["rowing"], [], ["optics"]]}, {"known": [["arts"]] * 4, "from_level": 2}]
NEWER = Taxonomy([*(label for label in TAXONOMY if label.id != "painting"), Label("opera", "Opera", ("music",))])


@register_model("stored-word-shares")
class WordShares(Model):
    """A label's probability is its highest share among the documents of any word of the text."""

    def __init__(self, taxonomy, smoothing=1):
        super().__init__(taxonomy)
        self.smoothing = smoothing

    def fit(self, texts, labels):
        self.words = sorted({word for text in texts for word in text.split()})
        present = self.present(texts)
        self.shares = (labels.T @ present).T / (present.sum(0)[:, None] + self.smoothing)

    def predict_proba(self, texts):
        return (self.present(texts)[:, :, None] * self.shares).max(1)

    def present(self, texts):
        return np.array([np.isin(self.words, text.split()) for text in texts], np.float32)

    def get_state(self):
        return {"words": self.words, "shares": self.shares}

    def set_state(self, state):
        self.words = state["words"]
        self.shares = state["shares"]


def answers(tagger):
    readings = [reading is Reading.ASSIGNED for reading in tagger.predictor_.calibrations]
    return [
        answer
        for assigned in readings
        for question in QUESTIONS
        for answer in tagger.suggest(TEXTS, top_k=20, assigned=assigned, **question)
    ]


def assert_as_stored(tagger, folder):
    assert ["reason" in each for each in tagger.suggest(TEXTS)] == [False, False, False, True]
    for now, then in zip(answers(tagger), json.loads(folder.with_suffix(".json").read_text()), strict=True):
        # The empty text is out of scope, whatever an earlier release made of it.
        assert now["labels"] == ([] if "reason" in now else then["labels"])
        assert now["scores"] == pytest.approx(then["scores"], abs=1e-3)


def copy_of(folder, target):
    """Copies a stored model and any store beside it, since opening a store may write to it."""
    for store in folder.parent.glob(f"{folder.name}.learn.sqlite"):
        shutil.copy(store, f"{target}.learn.sqlite")
    return shutil.copytree(folder, target)


@pytest.mark.filterwarnings("ignore:the model has met no labelled document")
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_stored_model_answers_as_it_did_before_and_after_saving_again(folder, tmp_path):
    if folder.name == "encoder":
        pytest.importorskip("sentence_transformers", reason="the extra `encoders` is not installed")
    tagger = Tagger.load(copy_of(folder, tmp_path / "stored"), device="cpu")
    assert_as_stored(tagger, folder)
    tagger.save(tmp_path / "model")
    assert answers(Tagger.load(tmp_path / "model", device="cpu")) == answers(tagger)


def test_every_earlier_format_has_a_stored_model_of_each_kind():
    for version in range(1, FORMAT_VERSION):
        assert {STORED / f"format-{version}" / kind for kind in MODELS} <= set(FOLDERS)


def hybrid(**settings):
    return Tagger(TAXONOMY, config=TINY["hybrid"] | settings)


def with_validation(tagger):
    return tagger.fit(toy_corpus(200), validation=toy_corpus(100, 1))


def with_rejections(tagger):
    return tagger.partial_fit(TEXTS[:2], [["music"], []], rejected=[["jazz"], ["rowing"]])


def small_model():
    """It keeps its texts, which have ids of their own. Some have rejected labels, and some are not complete."""
    toy = toy_corpus(60)
    corpus = Corpus(
        TAXONOMY,
        ids=[*(f"book-{number}" for number in range(60)), "no-jazz", "no-rowing", "arts-only", "physics-only"],
        texts=[*toy.texts, *TEXTS[:2], "x0arts x1music x3jazz", "x0science x1physics x3optics"],
        labels=[*toy.labels, ["music"], [], ["arts"], ["physics"]],
        rejected=[*toy.rejected, ["jazz"], ["rowing"], [], []],
        complete_to_level=[*toy.complete_to_level, None, None, 1, 2],
    )
    return hybrid().fit(corpus)


def learned_model():
    """It keeps no texts, and has had corrections, rejections, a newer taxonomy and a lesson with the added label."""
    tagger = with_rejections(with_validation(hybrid(keep_texts=False)))
    tagger.partial_fit(toy_corpus(3).texts, [["tennis"], ["optics"], ["jazz"]])
    tagger = review.update(tagger, NEWER)[0]
    return tagger.partial_fit([TEXTS[2], "opera x0music x1arts"], [["opera", "tennis"], ["opera"]])


def encoder_model():
    """Its encoder is a BERT of one small layer with random weights."""
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = sorted({word for text in toy_corpus(200).texts for word in text.split()})
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "max_position_embeddings": 64}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # the model stores its encoder's path
        BertModel(BertConfig(vocab_size=len(vocabulary), num_hidden_layers=1, **sizes)).save_pretrained("bert")
        BertTokenizer(vocab=vocabulary).save_pretrained("bert")
        SentenceTransformer("./bert", device="cpu").save("tiny-encoder", create_model_card=False)
        return with_validation(hybrid(encoder="tiny-encoder", encoder_cache=False))


RECIPES = {
    "hybrid": lambda: with_validation(hybrid()),
    "hvhmc": lambda: with_validation(Tagger(TAXONOMY, model="hvhmc", config=TINY["hvhmc"])),
    "hector": lambda: with_validation(Tagger(TAXONOMY, model="hector", config=TINY["hector"])),
    "updated": lambda: review.update(with_validation(hybrid()), NEWER)[0],
    "bare": lambda: hybrid().fit(unlabelled=toy_corpus(100).texts),
    "small": small_model,
    "learned": learned_model,
    "fast": lambda: with_rejections(with_validation(hybrid(preset="fast", subwords=0))),
    "custom": lambda: with_validation(Tagger(TAXONOMY, model=WordShares, config={"smoothing": 2})),
    "encoder": encoder_model,
}

if __name__ == "__main__":
    for kind, recipe in RECIPES.items():
        if not (target := STORED / f"format-{FORMAT_VERSION}" / kind).exists():
            recipe().save(target)
            target.with_suffix(".json").write_text(json.dumps(answers(Tagger.load(target))) + "\n")
