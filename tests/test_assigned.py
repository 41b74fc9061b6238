"""The assigned reading: only the labels that a cataloguer would write count."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest

from hiergraph import InputError, Tagger, Taxonomy, metrics, review
from hiergraph.inference.arguments import as_labelled, as_query
from hiergraph.records.counts import Counts
from hiergraph.taxonomy import Label
from hiergraph.training.shares import assigned_shares
from tests.toy import QUICK, ROOT, SHARED, TAXONOMY, json_rows, needs_shared, toy_corpus, write_corpus, write_rows

JAZZ = "x0arts x1arts x2arts x0music x1music x2music x0jazz x1jazz x2jazz"
each_model = pytest.mark.parametrize("model", list(QUICK))


def catalogue(count, seed):
    """The top labels are never written. `music` is always written beside `jazz`; `physics` is not for `optics`."""
    corpus = toy_corpus(count, seed)
    for labels in corpus.labels:
        labels += ["music"] * ("jazz" in labels and "music" not in labels)
    return corpus


TEST = catalogue(80, 2)


@cache
def catalogued(model):
    return Tagger(TAXONOMY, model=model, config=QUICK[model], device="cpu").fit(
        catalogue(400, 0), validation=catalogue(300, 1)
    )


@each_model
def test_one_model_gives_both_readings(model):
    tagger, texts = (
        catalogued(model),
        [JAZZ, "x0science x1science x2science x0physics x1physics x0optics x1optics x2optics"],
    )
    assert tagger.predict(texts) == [["arts", "music", "jazz"], ["science", "physics", "optics"]]
    assert tagger.predict(texts, assigned=True) == [["music", "jazz"], ["optics"]]
    scores = tagger.predict_proba(texts, assigned=True)
    assert (
        scores[1, TAXONOMY.column("optics")]
        > 0.5
        > scores[1, TAXONOMY.column("physics")]
        > scores[1, TAXONOMY.column("science")]
    )
    for task in ("tag", "half", "refine2"):
        figures = review.evaluate(tagger, TEST, task=task, assigned=True)
        assert (figures["reading"], figures["micro_f1"] > 0.75, figures["calibration_error"] < 0.03) == (
            "assigned",
            True,
            True,
        )
    assert tagger.score(TEST, assigned=True) == review.evaluate(tagger, TEST, assigned=True)["micro_f1"]


@each_model
def test_a_known_labels_ancestors_may_be_suggested_and_a_rejected_labels_descendants(model):
    tagger = catalogued(model)
    assert tagger.complete([JAZZ] * 2, [["jazz"], ["music"]], assigned=True) == [["music"], ["jazz"]]
    (answer,) = tagger.suggest([JAZZ], rejected=[["music"]], top_k=99, assigned=True)
    assert (answer["labels"], set(answer["scores"])) == (["jazz"], set(TAXONOMY.ids) - {"music"})
    assert "music" not in tagger.suggest([JAZZ], [["jazz"]], [["music"]], assigned=True)[0]["scores"]
    assert set(tagger.suggest([JAZZ], [["music"]], from_level=3, assigned=True)[0]["scores"]) == {"jazz"}


@each_model
def test_saving_the_batch_and_top_k_change_no_score(model, tmp_path):
    tagger, known = catalogued(model), [labels[: row % 2] for row, labels in enumerate(TEST.labels)]
    tagger.save(tmp_path)
    query = as_query(TAXONOMY, len(TEST), known, None, None, 99, True)
    together = Tagger.load(tmp_path, device="cpu").predictor_.predict(TEST.texts, query).answers()
    for text, given, expected in zip(TEST.texts[:12], known, together, strict=False):
        (alone,) = tagger.suggest([text], [given], top_k=2, assigned=True)
        assert alone["labels"] == expected["labels"]
        assert alone["scores"] == pytest.approx({id: expected["scores"][id] for id in alone["scores"]}, abs=1e-4)


@each_model
def test_an_updated_model_keeps_its_scores_and_finds_a_new_label_by_name(model):
    tagger = catalogued(model)
    moved = (replace(label, parents=("sport",)) if label.id == "jazz" else label for label in TAXONOMY)
    updated = review.update(tagger, Taxonomy([*moved, Label("opera", "Comic opera", ("music",))]))[0]
    before, after = (each.suggest([f"{JAZZ} comic opera"], assigned=True)[0] for each in (tagger, updated))
    assert list(after["scores"])[:3] == ["jazz", "music", "opera"]
    assert after["scores"]["opera"] > 0.7 * after["scores"]["music"]
    assert after["scores"]["jazz"] == pytest.approx(before["scores"]["jazz"], abs=1e-5)
    assert updated.suggest([JAZZ], [["music"]], [["jazz"]], assigned=True)[0]["labels"] == []


@each_model
def test_an_audit_finds_a_missing_broader_term_and_a_stray_one(model):
    corpus = catalogue(60, 7)
    corpus.texts[:2], corpus.labels[:2] = [JAZZ, f"{JAZZ} noise1"], [["jazz"], ["jazz", "music", "rowing"]]
    findings = [
        (each["kind"], each["id"], each["label"]) for each in review.audit(catalogued(model), corpus, assigned=True)
    ]
    assert [each for each in findings if each[0] == "missing" and each[1] in ("1", "2")] == [("missing", "1", "music")]
    assert next(each for each in findings if each[0] == "doubtful") == ("doubtful", "2", "rowing")


@each_model
def test_an_explanation_has_a_closed_path_beside_the_assigned_score(model):
    tagger = catalogued(model)
    (explained,) = review.explain(tagger, JAZZ, ["jazz"], assigned=True)
    assert explained["score"] == tagger.suggest([JAZZ], [["jazz"]], assigned=True)[0]["scores"]["music"]
    assert [(step["label"], step["known"]) for step in explained["path"]] == [("arts", True), ("music", True)]


def test_the_precision_holds_on_new_documents():
    def hard(count, seed):
        corpus = catalogue(count, seed)
        return replace(corpus, texts=[" ".join(text.split()[:4]) for text in corpus.texts])

    tagger, test = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(hard(600, 0), validation=hard(900, 1)), hard(900, 2)

    def precision(**options):
        chosen = [answer["labels"] for answer in tagger.suggest(test.texts, assigned=True, **options)]
        return metrics.f1_scores(*(TAXONOMY.encode(each, close=False) for each in (test.labels, chosen)))[
            "micro_precision"
        ]

    # The promise bounds the true precision, and this is a sample of it. Over several hundred chosen labels its
    # standard error is 0.01 or more, so a true 0.9 may show as 0.88.
    assert precision() < 0.88 < precision(min_precision=0.9)
    assert review.precision_promise(tagger, 0.9, assigned=True).precision >= 0.9


def test_headings_that_no_document_is_under_are_known_by_their_kind():
    headings = [Label(f"http://x.org/group/{n}") for n in range(30)]
    terms = [Label(f"http://x.org/term/{n}", parents=(f"http://x.org/group/{n}",)) for n in range(29)]
    narrower = [Label(f"http://x.org/term/n{n}", parents=(f"http://x.org/term/{n}",)) for n in range(29)]
    taxonomy = Taxonomy([*headings, *terms, *narrower])
    examples = as_labelled(taxonomy, [""] * 40, [[label.id] for label in terms[:20]] * 2)
    shares = dict(
        zip(
            taxonomy.ids,
            assigned_shares(taxonomy, Counts.of(examples.matrices.assigned, examples.matrices.closed)),
            strict=True,
        )
    )
    assert max(shares[f"http://x.org/group/{n}"] for n in (0, 25, 29)) < 0.06
    assert min(shares[f"http://x.org/term/{n}"] for n in (0, 25, "n25")) > 0.9


def test_what_cannot_be_answered_as_assigned_is_refused():
    with pytest.raises(InputError, match=r"format 1.*train it again"):
        Tagger.load(ROOT / "tests/stored/format-1/hybrid").predict([JAZZ], assigned=True)
    with pytest.raises(InputError, match="specific is for closed answers"):
        catalogued("hybrid").suggest([JAZZ], specific=True, assigned=True)
    with pytest.raises(InputError, match="'jazz' is rejected, but it is known"):
        catalogued("hybrid").suggest([JAZZ], [["jazz"]], [["jazz"]], assigned=True)


def test_every_command_takes_the_flag_and_says_what_it_counts(cli, tmp_path):
    catalogued("hybrid").save(model := tmp_path / "model")
    file = write_rows(tmp_path / "in.jsonl", [{"text": JAZZ, "labels": ["jazz"], "rejected": ["arts"]}])
    assert json_rows(cli("predict", model, file, "--assigned", "--min-precision", 0.7).out)[0]["labels"] == [
        "music",
        "jazz",
    ]
    assert json_rows(cli("complete", model, file, "--assigned").out)[0]["labels"] == ["music"]
    assert ("music", "missing") in [
        (row["label"], row["kind"]) for row in json_rows(cli("audit", model, file, "--assigned").out)
    ]
    assert [each["label"] for each in json.loads(cli("explain", model, JAZZ, "--assigned", "--json").out)] == [
        "music",
        "jazz",
    ]
    test = write_corpus(tmp_path / "test.jsonl", TEST)
    assert all(word in cli("evaluate", model, test, "--assigned").out for word in ("assigned", "F1@5", "nDCG@20"))
    for flags, reading in ((["--assigned"], "<b>as assigned</b>"), ([], "<b>closed</b>")):
        cli("report", model, test, "--out", tmp_path / "report.html", *flags)
        page = (tmp_path / "report.html").read_text()
        assert (reading in page, "nDCG@20" in page) == (True, bool(flags))


@needs_shared
def test_evaluate_agrees_with_the_independent_scorer(cli, toy_folder, tmp_path):
    catalogued("hybrid").save(model := tmp_path / "model")
    shutil.copy(toy_folder / "taxonomy.tsv", tmp_path)
    test = write_corpus(tmp_path / "test.jsonl", replace(TEST, texts=[text[:25] for text in TEST.texts]))
    subprocess.run(["gzip", "--keep", test], check=True)
    cli("predict", model, test, "--assigned", "--top-k", 20, "--out", tmp_path / "out.jsonl")
    command = [
        sys.executable,
        SHARED / "score.py",
        tmp_path,
        "--task",
        "assigned",
        "--predictions",
        tmp_path / "out.jsonl",
    ]
    theirs = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    ours = json.loads(cli("evaluate", model, test, "--assigned", "--json").out)
    assert 0.2 < theirs["ndcg@5"] < 0.99
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-4)
