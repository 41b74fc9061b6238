"""A promise or a figure covers only what there is evidence for: texts in scope, proven labels and unseen records."""

from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergraph import Corpus, InputError, Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.inference.groups import new_label_ids, regrouped_labels
from hiergraph.inference.scope import Scope
from hiergraph.records.private import PrivateRecords
from hiergraph.scoring.reading import Reading
from hiergraph.taxonomy import Label
from tests.toy import QUICK, TAXONOMY, json_rows, toy_corpus, write_corpus, write_rows

TEST = toy_corpus(200, seed=2)
NARROWER = Taxonomy([*TAXONOMY, Label("bebop", "Bebop", ("jazz",)), Label("swing", "Swing", ("jazz",))])
WITHHELD = "since `learn` or `update`, too few validation documents"


@cache
def base(preset="accurate"):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hiergraph.records.private.SMALL_MODEL", 0)
        config = {"dim": 16, "epochs": 3, "preset": preset}
        return Tagger(TAXONOMY, config=config).fit(toy_corpus(400), validation=toy_corpus(300, seed=1))


@pytest.fixture(params=["with its store", "without"])
def large(request, monkeypatch):
    monkeypatch.setattr("hiergraph.records.private.SMALL_MODEL", 0)
    tagger = copy(base())
    if request.param == "without":
        tagger.predictor_ = replace(tagger.predictor_, private=PrivateRecords())
    return tagger


def promised(tagger, texts, assigned=True):
    return [answer["labels"] for answer in tagger.suggest(texts, min_precision=0.8, assigned=assigned)]


def with_narrower_labels(corpus):
    """Jazz is now written as bebop or as swing, which a word of the text tells."""
    kinds = [("bebop", "swing")[row % 2] for row in range(len(corpus))]
    rows = list(zip(corpus.texts, corpus.labels, kinds, strict=True))
    texts = [f"{text} {kind} {kind}" if "jazz" in labels else text for text, labels, kind in rows]
    return Corpus(NARROWER, texts=texts, labels=[[kind if id == "jazz" else id for id in own] for _, own, kind in rows])


def test_the_scope_by_hand():
    lengths = np.tile([2.0, 4.0], 50)
    scope = Scope.fit(np.column_stack([lengths / 2 + np.repeat(np.arange(50), 2) / 100, lengths]))
    assert (scope.slope, scope.intercept) == pytest.approx((50 / 101, 0.02 + 1 / 101), abs=1e-4)
    assert scope.excludes(np.array([[1.0, 2], [1.1, 2], [1.1, 4], [2.1, 9]])).tolist() == [True, False, True, False]
    assert Scope.fit(np.zeros((39, 2))) is None


@pytest.mark.parametrize("model", ["accurate", "fast", "hvhmc", "hector"])
def test_another_subject_gets_no_labels_under_a_promise_and_most_others_do(model, trained):
    tagger = trained(model) if model in QUICK else base(model)
    foreign = [f"a history of the medieval church in part {number} with x0arts noise{number}" for number in range(20)]
    assert [(each["labels"], each["reason"]) for each in tagger.suggest(foreign, min_precision=0.6)] == [
        ([], "out_of_scope")
    ] * 20
    assert not any("reason" in each for each in tagger.suggest(foreign))
    assert 0 < np.mean(["reason" in each for each in tagger.suggest(TEST.texts, min_precision=0.6)]) < 0.12


@given(st.text(st.sampled_from(" \n.,!?-—我家的猫很可爱приветשלום😀"), max_size=200), st.booleans())
def test_a_text_without_a_known_word_gets_no_labels_by_default(text, assigned):
    without, far_in, by_name = base().suggest([text, f"{text} x0jazz", f"{text} Paintings"], assigned=assigned)
    assert (without["labels"], without["reason"]) == ([], "out_of_scope")
    assert "reason" not in far_in | by_name


def test_the_command_gives_the_reason_and_counts(cli, model_folder, tmp_path):
    result = cli("predict", model_folder, write_rows(tmp_path / "in.jsonl", [{"text": "猫"}, {"text": TEST.texts[0]}]))
    assert [each.get("reason") for each in json_rows(result.out)] == ["out_of_scope", None]
    assert "gave no labels to 1 document unlike" in result.err
    assert "unlike all" in cli("predict", model_folder, "--text", "猫").out


def test_which_labels_an_update_changes():
    labels = [each for each in TAXONOMY if each.id not in ("tennis", "rowing", "optics")]
    labels += [
        Label("ball", "Ball", ("sport",)),
        Label("tennis", "Tennis", ("ball",)),
        Label("golf", "Golf", ("ball",)),
    ]
    newer = Taxonomy([*labels, Label("rowing", "Rowing", ("sport",)), Label("optics", "Optics", ("painting",))])
    mapping = review.update(base(), newer)[0].predictor_.mapping
    assert {reading: set(ids) for reading, ids in new_label_ids(newer, mapping.is_new).items()} == {
        Reading.CLOSED: {"golf"},
        Reading.ASSIGNED: {"golf", "ball", "sport"},
    }
    regrouped = np.array(newer.ids)[regrouped_labels(mapping, Reading.CLOSED)]
    assert set(regrouped) == {"ball", "science", "physics", "arts", "painting"}


@pytest.mark.parametrize("assigned", [False, True])
def test_added_labels_are_not_given_under_a_promise_nor_their_parents_as_assigned(large, assigned, tmp_path):
    review.update(large, NARROWER)[0].save(tmp_path / "model")
    updated, test = Tagger.load(tmp_path / "model"), with_narrower_labels(TEST)
    with pytest.warns(InputWarning, match=WITHHELD):
        given = {id for labels in promised(updated, test.texts, assigned) for id in labels}
    assert given & {"bebop", "swing", "jazz", "tennis"} == ({"tennis"} if assigned else {"tennis", "jazz"})


@pytest.mark.filterwarnings("ignore:left out")
def test_they_are_given_once_later_records_have_proven_them():
    small = Tagger(TAXONOMY, config={"dim": 16, "epochs": 3}).fit(toy_corpus(40))
    test = with_narrower_labels(TEST)
    updated = review.update(small, NARROWER)[0].partial_fit(with_narrower_labels(toy_corpus(10, seed=3)))
    assert not any("bebop" in labels for labels in promised(updated, test.texts))
    answers = promised(updated.partial_fit(with_narrower_labels(toy_corpus(300, seed=4))), test.texts)
    right = ["bebop" in truth for labels, truth in zip(answers, test.labels, strict=True) if "bebop" in labels]
    assert (len(right) > 5, np.mean(right) >= 0.8) == (True, True)


@pytest.mark.filterwarnings("ignore:left out")
def test_a_label_that_lessons_overrate_is_not_given_under_a_promise(large):
    sports = toy_corpus(400, seed=5)
    texts = [text for text, labels in zip(sports.texts, sports.labels, strict=True) if labels == ["tennis"]]
    large.partial_fit(texts[:30], [["tennis", "unused"]] * len(texts[:30]))
    if large.predictor_.training.learned:  # a new calibration learns to distrust the label even without a promise
        assert any("unused" in labels for labels in large.predict(TEST.texts, assigned=True))
    answers = promised(large, TEST.texts)
    assert (any("unused" in labels for labels in answers), sum(map(len, answers)) > 100) == (False, True)


def test_a_model_that_has_changed_much_without_its_store_promises_nothing():
    alone = copy(base())
    alone.predictor_ = replace(alone.predictor_, private=PrivateRecords())
    with pytest.raises(InputError, match="no precision can be promised: the model has learned or forgotten 60 doc"):
        promised(alone.partial_fit(toy_corpus(60, seed=3)), TEST.texts)


@pytest.mark.filterwarnings("ignore:left out")
def test_a_learned_record_is_left_out_under_its_text_or_its_id_but_not_from_a_published_split(cli, tmp_path):
    train = replace(toy_corpus(60), has_own_id=[True] * 60)
    tagger = Tagger(TAXONOMY, config={"dim": 8, "epochs": 1}).fit(train, validation=TEST)
    revised = replace(train.subset(range(4)), texts=[f"{text} second edition" for text in train.texts[:4]])
    same_ids = replace(toy_corpus(20, seed=7), has_own_id=[True] * 20)
    test = Corpus.concatenate([revised, same_ids, train.subset([50])])
    assert [review.evaluate(tagger, test)[key] for key in ("documents", "learned")] == [20, 5]
    assert review.evaluate(tagger, replace(test, is_published_split=True))["documents"] == 25
    tagger.save(tmp_path / "model")
    assert "has learned every one" in cli("evaluate", tmp_path / "model", write_corpus(tmp_path / "a.jsonl", train)).err
    review.report(tagger, test, tmp_path / "report.html")
    assert "It leaves out 5 more that the model has learned" in (tmp_path / "report.html").read_text()
