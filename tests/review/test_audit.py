import openpyxl
import pytest

from hiergraph import InputError, Tagger, review
from hiergraph.errors import InputWarning
from hiergraph.training.trainer import Trainer
from tests.toy import QUICK, TAXONOMY, json_rows, toy_corpus, write_corpus

JAZZ = "x0arts x1arts x2arts x0music x1music x2music x0jazz x1jazz x2jazz"


def spoiled(count, seed):
    """The first document has a wrong label in place of its own, and the second lacks its deepest."""
    corpus = toy_corpus(count, seed)
    corpus.texts[:2], corpus.labels[:2] = [f"{JAZZ} only{n} " * 3 for n in range(2)], [["rowing"], ["music"]]
    return corpus


def first(findings, kind, count):
    return {(each["id"], each["label"]) for each in [each for each in findings if each["kind"] == kind][:count]}


def test_the_training_corpus_is_judged_by_models_that_have_not_seen_it(monkeypatch):
    corpus, fit, learned = spoiled(200, 0), Trainer.fit, []
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(corpus, validation=toy_corpus(40, seed=1))
    monkeypatch.setattr(Trainer, "fit", lambda *given: learned.append(given[1].texts) or fit(*given))
    findings = review.audit(tagger, corpus, folds=2)
    assert sorted(learned[0] + learned[1]) == sorted(corpus.texts)
    assert first(findings, "doubtful", 1) == {("1", "rowing")}
    assert first(findings, "missing", 4) == {("1", "arts"), ("1", "music"), ("1", "jazz"), ("2", "jazz")}
    assert [each["score"] for each in findings] == sorted((each["score"] for each in findings), reverse=True)
    with pytest.raises(InputError, match="too few to train another"):
        review.audit(tagger, corpus.subset([0]))


@pytest.mark.parametrize("model", list(QUICK))
def test_unseen_documents_need_no_training_and_keep_their_limits_and_rejections(trained, monkeypatch, model):
    tagger, corpus = trained(model), spoiled(40, 7)
    corpus.rejected[0], corpus.complete_to_level[1] = ["music"], 2
    monkeypatch.setattr(Trainer, "fit", None)
    findings = review.audit(tagger, corpus)
    assert first(findings, "doubtful", 1) == {("1", "rowing")}
    assert {label for id, label in first(findings, "missing", 99) if id in ("1", "2")} == {"arts"}


def test_the_command_writes_rows_or_a_sheet(cli, model_folder, tmp_path):
    file = write_corpus(tmp_path / "corpus.jsonl", spoiled(20, 7))
    rows = json_rows(cli("audit", model_folder, file).out)
    assert list(rows[0]) == ["id", "label", "kind", "score", "title", "present_labels"]
    cli("audit", model_folder, file, "--out", tmp_path / "audit.xlsx")
    sheet = list(openpyxl.load_workbook(tmp_path / "audit.xlsx").active.values)[1:]
    assert [cells[:5] for cells in sheet] == [
        (row["id"], row["label"], row["label"].title(), row["kind"], row["score"]) for row in rows
    ]


def test_an_audit_does_without_a_file_of_vectors_that_has_moved(tmp_path):
    (tmp_path / "glove.txt").write_text("x0jazz 1 0\n")
    corpus, config = spoiled(120, 0), QUICK["hybrid"] | {"vectors": tmp_path / "glove.txt", "preset": "fast"}
    Tagger(TAXONOMY, config=config).fit(corpus, validation=toy_corpus(40, seed=1)).save(tmp_path / "model")
    (tmp_path / "glove.txt").unlink()
    with pytest.warns(InputWarning, match="glove.txt: this file of word vectors is gone"):
        assert first(review.audit(Tagger.load(tmp_path / "model"), corpus, folds=2), "doubtful", 1) == {("1", "rowing")}
