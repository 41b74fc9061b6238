"""What every model must do."""

import pickle

import numpy as np
import pytest

from hiergraph import Corpus, Tagger, Taxonomy, review
from hiergraph.inference.arguments import as_query
from hiergraph.models.registry import MODELS
from hiergraph.taxonomy import Label
from tests.toy import QUICK, TAXONOMY, assert_consistent, toy_corpus

TEST = toy_corpus(80, seed=2)
FIRST = [labels[:1] for labels in TEST.labels]
TOP = [[id for id in TAXONOMY.close(labels) if TAXONOMY.level(id) == 1] for labels in TEST.labels]
pytestmark = pytest.mark.parametrize("model", list(MODELS))


@pytest.mark.parametrize("task", ["tag", "half", "refine2", "refine3"])
def test_it_learns_every_task(trained, model, task):
    figures = review.evaluate(trained(model), TEST, task=task)
    assert figures["micro_f1"] > 0.85
    assert figures["inconsistent"] == 0


@pytest.mark.parametrize(("known", "level"), [([[]] * 80, None), (FIRST, None), (TOP, 2), (TEST.labels, 3)])
def test_answers_are_consistent_on_a_dag(trained, model, known, level):
    mixed = [f"{text} x1acoustics x2acoustics x1jazz" for text in TEST.texts]
    for answer, given in zip(trained(model).suggest(mixed, known, from_level=level), known, strict=True):
        assert_consistent(TAXONOMY, answer, given)
        assert all(TAXONOMY.level(label) >= (level or 1) for label in answer["scores"])


def test_saving_and_pickling_change_no_answer(trained, model, tmp_path):
    trained(model).save(tmp_path / "model")
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    for copy in (Tagger.load(moved, device="cpu"), pickle.loads(pickle.dumps(trained(model)))):
        assert copy.suggest(TEST.texts) == trained(model).suggest(TEST.texts)
        assert copy.suggest(TEST, FIRST) == trained(model).suggest(TEST, FIRST)


def test_the_seed_fixes_the_result(model):
    def answers(seed):
        tagger = Tagger(TAXONOMY, model=model, config=QUICK[model] | {"epochs": 1}, device="cpu", seed=seed)
        return tagger.fit(toy_corpus(80), validation=toy_corpus(20, seed=1)).suggest(TEST.texts)

    assert answers(3) == answers(3) != answers(4)


def test_the_batch_changes_no_answer(trained, model):
    tagger, known = trained(model), [labels[: row % 2] for row, labels in enumerate(TEST.labels)]
    # Only completion's estimate depends on the other texts, and `Predictor.predict` makes none.
    batch = tagger.predictor_.predict(TEST.texts, as_query(TAXONOMY, len(TEST), known, None, None, 10, False))
    for text, given, together in zip(TEST.texts[:25], known, batch.top(10).answers(), strict=False):
        (alone,) = tagger.suggest([text], [given])
        assert alone["labels"] == together["labels"]
        assert alone["scores"] == pytest.approx(together["scores"], abs=1e-4)


def test_a_rejected_label_and_its_descendants_never_come_back(trained, model):
    text = ["x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"]
    assert "jazz" in trained(model).predict(text)[0]
    (answer,) = trained(model).suggest(text, rejected=[["music"]], top_k=99)
    assert set(answer["scores"]) == set(TAXONOMY.ids) - {"music", "jazz", "acoustics"}


def test_texts_with_nothing_to_read_get_an_answer(trained, model):
    for texts in ([""], ["", " ?! ", "utterly unknown words"]):
        for answer in trained(model).suggest(texts):
            assert len(answer["scores"]) >= 10
            assert_consistent(TAXONOMY, answer)
    assert trained(model).suggest([]) == []
    assert trained(model).suggest(["x0jazz"], [TAXONOMY.ids]) == [{"labels": [], "scores": {}}]


def test_missing_deep_labels_are_not_learned_as_negatives(model):
    corpus, jazz = toy_corpus(1000), ["x0arts x1arts x2arts x0music x1music x2music x0jazz x1jazz x2jazz"]
    broad = [[id for id in TAXONOMY.close(labels) if TAXONOMY.level(id) <= 2] for labels in corpus.labels]
    labels = corpus.labels[:200] + broad[200:]

    def score(limits):
        whole = Corpus(TAXONOMY, texts=corpus.texts, labels=labels, complete_to_level=limits)
        train, validation = whole.subset(range(0, 1000, 2)), whole.subset(range(1, 1000, 2))
        tagger = Tagger(TAXONOMY, model=model, config=QUICK[model]).fit(train, validation=validation)
        return tagger.predict_proba(jazz)[0, TAXONOMY.column("jazz")]

    assert score([None] * 200 + [2] * 800) > 0.7
    assert score([None] * 1000) < 0.5


@pytest.mark.parametrize("texts", [["only one"], ["", ""], ["red", "blue", "red"]])
def test_the_smallest_corpora_train(model, texts):
    tagger = Tagger(Taxonomy([Label("all")]), model=model, config=QUICK[model] | {"epochs": 2})
    scores = tagger.fit(texts, [["all"]] * len(texts)).predict_proba(["red", ""]).toarray()
    assert np.all((scores > 0) & (scores <= 1))


def test_a_leaf_with_more_parents_than_the_usual_candidates_is_found(model):
    parents = [Label(f"p{number}") for number in range(410)]
    taxonomy = Taxonomy([*parents, Label("other"), Label("leaf", parents=tuple(each.id for each in parents))])
    texts, labels = [f"{word} {n}" for n in range(60) for word in ("wide", "narrow")], [["leaf"], ["other"]] * 60
    tagger = Tagger(taxonomy, model=model, config=QUICK[model]).fit(texts[:80], labels[:80], (texts[80:], labels[80:]))
    answers = tagger.suggest(["wide", "narrow"] * 30, top_k=500 if model == "hector" else 0)  # its stated limit
    assert [answer["labels"] for answer in answers] == [taxonomy.close(["leaf"]), ["other"]] * 30
