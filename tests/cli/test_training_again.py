"""Training into the folder of a model keeps that model's lessons, or refuses."""

import json
import shutil
from dataclasses import replace

import pytest

from hiergraph import Corpus, Tagger, Taxonomy
from hiergraph.corpus.container import label_lists
from hiergraph.records.lesson import Lesson
from hiergraph.storage import PrivateStore
from hiergraph.taxonomy import Label
from hiergraph.text.fingerprints import name_hashes
from hiergraph.training.former_lessons import lessons_of_log, with_lessons
from tests.toy import ROOT, TAXONOMY, toy_corpus, write_corpus, write_rows, write_taxonomy

CORPUS = toy_corpus(30)
NEW = {"id": "new", "text": "x0rowing oars", "labels": ["rowing"]}
CORRECTION = {"id": "1", "text": CORPUS.texts[0], "labels": ["unused"]}


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "train.jsonl", CORPUS)
    write_corpus(tmp_path / "val.jsonl", toy_corpus(10, seed=1))
    write_taxonomy(tmp_path / "t.tsv")
    write_rows(tmp_path / "lesson.jsonl", [NEW, CORRECTION])

    def run(*flags, file="train.jsonl"):
        quick = ("--val", "val.jsonl", "--set", "experts=linear")
        return cli("train", file, "--taxonomy", "t.tsv", "--out", "model", *quick, *flags)

    return run


def labels_of(id):
    predictor = Tagger.load("model").predictor_
    rows = predictor.records.subset(predictor.records.is_counted & (predictor.records.id_hashes == name_hashes([id])))
    return label_lists(rows.labels, predictor.taxonomy)


def wait(*records):
    PrivateStore("model").add_waiting(Lesson(Corpus.from_records(TAXONOMY, records)))


def test_learned_and_waiting_lessons_last_until_overwrite(cli, train, tmp_path):
    train()
    cli("learn", "model", "lesson.jsonl", "--out", "model")
    wait({"id": "waits", "text": "x0tennis net", "labels": ["tennis"]})
    for _ in range(2):
        assert "also learning the 2 lessons with 3 documents" in train().err
        assert [labels_of(id) for id in ("new", "1", "waits")] == [[["rowing"]], [["unused"]], [["tennis"]]]
        assert PrivateStore("model").count_waiting() == 0
        shutil.rmtree(tmp_path / "cache")
    wait(NEW)
    assert train("--overwrite").status == 0
    assert (labels_of("new"), PrivateStore("model").lessons()) == ([], [])
    assert b"oars" not in PrivateStore("model").path.read_bytes()


def test_a_later_export_goes_on_and_another_catalogue_is_refused(train, tmp_path):
    train()
    assert train(file=write_corpus(tmp_path / "later.jsonl", toy_corpus(35))).status == 0
    refused = train(file=write_corpus(tmp_path / "other.jsonl", toy_corpus(30, seed=7)))
    assert (refused.status, "later.jsonl`; name another --out" in refused.err) == (2, True)
    PrivateStore("model").path.unlink()
    assert "model.learn.sqlite, is missing" in train(file="later.jsonl").err
    shutil.rmtree(tmp_path / "cache")
    assert "--overwrite" in train(file="later.jsonl").err


def test_lessons_follow_their_labels_into_a_new_edition(cli, train, tmp_path):
    train()
    cli("learn", "model", "lesson.jsonl", "--out", "model")
    renamed = [replace(label, id="boats") if label.id == "rowing" else label for label in TAXONOMY]
    write_taxonomy(tmp_path / "t.tsv", Taxonomy(renamed))
    assert cli("update", "model", "--taxonomy", "t.tsv", "--out", "model").status == 0
    assert json.loads(PrivateStore("model").lessons()[0].document)["labels"] == ["boats"]
    final = [replace(label, id="oars") if label.id == "boats" else label for label in renamed if label.id != "unused"]
    write_taxonomy(tmp_path / "t.tsv", Taxonomy([*final, Label("chess", "Chess")]))
    assert "lacks 1 label of the lessons, such as 'unused'" in train().err
    assert labels_of("new") == [["oars"]]


def test_a_lesson_that_comes_during_the_training_is_learned_too(cli, train, monkeypatch):
    train()
    fit = Tagger.fit

    def interrupted(*arguments, **keywords):
        assert cli("learn", "model", "lesson.jsonl", "--out", "model").status == 0
        return fit(*arguments, **keywords)

    monkeypatch.setattr(Tagger, "fit", interrupted)
    assert "learning 2 documents that came during the training" in train().err
    assert labels_of("new") == [["rowing"]]


def test_lessons_that_cannot_be_learned_again_are_refused(cli, train, tmp_path):
    train("--set", "keep_texts=false")
    cli("learn", "model", "lesson.jsonl", "--out", "model")
    refused = train()
    assert ("lack those of 1 taught record" in refused.err, "--overwrite" in refused.err) == (True, True)
    rows = [NEW | {"labels": ["jazz"]}, CORRECTION | {"id": "2"}, {"id": "1", "text": "unlike", "labels": ["jazz"]}]
    write_rows(tmp_path / "train.jsonl", rows)
    assert "--match id" in train().err
    assert train("--match", "text").status == 0
    assert [labels_of(id) for id in ("new", "2", "1")] == [[["rowing"]], [["unused"]], [["jazz"]]]


def test_an_old_model_keeps_its_logged_lessons_and_is_refused_for_others(train, tmp_path):
    stored = ROOT / "tests/stored"
    shutil.copytree(stored / "format-2/learned", "model")
    shutil.copy(stored / "lessons-1/small.learn.sqlite", "model.learn.sqlite")
    assert "kept no log" in train().err
    shutil.rmtree("model")
    shutil.copytree(stored / "format-2/small", "model")
    predictor = Tagger.load("model").predictor_
    write_corpus(tmp_path / "train.jsonl", predictor.private.corpus(predictor.records, TAXONOMY))
    texts = [json.loads(record.document)["text"] for record in PrivateStore("model").lessons()]
    assert "with 6 documents" in train().err
    assert Tagger.load("model").predictor_.has_seen(texts).all()


def test_a_waiting_checkpoint_is_not_replaced_unasked(train, tmp_path):
    (tmp_path / "model.checkpoint").mkdir()
    (state := tmp_path / "model.checkpoint/state.safetensors").write_text("hours of work")
    refused = train()
    assert (refused.status, "--resume" in refused.err, state.read_text()) == (2, True, "hours of work")
    assert (train("--overwrite").status, state.exists()) == (0, False)


def test_lessons_change_the_training_records_by_the_rule_of_learn():
    records = [
        {"id": "a", "text": "bebop saxophone", "labels": ["jazz", "optics"]},
        {"id": "b", "text": "lens", "labels": ["optics"]},
        {"id": "c", "text": "oars", "labels": ["rowing"]},
    ]
    taught = [
        {"id": "a", "text": "bebop saxophone and an abstract", "rejected": ["optics"]},
        {"text": "Lens", "labels": ["painting"], "complete_to_level": 0, "text_columns": {"Other": "Lens"}},
    ]
    corpus = Corpus.from_records(TAXONOMY, records)
    log = Lesson(Corpus.from_records(TAXONOMY, taught)).logged()
    result = with_lessons(corpus, lessons_of_log(log, corpus, None))
    assert sorted(map(result.record, range(len(result))), key=lambda record: record["id"]) == [
        {"id": "a", "text": "bebop saxophone and an abstract", "labels": ["jazz"], "rejected": ["optics"]},
        {"id": "b", "text": "Lens", "labels": ["painting", "optics"]},
        records[2],
    ]
