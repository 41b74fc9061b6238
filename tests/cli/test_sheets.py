"""Answers for a cataloguer: kept columns, names and notations, and corrected sheets."""

import csv
import datetime
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from hiergraph import Corpus, InputError, Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.taxonomy import Name
from tests.toy import ROOT, TAXONOMY, json_rows, write_rows

pytestmark = pytest.mark.filterwarnings("error::hiergraph.errors.InputWarning")

MODEL = ROOT / "tests/stored/format-2/hybrid"
JAZZ = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"
GERMAN = {"arts": "Kunst", "music": "Musik", "tennis": "Tennisspiel"}
NOTATIONS = {"arts": "700", "jazz": "781.650"}
VOCABULARY = Taxonomy(
    replace(
        label,
        notation=NOTATIONS.get(label.id, ""),
        names=(
            Name(label.name, "en"),
            Name("Verborgen", "de", "hidden"),
            *([Name(GERMAN[label.id], "de")] if label.id in GERMAN else []),
        ),
    )
    for label in TAXONOMY
)
RECORDS = f'ID,Title,Abstract,Subjects,Shelf\n007,=Bebop,"{JAZZ}\nmore",Music,-1\nb,Swing,{JAZZ},,0.50\n'
KEEP_CLOSED = ("--keep-columns", "--closed")
ANSWER_COLUMNS = ["labels", "names", "scores", "other_labels", "other_names", "other_scores"]


@pytest.fixture(scope="module")
def bilingual(tmp_path_factory):
    """A saved model whose taxonomy has two languages and notations."""
    folder = tmp_path_factory.mktemp("bilingual") / "model"
    review.update(Tagger.load(MODEL), VOCABULARY)[0].save(folder)
    return folder


@pytest.fixture
def sheet(cli, bilingual, tmp_path):
    """Answers `RECORDS` with kept columns, changes cells of the first row, and drops columns."""

    def make(command="predict", name="out.csv", drop=(), **edits):
        (tmp_path / "in.csv").write_text(RECORDS)
        out = tmp_path / name
        assert cli(command, bilingual, tmp_path / "in.csv", *KEEP_CLOSED, "--language", "de", "--out", out).status == 0
        if name.endswith(".xlsx"):
            book = openpyxl.load_workbook(out)
            for column, value in edits.items():
                book.active.cell(2, [cell.value for cell in book.active[1]].index(column) + 1, value)
            book.save(out)
        elif edits or drop:
            rows = table(out)
            rows[0] |= edits
            pd.DataFrame(rows).drop(columns=list(drop)).to_csv(out, index=False)
        return out

    return make


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_complete_merges_adjacent_rows_and_predict_none(cli, tmp_path):
    (file := tmp_path / "in.csv").write_text(f"id,text,label\na,{JAZZ},music\na,,tennis\nb,{JAZZ},\na,{JAZZ},arts\n")
    result = cli("complete", MODEL, file)
    answers = json_rows(result.out)
    assert [answer["id"] for answer in answers] == ["a", "b", "a"]
    assert not {"music", "tennis"} & set(answers[0]["scores"])
    assert result.messages == [f"warning: merged 1 row into earlier rows with the same id, in {file}"]
    assert len(json_rows(cli("predict", MODEL, file).out)) == 4
    assert json_rows(cli("evaluate", MODEL, file, "--json").out)[0]["documents"] == 1


def test_complete_names_the_line_that_rejects_an_ancestor(cli, tmp_path):
    file = write_rows(tmp_path / "in.jsonl", [{"text": "a"}, {"text": "b", "labels": ["jazz"], "rejected": ["arts"]}])
    result = cli("complete", MODEL, file)
    assert result.status == 2
    assert "in.jsonl: line 2: 'arts' is rejected, but it or a label under it is known" in result.err


def test_a_table_has_notations_only_where_the_taxonomy_does(cli, bilingual, tmp_path):
    file, out = write_rows(tmp_path / "in.jsonl", [{"text": JAZZ}]), tmp_path / "out.csv"
    cli("predict", MODEL, file, "--out", out, "--language", "fi")
    assert list(table(out)[0]) == ["id", *ANSWER_COLUMNS, "reason"]
    cli("predict", bilingual, file, "--out", out, "--language", "de")
    (row,) = table(out)
    assert list(row) == ["id", *ANSWER_COLUMNS, "notations", "other_notations", "reason"]
    assert (row["names"], row["notations"], row["other_notations"]) == ("Kunst | Musik | Jazz", "700 |  | 781.650", "")
    assert "no label is in 'fi'; the taxonomy has de, en" in cli("predict", bilingual, file, "--language", "fi").err


def test_one_text_shows_names(cli, bilingual):
    lines = cli("predict", bilingual, "--text", JAZZ, "--language", "de", "--top-k", 4).out.splitlines()
    (answer,) = json_rows(cli("predict", bilingual, "--text", JAZZ, *KEEP_CLOSED, "--out", "-").out)
    assert (answer["id"], answer["text"], answer["labels"]) == ("1", JAZZ, ["arts", "music", "jazz"])
    rest = {"arts": "700      Kunst (arts)", "music": "         Musik (music)", "jazz": "781.650  Jazz (jazz)"}
    assert lines[:5] == [*(f"{answer['scores'][id]:.3f}  {line}" for id, line in rest.items()), "", "not chosen:"]
    assert cli("predict", bilingual, "in.csv", "--text", JAZZ).status == 2


def test_kept_columns_stand_before_the_answer_and_stay_text(sheet):
    first, second = table(sheet())
    assert list(first)[:11] == ["id", "Title", "Abstract", "Subjects", "Shelf", *ANSWER_COLUMNS]
    assert list(first.values())[:5] == ["007", "'=Bebop", f"{JAZZ}\nmore", "Music", "'-1"]
    assert second["Shelf"] == "0.50"
    cells = openpyxl.load_workbook(sheet(name="out.xlsx")).active[2][:2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("007", "s"), ("=Bebop", "s")]


def test_columns_with_our_names_are_renamed(cli, tmp_path):
    row = {"nr": 1, "id": "x", "names": JAZZ, "labels": ["tennis"], "input_labels": {"a": 1.5}, "Labels 2": "sport"}
    file, columns = write_rows(tmp_path / "in.jsonl", [row]), ("--id-column", "nr", "--text-column", "names")
    (answer,) = json_rows(cli("predict", MODEL, file, *KEEP_CLOSED, *columns).out)
    assert next(iter(answer.pop("scores"))) == "arts"
    assert answer == {
        **{"id": 1, "nr": 1, "input_id": "x", "input_names": JAZZ, "input_labels": ["tennis"]},
        **{"input_input_labels": {"a": 1.5}, "input_Labels 2": "sport", "labels": ["arts", "music", "jazz"]},
    }
    for name in ("out.csv", "out.jsonl"):
        cli("predict", MODEL, file, *KEEP_CLOSED, *columns, "--out", tmp_path / name)
        corpus = Corpus.read(tmp_path / name, TAXONOMY, text_column="names")
        assert (corpus.texts, corpus.labels) == ([JAZZ], [["arts", "music", "jazz"]])


def test_rows_with_other_keys_lose_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hiergraph.cli.answers._DOCUMENTS_HELD", 1)
    rows = [{"text": ["two", "words"]}, {"title": "one", "year": 1959, "rejected": ["jazz", "sport"]}]
    cli("complete", MODEL, write_rows(tmp_path / "in.jsonl", rows), "--keep-columns", "--out", tmp_path / "out.csv")
    assert [row["year"] for row in table(tmp_path / "out.csv")] == ["", "1959"]
    corpus = Corpus.read(tmp_path / "out.csv", TAXONOMY)
    assert (corpus.texts, corpus.rejected) == (["two words", "one"], [[], ["jazz", "sport"]])


def test_values_that_json_lacks(cli, tmp_path):
    pd.DataFrame({"text": ["a"], "day": [datetime.date(1959, 8, 17)], "price": [float("nan")]}).to_parquet(
        tmp_path / "in.parquet"
    )
    (answer,) = json_rows(cli("predict", MODEL, tmp_path / "in.parquet", "--keep-columns").out)
    assert (answer["day"], answer["price"]) == ("1959-08-17", None)


def test_merged_rows_keep_all_their_cells(cli, tmp_path):
    (tmp_path / "in.csv").write_text(f"id,text,label,note,note\na,{JAZZ},music,x,1\na,,Tennis,x,2\n")
    (answer,) = json_rows(cli("complete", MODEL, tmp_path / "in.csv", "--keep-columns").out)
    assert list(answer.values())[:6] == ["a", JAZZ, "music | Tennis", "x", "1 | 2", ["music", "tennis"]]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(("command", "known"), [("predict", []), ("complete", ["music"])])
def test_a_corrected_sheet_is_training_data(sheet, tmp_path, name, command, known):
    corpus = Corpus.read(sheet(command, name, labels="jazz | Tennisspiel"), VOCABULARY)
    assert (corpus.ids, corpus.texts) == (["007", "b"], Corpus.read(tmp_path / "in.csv", VOCABULARY).texts)
    assert corpus.labels == [[*known, "jazz", "tennis"], ["arts", "music", "jazz"]]


@pytest.mark.parametrize(
    ("edits", "labels"),
    [
        ({"labels": "tennis", "names": "Tennis"}, ["tennis"]),
        ({"labels": "tennis", "names": "", "notations": ""}, ["tennis"]),
        ({"labels": "jazz | tennis", "notations": "781.650"}, ["jazz", "tennis"]),
        ({"labels": ""}, []),
        ({"names": "Kunst | Tennisspiel"}, ["arts", "tennis"]),
        ({"names": ""}, []),
        ({"notations": "700"}, ["arts", "music"]),
        ({"Subjects": "Tennis; Rowing"}, ["tennis", "rowing"]),
        ({"Subjects": "Tennis", "labels": "tennis"}, ["tennis"]),
        ({"Subjects": "", "labels": "tennis"}, ["tennis"]),
        ({"command": "complete", "Subjects": "Tennis"}, ["tennis"]),
        ({"command": "complete", "Subjects": "Tennis", "labels": "optics"}, ["tennis", "optics"]),
        ({"command": "complete", "known_labels": "tennis"}, ["tennis", "jazz"]),
        ({"names": "Jazz; Music; Kunst"}, ["arts", "music", "jazz"]),
        ({"drop": ["names", "notations", "scores", "Subjects"]}, ["arts", "music", "jazz"]),
    ],
)
def test_edits_that_leave_no_doubt(sheet, edits, labels):
    assert Corpus.read(sheet(**edits), VOCABULARY).labels[0] == labels


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"names": "Tennis", "labels": "rowing"}, "'names' was changed"),
        ({"notations": "700", "labels": "rowing"}, "'notations' was changed"),
        ({"Subjects": "Tennis", "labels": "rowing"}, "row 2: 'Subjects' was changed to 'Tennis', but 'labels' has"),
        ({"Subjects": "Tennis", "drop": ["row_check"]}, "which column counts with --label-column"),
        ({"drop": ["labels"]}, "lost their column 'labels'"),
    ],
)
def test_an_edit_that_would_be_lost_is_refused(sheet, edits, cause):
    with pytest.raises(InputError, match=cause):
        Corpus.read(sheet(**edits), VOCABULARY)


def test_the_names_count_where_the_user_says_so(sheet):
    corpus = Corpus.read(sheet("complete", names="Tennisspiel"), VOCABULARY, label_column="names")
    assert corpus.labels == [["music", "tennis"], ["arts", "music", "jazz"]]


@pytest.mark.parametrize(
    ("edits", "column", "warning"),
    [
        ({"names": "Tennis", "drop": ["row_check"]}, (), "'names' differs from 'labels' in 1 row"),
        ({"names": "Tennis"}, "labels", "'names' differs from 'labels' in 1 row"),
        ({"labels": "tennis"}, "names", "'labels' differs from 'names' in 1 row"),
        ({"labels": "tennis"}, "Subjects", "'labels' was edited in 1 row"),
        ({"Subjects": "Tennis"}, "labels", r"own labels \('Subjects'\) were edited in 1 row"),
    ],
)
def test_an_edit_that_is_not_read_is_counted(sheet, edits, column, warning):
    with pytest.warns(InputWarning, match=warning):
        Corpus.read(sheet(**edits), VOCABULARY, label_column=column)


def test_audit_shows_each_findings_own_record(cli, bilingual, tmp_path):
    rows = [
        {"id": "a", "text": f"\n Bebop\n{JAZZ}", "labels": ["arts"]},
        {"id": "a", "text": f"{'z' * 200}\n{JAZZ}", "labels": ["music"]},
    ]
    file = write_rows(tmp_path / "in.jsonl", rows)
    found = [row for row in json_rows(cli("audit", bilingual, file).out) if row["label"] == "jazz"]
    assert sorted((row["id"], row["title"], row["present_labels"]) for row in found) == [
        ("a", "Bebop", ["arts"]),
        ("a", "z" * 99 + "…", ["music"]),
    ]
    cli("audit", bilingual, file, "--language", "de", "--out", tmp_path / "out.csv")
    row = next(row for row in table(tmp_path / "out.csv") if (row["label"], row["kind"]) == ("music", "missing"))
    assert row.pop("score")
    assert list(row.values()) == ["a", "music", "Musik", "missing", "Bebop", "arts", "Kunst", ""]


@pytest.mark.parametrize("command", ["predict", "complete"])
def test_kept_columns_come_with_labels_as_assigned(cli, tmp_path, command):
    file = write_rows(tmp_path / "in.jsonl", [{"text": JAZZ}])

    def labels(model, *flags):
        return json_rows(cli(command, model, file, "--keep-columns", *flags).out)[0]["labels"]

    assert labels(MODEL) == labels(MODEL, "--specific") == ["jazz"]
    assert labels(MODEL, "--closed") == ["arts", "music", "jazz"]
    assert labels(ROOT / "tests/stored/format-1/hybrid") == ["jazz"]
    assert "either --assigned or --closed" in cli(command, MODEL, file, "--assigned", "--closed").err


def test_predict_heeds_rejected_labels_and_no_others(cli, tmp_path):
    rows = [{"text": JAZZ, "labels": ["music"], "rejected": ["jazz"]}, {"text": JAZZ}]
    expected = [["arts", "music"], ["arts", "music", "jazz"]]
    answers = json_rows(cli("predict", MODEL, write_rows(tmp_path / "in.jsonl", rows)).out)
    assert [answer["labels"] for answer in answers] == expected
    tagger = Tagger.load(MODEL)
    for records in (rows, pd.DataFrame(rows), Corpus.read(rows, TAXONOMY)):
        assert tagger.predict(records) == expected


def edited_sheet(cli, tmp_path, records, edit, model=MODEL):
    """The labels that are read back from the answers to some records, once `edit` has changed their frame."""
    (tmp_path / "in.csv").write_text(records)
    cli("predict", model, tmp_path / "in.csv", "--keep-columns", "--out", tmp_path / "out.csv")
    frame = pd.DataFrame(table(tmp_path / "out.csv"))
    edit(frame)
    frame.to_csv(tmp_path / "edited.csv", index=False)
    return Corpus.read(tmp_path / "edited.csv", Tagger.load(model).taxonomy).labels


def cells(**edits):
    def edit(frame):
        for column, (row, value) in edits.items():
            frame.loc[row, column] = value

    return edit


@pytest.mark.parametrize(
    ("edit", "labels"),
    [
        (cells(), [["jazz"], ["jazz"], ["jazz"], ["jazz"]]),
        (cells(subjects=(1, "Tennis")), [["music"], ["tennis"], [], []]),
        (cells(subjects=(1, "Tennis"), labels=(2, "optics")), [["music"], ["tennis"], ["optics"], ["jazz"]]),
        (cells(text=(4, "typed in"), names=(4, "Tennis")), [*[["jazz"]] * 4, ["tennis"]]),
        (cells(text=(4, "typed in"), subjects=(4, "Tennis")), [*[["jazz"]] * 4, ["tennis"]]),
    ],
)
def test_untouched_rows_are_read_from_the_column_that_the_person_works_in(cli, tmp_path, edit, labels):
    records = f"text,subjects\n{JAZZ},Music\n{JAZZ},Music\n{JAZZ},\n{JAZZ},\n"
    assert edited_sheet(cli, tmp_path, records, edit) == labels


def test_corrections_among_several_columns_of_the_input(cli, tmp_path):
    levels = f"text,Category,Subcategory\n{JAZZ},Arts,Music\n"
    assert edited_sheet(cli, tmp_path, levels, cells(Subcategory=(0, "Painting"))) == [["painting"]]
    (tmp_path / "out.csv").unlink()
    with pytest.raises(InputError, match="one of 'keywords' was edited"):
        edited_sheet(cli, tmp_path, f"text,subjects,keywords\n{JAZZ},Arts,old\n", cells(keywords=(0, "Tennis")))


def test_a_name_that_two_labels_share_stays_the_one_that_we_wrote(cli, tmp_path):
    shared = Taxonomy(replace(label, name="Jazz") if label.id == "rowing" else label for label in TAXONOMY)
    review.update(Tagger.load(MODEL), shared)[0].save(tmp_path / "model")
    labels = edited_sheet(cli, tmp_path, f"text\n{JAZZ}\n", cells(names=(0, "Jazz | Tennis")), tmp_path / "model")
    assert labels == [["jazz", "tennis"]]


def test_a_sheet_from_before_a_renumbering_is_not_read_by_its_ids(sheet):
    swapped = {"jazz": "tennis", "tennis": "jazz"}
    renumbered = Taxonomy(replace(label, id=swapped.get(label.id, label.id)) for label in VOCABULARY)
    with pytest.raises(InputError, match="'jazz' was 'Jazz' when this sheet was written, and is 'Tennis' now"):
        Corpus.read(sheet(), renumbered)
