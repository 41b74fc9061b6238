"""`partial_fit` and `learn`, for a model that keeps its texts and for one that moves its weights."""

import shutil
from copy import copy
from functools import cache

import numpy as np
import pytest
from scipy.special import logit

from hiergraph import InputError, Tagger, Taxonomy, review
from hiergraph.taxonomy import Label
from tests.toy import QUICK, ROOT, TAXONOMY, toy_corpus, write_rows

TEST = toy_corpus(60, seed=2)
JAZZ = "x0arts x1arts x0music x1music x0jazz x1jazz x2jazz"
NOVEL = [f"zorblax quibbling {word}" for word in ("one", "two", "three", "four", "five", "six")]


@cache
def base(keep_texts):
    config = QUICK["hybrid"] | {"keep_texts": keep_texts}
    return Tagger(TAXONOMY, config=config).fit(toy_corpus(200), validation=toy_corpus(100, seed=1))


@pytest.fixture(params=[True, False], ids=["trained again", "moved"])
def tagger(request):
    return copy(base(request.param))


def score(tagger, text, label, assigned=True):
    return tagger.suggest([text], top_k=99, assigned=assigned)[0]["scores"][label]


def test_new_words_and_a_label_without_examples_are_learned_and_nothing_is_forgotten(tagger, tmp_path):
    before = tagger.score(TEST)
    assert score(tagger, "zorblax quibbling", "unused") < 0.1
    tagger.partial_fit(NOVEL, [["unused"]] * 6).save(tmp_path)
    loaded = Tagger.load(tmp_path)
    assert loaded.predict(["zorblax quibbling"], assigned=True) == [["unused"]]
    assert loaded.predict(["zorblax quibbling"]) == [["science", "biology", "unused"]]
    assert loaded.score(TEST) > before - 0.02
    assert loaded.suggest(TEST.texts) == tagger.suggest(TEST.texts)


def test_a_later_correction_replaces_the_earlier_one(tagger):
    text = "zorblax quibbling wombats"
    tagger.partial_fit([text], [["tennis"]]).partial_fit([text.upper()], [["painting"]])
    assert score(tagger, text, "painting") > 3 * score(tagger, text, "tennis")
    assert tagger.predictor_.counts.documents == len(tagger.predictor_.scorer.neighbors.records.rows) == 201
    added = tagger.predictor_.counts.closed - base(False).predictor_.counts.closed
    assert [TAXONOMY.ids[column] for column in np.flatnonzero(added)] == ["arts", "painting"]


def test_a_rejected_label_is_a_negative_example_and_never_comes_back_for_its_text(tagger, tmp_path):
    text, like_it = "x0jazz x1jazz x0music x0arts swindle hoax", "hoax swindle x0jazz x1jazz x0music x0arts"
    before = logit(score(tagger, like_it, "jazz"))
    tagger.partial_fit([text], [[]], [["jazz"]]).save(tmp_path)
    updated = review.update(Tagger.load(tmp_path), Taxonomy([Label("a"), *TAXONOMY]))[0]
    assert logit(score(tagger, like_it, "jazz")) < before - 1
    assert not any("jazz" in updated.suggest([text], top_k=99, assigned=each)[0]["scores"] for each in (True, False))
    assert tagger.score(TEST) > 0.9
    assert score(tagger.partial_fit([text], [["jazz"]]), text, "jazz") > 0.5


@pytest.mark.filterwarnings("ignore:the model has met no labelled document")
def test_in_training_too_and_with_no_label_at_all():
    corpus, text = toy_corpus(100), f"{JAZZ} swindle"
    texts, labels, rejected = [*corpus.texts, text], [*corpus.labels, []], [[]] * 100 + [["jazz"]]
    plain = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(corpus, validation=TEST)
    taught = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(texts, labels, TEST, rejected=rejected)
    assert logit(score(taught, f"swindle {JAZZ}", "jazz")) < logit(score(plain, f"swindle {JAZZ}", "jazz")) - 2
    bare = Tagger(TAXONOMY).fit().partial_fit(["All that jazz, the film"], [[]], [["jazz"]])
    assert bare.predict(["The film All that jazz", "Rowing"], assigned=True) == [[], ["rowing"]]
    with pytest.raises(InputError, match="'jazz' is rejected, but it is also"):
        plain.partial_fit([text], [["jazz"]], [["jazz"]])


def test_a_small_model_equals_one_whole_training():
    corpus = toy_corpus(60)
    steps = Tagger(TAXONOMY, config=QUICK["hybrid"]).partial_fit(corpus.subset(range(5)))
    steps.partial_fit(corpus.subset(range(5, 60)))
    whole = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(corpus)
    assert steps.suggest(TEST.texts, min_precision=0.6) == whole.suggest(TEST.texts, min_precision=0.6)


def test_an_updated_model_learns_an_added_label_and_keeps_it_through_the_next_update(tagger, tmp_path):
    newer = Taxonomy([*TAXONOMY, Label("q1", "Q1", ("music",))])
    texts = [f"x0arts x0music x1music noise{number} x4tennis x4optics" for number in range(8)]
    updated = review.update(tagger, newer)[0].partial_fit(texts, [["q1"]] * 8)
    review.update(updated, Taxonomy([*newer, Label("q0", "Polka", ("music",))]))[0].save(tmp_path)
    chosen = Tagger.load(tmp_path).predict(["x0arts x0music x1music x4tennis x4optics", JAZZ])
    assert ("q1" in chosen[0], chosen[1]) == (True, ["arts", "music", "jazz"])


def test_a_model_of_format_1_learns_and_other_models_refuse(trained):
    old = Tagger.load(ROOT / "tests/stored/format-1/hybrid").partial_fit(NOVEL, [["rowing"]] * 6)
    assert old.predict(["zorblax quibbling"]) == [["sport", "rowing"]]
    with pytest.raises(InputError, match="only the model hybrid"):
        copy(trained("hvhmc")).partial_fit(NOVEL, [["rowing"]] * 6)


def test_the_command_may_write_over_its_model(cli, tmp_path):
    base(False).save(model := tmp_path / "model")
    file = write_rows(tmp_path / "new.jsonl", [{"text": text, "labels": ["Rowing"]} for text in NOVEL])
    result = cli("learn", model, file, "--out", model)
    assert (
        result.status,
        "learned 6 documents" in result.err,
        "leaves out the labels that have changed" in result.err,
    ) == (0, True, True)
    assert Tagger.load(model).predict(["zorblax quibbling"], assigned=True) == [["rowing"]]
    assert '"rowing"]' not in cli("predict", model, file, "--min-precision", 0.5).out
    before = shutil.copytree(model, tmp_path / "before")
    assert "no document has a label" in cli("learn", model, write_rows(file, [{"text": "a"}]), "--out", model).err
    assert (model / "model.json").read_bytes() == (before / "model.json").read_bytes()
