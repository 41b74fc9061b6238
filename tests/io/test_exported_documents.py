"""Documents as catalogues and other programs export them."""

import gzip
import json
import tracemalloc
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pymarc
import pytest

from hiergraph import Corpus, InputError, Taxonomy
from hiergraph.errors import InputWarning
from hiergraph.taxonomy import Label
from tests.io.samples import harvest, marc_record, marc_xml, pdf
from tests.toy import ROOT, SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error::hiergraph.errors.InputWarning")

MODEL = ROOT / "tests/stored/format-1/hybrid"
JAZZ = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"
BREAD, RYE = "http://example.org/c1", "http://example.org/c2"
TAXONOMY = Taxonomy(
    [Label(BREAD, "Bread"), Label(RYE, "Rye"), Label("2", "Sport"), Label("3", "Other", ("2",)), Label("4", "Other")]
)


@pytest.fixture
def read(tmp_path):
    def read(name, content, taxonomy=TAXONOMY, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Corpus.read(tmp_path / name, taxonomy, **options)

    return read


RECORDS = [marc_record("1", '"Rye" loaf', [{"a": "Brot", "0": f"(uri){BREAD}"}, {"a": "Rye", "z": "Finland."}])]
LOAF = {
    "annif.tsv": f'"Rye" loaf\t<{BREAD}> <{RYE}>\n',
    "annif.csv": f'text,subject_uris\n"""Rye"" loaf",<{BREAD}> <{RYE}>\n',
    "d.mrc": RECORDS[0].as_marc() + b"\n",
    "marc.dat": RECORDS[0].as_marc(),
    "marc.xml": marc_xml(RECORDS),
    "harvest.xml": harvest(("1", '"Rye" loaf', ["bread", RYE])),
}


@pytest.mark.parametrize("name", LOAF)
def test_each_form_gives_the_text_and_the_labels(read, name):
    corpus = read(name, LOAF[name])
    assert (corpus.ids, corpus.texts, corpus.labels) == (["1"], ['"Rye" loaf'], [[BREAD, RYE]])


def test_flags_name_marc_fields_by_their_tags(read):
    record = marc_record("1", "Darts")
    record.add_field(pymarc.Field("084", [" ", " "], [pymarc.Subfield("a", "3"), pymarc.Subfield("2", "ours")]))
    corpus = read("d.mrc", record.as_marc(), text_column=["245", "999"], label_column="084")
    assert (corpus.texts, corpus.labels) == (["Darts\nGröße"], [["3"]])


@pytest.mark.parametrize("source", ["in.mrc", "in.xml"])
@pytest.mark.parametrize("out", ["out.mrc", "out.xml"])
def test_marc_records_come_back_whole_with_new_subjects(cli, tmp_path, source, out):
    records = [marc_record("a", JAZZ, [{"a": "Music."}]), marc_record("a", JAZZ)]
    (tmp_path / source).write_bytes(
        marc_xml(records) if "xml" in source else b"".join(each.as_marc() for each in records)
    )
    for command, added in (("predict", ["jazz"]), ("predict --closed", ["arts", "jazz"]), ("complete", ["jazz"])):
        assert cli(*command.split(), MODEL, tmp_path / source, "--out", tmp_path / out, "--overwrite").status == 0
        with (tmp_path / out).open("rb") as file:
            first, _ = pymarc.parse_xml_to_array(file) if "xml" in out else pymarc.MARCReader(file)
        new = [field for field in first if field.tag in ("650", "883") and field.get("8")]
        assert [str(field) for field in first if field not in new] == list(map(str, records[0]))
        subjects, marks = new[: len(added)], new[len(added) :]
        assert [(field["0"], field["8"]) for field in subjects] == [(id, f"{4 + n}\\p") for n, id in enumerate(added)]
        assert [(mark.indicator1, mark["8"], mark["a"]) for mark in marks] == [
            ("0", each["8"], "hiergraph") for each in subjects
        ]
        assert all(0.5 < float(mark["c"]) <= 1 for mark in marks)
    (tmp_path / "in.csv").write_text("text\na\n")
    assert "only MARC records" in cli("predict", MODEL, tmp_path / "in.csv", "--out", tmp_path / "no.mrc").err


@needs_shared
def test_real_exports():
    native, ykl = SHARED / "data/native", Taxonomy.read(SHARED / "data/ykl_fi/vocabulary.ttl.gz")
    assert len(Corpus.read(native / "annif/makupalat-sample.tsv", ykl)) == 300
    with pytest.warns(InputWarning, match="unknown label"):
        books, records = (
            Corpus.read(native / "catalogue" / name, TAXONOMY, skip_unknown=True)
            for name in ("records.mrc", "marc.xml")
        )
    assert (len(books), books.texts[0], records.ids[0]) == (
        20,
        "The pragmatic programmer : from journeyman to master",
        "5637241",
    )
    with pytest.warns(InputWarning, match="1 deleted record|resumption token"):
        assert Corpus.read(native / "catalogue/oai_dc.xml", TAXONOMY).ids == ["oai:test.example.com:1585322"]


def test_pdfs(read, tmp_path):
    assert read("a.pdf", pdf("Rye loaf")).texts == ["Rye loaf\n"]
    for name, content in {"a.key": b"Rye", "scan.pdf": pdf(""), "b.pdf": pdf("twice"), "b.txt": b"once"}.items():
        (tmp_path / name).write_bytes(content)
    with pytest.warns(InputWarning, match="scan.pdf: this PDF has no text|beside a text"):
        corpus = Corpus.read(tmp_path, TAXONOMY)
    assert (corpus.ids, corpus.labels) == (["a.pdf", "b.txt"], [[RYE], []])


def test_parquet_parts_with_class_numbers_and_nanoseconds(tmp_path):
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["Rye", "Bread", "Sport"]}}}}
    for part, labels in (("text=a%20b", [0, -1]), ("text=c", [1, 2])):
        table = pa.table(
            {"label": labels, "at": pa.array([1, 2**62], "timestamp[ns]")},
            metadata={"huggingface": json.dumps(features)},
        )
        (tmp_path / part).mkdir()
        pq.write_table(table, tmp_path / part / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    corpus = Corpus.read(tmp_path, TAXONOMY)
    assert (corpus.texts, corpus.labels) == (["a b", "a b", "c", "c"], [[RYE], [], [BREAD], ["2"]])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_named_and_never_guessed(read, encoding):
    assert read("d.csv", "text\nGröße\n".encode(encoding), encoding=encoding).texts == ["Größe"]
    with pytest.raises(InputError, match="--encoding"):
        read("d.csv", "text\nGröße\n".encode(encoding))
    with pytest.raises(InputError, match="unknown encoding"):
        read("d.csv", "text\na\n", encoding="zip")


def test_no_row_vanishes(read):
    assert read("d.csv", "text\ngene expression\nname; title\nsoil water\n").texts[1] == "name; title"
    assert read("d.csv", 'text\nrye loaf\n""\n\nleek broth\n').texts == ["rye loaf", "", "leek broth"]
    assert read("d.jsonl", '{"id": "A", "title": "tools", "items": [{"name": "bolt"}]}').ids == ["A"]
    assert read("paper.log", "On rye\nAbstract\n", one_document=True).texts == ["On rye\nAbstract\n"]


def test_labels_in_levels_and_as_pandas_writes_them(read):
    table = "text,Category 1,Category 2\ndarts,Sport,Other\nloaf,Bread,Rye\nball,2.0,\n"
    assert read("d.csv", table).labels == [["3"], [BREAD, RYE], ["2"]]
    assert read("d.csv", "text,Category,Subcategory\na,Sport,Darts\n", None).labels == [["Sport > Darts"]]


@pytest.mark.parametrize("cell", ["Food > Bread, Sport > Tennis", "('Food > Bread', 'Sport > Tennis')"])
def test_two_paths_in_a_cell(read, cell):
    table = f'text,labels\na,"{cell}"\nb,Sport > Golf\nc,"Food > Oil, vinegar > Balsamic"\n'
    labels = [["Food > Bread", "Sport > Tennis"], ["Sport > Golf"], ["Food > Oil, vinegar > Balsamic"]]
    assert read("d.csv", table, None).labels == labels


def test_a_comma_that_nothing_explains_is_refused(read):
    with pytest.raises(InputError, match="may be one path or two"):
        read("d.csv", 'text,labels\na,"Food > Bread, Sport > Tennis"\n', None)


@pytest.mark.parametrize("name", ["d.json.gz", "d.xlsx"])
def test_what_unpacks_too_far_is_refused_before_it_is_held(tmp_path, name):
    if name == "d.xlsx":
        pd.DataFrame({"text": ["a"]}).to_excel(tmp_path / name)
        with zipfile.ZipFile(tmp_path / name, "a", zipfile.ZIP_DEFLATED) as book:
            book.writestr("xl/more.xml", bytes(70 << 20))
    else:
        (tmp_path / name).write_bytes(gzip.compress(b"a" * 2**20) * 300)
    tracemalloc.start()
    with pytest.raises(InputError, match="unpacks to more than 64 MB"):
        Corpus.read(tmp_path / name, TAXONOMY)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20
