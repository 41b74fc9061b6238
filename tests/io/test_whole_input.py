"""Every part of the input is used as it was meant, or a message says what was left out."""

import logging
import warnings
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergraph import Corpus, InputError, Tagger, Taxonomy
from hiergraph.errors import InputWarning
from hiergraph.io.documents.columns import Columns
from tests.io.samples import pdf
from tests.toy import QUICK, ROOT, TAXONOMY, json_rows, toy_corpus, write_rows

pytestmark = pytest.mark.filterwarnings("error::hiergraph.errors.InputWarning")

MODEL = ROOT / "tests/stored/format-2/hybrid"
JAZZ = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_text(content)
        return Corpus.read(tmp_path / name, TAXONOMY, **options)

    return read


def write_book(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Old" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_title_beside_a_text_is_text_too(read):
    rows = [{"id": "a", "text": "body", "Title": "head", "tokens": "body"}]
    for corpus in (
        read("d.csv", pd.DataFrame(rows).to_csv(index=False)),
        Corpus.read(rows, TAXONOMY),
        Corpus.read(pd.DataFrame(rows), TAXONOMY),
    ):
        assert corpus.texts == ["head\nbody"]


def test_an_unread_column_of_prose_gets_a_warning(read):
    with pytest.warns(InputWarning, match="'Inhalt' looks like text"):
        read("d.csv", "title,Inhalt,year\nBebop,a history of the music of the forties,1999\n")


def test_every_sheet_of_documents_is_read_and_the_others_are_named(cli, tmp_path):
    sheets = {
        "Labels": [["id", "parent", "name"], ["jazz", "", "Jazz"]],
        "May": [["id", "title"], ["a", JAZZ]],
        "June": [["Export"], ["text", "id"], [JAZZ, "b"]],
        "Notes": [["Ask about the rest"]],
        "Old": [["id", "title"], ["c", JAZZ]],
    }
    result = cli("predict", MODEL, write_book(tmp_path / "in.xlsx", sheets), "--specific")
    assert [(row["id"], row["labels"]) for row in json_rows(result.out)] == [("a", ["jazz"]), ("b", ["jazz"])]
    assert all(repr(title) in result.err for title in sheets)


def test_a_taxonomy_goes_on_in_a_sheet_with_the_same_columns(tmp_path):
    header = ["id", "parent", "name"]
    sheets = {"A": [header, ["1", "", "Arts"]], "B": [header, ["2", "1", "Jazz"]], "C": [["code", "title"], ["9", "x"]]}
    with pytest.warns(InputWarning, match="left out the sheet 'C'"):
        assert Taxonomy.read(write_book(tmp_path / "t.xlsx", sheets)).ids == ("1", "2")


@pytest.mark.parametrize("flags", [(), ("--keep-columns",)])
def test_every_file_of_a_folder_gets_a_row(cli, tmp_path, flags):
    files = {
        "a.txt": JAZZ.encode(),
        "a.key": b"jazz",
        "b.html": f"<title>x</title><script>x0tennis x1tennis</script><p>{JAZZ}".encode(),
        "c.pdf": b"%PDF-1.4 cut off",
        "d.pdf": pdf(""),
        "e.docx": b"PK",
        "f.txt": b"caf\xe9",
    }
    (folder := tmp_path / "in").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    result = cli("predict", MODEL, folder, "--specific", *flags, "--out", tmp_path / "out.csv")
    answers = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert answers[["id", "labels", "reason"]].to_numpy().tolist() == [
        ["a.txt", "jazz", ""],
        ["b.html", "jazz", ""],
        ["c.pdf", "", "unreadable_file"],
        ["d.pdf", "", "no_text"],
        ["e.docx", "", "unsupported_format"],
        ["f.txt", "", "unreadable_file"],
    ]
    assert all(name in result.err for name in list(files)[3:])
    if flags:
        assert Corpus.read(tmp_path / "out.csv", TAXONOMY).labels == [["jazz"], ["jazz"], [], [], [], []]


def test_a_web_page_is_read_as_it_is_shown(read):
    page = "<html><title>R&amp;B</title><style>p {}</style><p>H<sub>2</sub>O\nand<br>air</p><p>fire"
    assert read("a.html", page).texts == ["R&B\nH2O and\nair\nfire"]


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('a\t"Unclosed\tx\nb\tplain\tx\nc\tscreen 24"\tx\n', ['"Unclosed', "plain", 'screen 24"']),
        ('a\t"Unclosed\tx\nb\tshort\n\nc\tplain\t24"\n', ['"Unclosed', "short", "plain"]),
        ('a\t"Unclosed\t24"\n', ['"Unclosed']),
        ('a\t"two\nlines"\tx\n', ["two\nlines"]),
    ],
)
def test_stray_quotes_join_no_rows_of_a_tsv(read, rows, texts):
    assert read("d.tsv", f"id\ttext\tnote\n{rows}").texts == texts


def test_a_tsv_that_quotes_every_cell_has_no_stray_quotes(read):
    with pytest.warns(InputWarning, match="look like rows"):
        assert read("d.tsv", '"id"\t"text"\n"a"\t"one\nb\ttwo"\n').texts == ["one\nb\ttwo"]


def test_quotes_that_may_join_rows_of_a_csv_get_a_warning(read):
    assert read("d.csv", 'id,text\na,"Dear all\nwell, then"\n').texts == ["Dear all\nwell, then"]
    with pytest.warns(InputWarning, match="lines 2 to 4 look like rows"):
        read("d.csv", 'id,text\na,"Unclosed\nb,plain\nc,screen 24"\n')


@pytest.mark.parametrize(
    "paper",
    [
        "Abstract\nIt rises.\nIt falls.\n",
        "On rye\n\nSummary\nFirst, it rises.\nThen, it falls.\n",
        "Title, at last\n\tIndented, once\n\tIndented, twice\n",
        "[1] A citation\n",
        "One line",
    ],
)
@pytest.mark.parametrize("name", ["paper.txt", "paper.md"])
def test_a_text_file_is_one_document(read, name, paper):
    assert read(name, paper).texts == [paper]


def test_a_text_file_may_still_be_a_table(read):
    for content in ("text\na\nb\n", "id\ttitle\n1\ta\n2\tb\n", "nr,text\n1,a\n2,b\n", '{"text": "a"}\n{"text": "b"}'):
        assert read("d.txt", content).texts == ["a", "b"]
    assert read("d.txt", "Abstract\na\nb\n", text_column="abstract").texts == ["a", "b"]
    with pytest.raises(InputError, match="--text-column"):
        read("d.txt", "nr\twording\n1\ta\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("t.csv", f"id,parent,name\n1,,Arts\n2,1,Jazz\n{row}\n") for row in ("Total,,", "TOTAL:,,2", ",,Total: 2")),
        ("t.csv", "id,parent,name\n1,,Arts\nSubtotal,,1\n2,1,Jazz\nGrand total,,2 labels\n"),
        ("t.csv", "Level 1,Level 2\nArts,Jazz\nSumme,1\n"),
        ("t.csv", "name,note,parent,id\nArts,,,1\nJazz,,1,2\n2,checked,,Total\n"),
        ("t.txt", "Arts\nArts > Jazz\nTotal\n"),
    ],
)
def test_a_total_is_no_label(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.warns(InputWarning, match="as a spreadsheet's total"):
        assert Taxonomy.read(tmp_path / name).names == ("Arts", "Jazz")


@pytest.mark.parametrize("content", ["id,parent,name\n1,,Maths\n2,1,Total\n", "Level 1,Level 2\nMaths,\n,Sum\n"])
def test_a_label_may_be_called_like_a_total(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    assert len(Taxonomy.read(tmp_path / "t.csv")) == 2


def remembering(**columns):
    """A tagger that was trained on these columns."""
    tagger = Tagger.load(MODEL)
    training = replace(tagger.predictor_.training, columns=Columns(**columns))
    tagger.predictor_ = replace(tagger.predictor_, training=training)
    return tagger


@pytest.mark.parametrize(
    ("columns", "header", "text"),
    [
        ({"found_text": ["title", "abstract"]}, ["name"], None),
        ({"found_text": ["title", "abstract"]}, ["title", "Inhalt"], None),
        ({"found_text": ["title", "abstract"]}, ["text"], "text"),
        ({"found_text": ["title", "abstract"]}, ["title", "abstract", "body"], "title abstract body"),
        ({"found_text": ["description"]}, ["name"], None),
        ({"found_text": ["text"]}, ["name", "Inhalt"], None),
        ({"found_text": ["text"]}, ["title", "abstract"], "title abstract"),
        ({"found_text": ["text"]}, ["title", "text"], "title text"),
        ({"trained_text": ["Inhalt"]}, ["title"], None),
        ({"trained_text": ["Inhalt"]}, ["title", "Inhalt"], "Inhalt"),
        ({"trained_text": ["Inhalt"]}, ["text"], "text"),
        ({}, ["name"], "name"),
    ],
)
def test_a_model_reads_the_columns_that_it_learned_from(columns, header, text):
    predictor = remembering(**columns).predictor_
    rows = [{"id": "a"} | {name: name for name in header}]
    if text:
        assert predictor.texts_of(rows) == predictor.texts_of(pd.DataFrame(rows)) == [text.replace(" ", "\n")]
        return
    with pytest.raises(InputError, match="the model learned from"):
        predictor.texts_of(pd.DataFrame(rows))
    with pytest.raises((InputError, InputWarning), match="learned from"):  # a dict may leave out an empty cell
        predictor.texts_of(rows)


def test_a_model_remembers_the_column_that_training_found(cli, tmp_path):
    corpus = toy_corpus(30)
    frame = pd.DataFrame({"Description": corpus.texts, "labels": corpus.labels})
    with warnings.catch_warnings(action="ignore"):
        Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(frame, validation=toy_corpus(20, 1)).save(tmp_path / "model")
    (tmp_path / "in.csv").write_text(f"id,name\na,{JAZZ}\n")
    result = cli("predict", tmp_path / "model", tmp_path / "in.csv")
    assert (result.status, result.out) == (2, "")
    assert "the model learned from 'description', but there are only 'id', 'name'" in result.err
    assert cli("predict", tmp_path / "model", tmp_path / "in.csv", "--text-column", "name").status == 0
    assert cli("predict", tmp_path / "model", write_rows(tmp_path / "in.jsonl", [{"text": JAZZ}])).status == 0


HEADINGS = ("title", "Abstract", "text", "name", "tokens", "year", "Inhalt", "notes")


@pytest.mark.parametrize("form", ["tsv", "xlsx", "jsonl", "frame", "dicts"])
@given(
    header=st.lists(st.sampled_from(HEADINGS), min_size=1, max_size=4, unique=True),
    marks=st.lists(st.sampled_from(["{}", '"{}', '{}"', "{}, and"]), min_size=12, max_size=12),
    cut=st.integers(1, 3),
)
def test_each_cell_is_in_its_own_document_or_its_column_is_named(tmp_path, caplog, form, header, marks, cut):
    words = [[f"w{row}c{column}" for column in range(len(header))] for row in range(3)]
    spelled = iter(marks)
    table = [[f"d{number}", *(next(spelled).format(word) for word in row)] for number, row in enumerate(words)]
    names = ["id", *header]
    dicts = [dict(zip(names, row, strict=True)) for row in table]
    source = {"frame": pd.DataFrame(dicts), "dicts": dicts}.get(form, tmp_path / f"d.{form}")
    if form == "tsv":
        source.write_text("".join("\t".join(row) + "\n" for row in (names, *table)))
    elif form == "xlsx":
        write_book(source, {"A": [names, *table[:cut]], "B": [names, *table[cut:]]})
    elif form == "jsonl":
        write_rows(source, dicts)
    caplog.clear()
    caplog.set_level(logging.INFO, "hiergraph")
    if set(header) <= {"year", "Inhalt", "notes"}:
        with pytest.raises(InputError, match="no column of text"):
            Corpus.read(source, TAXONOMY)
        return
    corpus = Corpus.read(source, TAXONOMY)
    unread = caplog.text.partition("not read: ")[2]
    assert corpus.ids == ["d0", "d1", "d2"]
    for text, row in zip(corpus.texts, words, strict=True):
        assert [word in text for word in row] == [repr(name) not in unread for name in header]
