"""Whatever is written reads back equal, and a damaged file gives a result or an `InputError`."""

import json
import os
from contextlib import suppress
from io import BytesIO

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hiergraph import Corpus, InputError, Taxonomy
from hiergraph.io.tables.table import write_table
from hiergraph.taxonomy import Label
from tests.io.samples import marc_record, marc_xml, pdf
from tests.io.test_exported_documents import LOAF, TAXONOMY
from tests.io.test_published_forms import ARTS_AND_JAZZ

pytestmark = pytest.mark.filterwarnings("ignore::hiergraph.errors.InputWarning")

# A longer search: HIERGRAPH_EXAMPLES=2000 pytest tests/io/test_properties.py
searched = settings(max_examples=int(os.environ.get("HIERGRAPH_EXAMPLES", 15)))
WORDS = st.text("ab01.,;|>=+-'\"<&\\[]! é語", min_size=1, max_size=6).map(str.strip).filter(bool)


@st.composite
def taxonomies(draw):
    ids = draw(st.lists(WORDS, min_size=1, max_size=5, unique=True))
    above = [draw(st.sets(st.sampled_from(ids[:at]), max_size=2)) if at else () for at in range(len(ids))]
    return Taxonomy(
        Label(id, draw(WORDS), tuple(parents), tuple(draw(st.sets(WORDS, max_size=2))))
        for id, parents in zip(ids, above, strict=True)
    )


def write_records(taxonomy, path):
    path.write_text(
        json.dumps(
            [{"id": each.id, "name": each.name, "parents": each.parents, "aliases": each.aliases} for each in taxonomy]
        )
    )


def write_jskos(taxonomy, path):
    rows = (
        {"uri": each.id, "prefLabel": {"en": each.name}, "altLabel": {"en": each.aliases}, "broader": each.parents}
        for each in taxonomy
    )
    path.write_text("\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.xlsx", "t.ttl", "t.nt", "t.rdf", "t.json", "t.ndjson"])
@searched
@given(taxonomy=taxonomies())
@example(taxonomy=Taxonomy([Label(".", "a"), Label("..", "b")]))
@example(taxonomy=Taxonomy([Label("0", "a"), Label("1", "b", aliases=("a",))]))
def test_any_taxonomy_reads_back_equal(tmp_path, name, taxonomy):
    {"t.json": write_records, "t.ndjson": write_jskos}.get(name, Taxonomy.write)(taxonomy, tmp_path / name)
    assert Taxonomy.read(tmp_path / name) == taxonomy


@pytest.mark.parametrize("name", ["d.csv", "d.tsv", "d.xlsx", "d.jsonl", "d.parquet", "d.mrc", "d.xml"])
@searched
@given(
    documents=st.lists(st.tuples(WORDS, st.lists(st.sampled_from(TAXONOMY.ids), unique=True)), min_size=1, max_size=4)
)
def test_any_corpus_reads_back_equal(tmp_path, name, documents):
    path, rows = tmp_path / name, [(f"d{number}", *each) for number, each in enumerate(documents)]
    frame = pd.DataFrame(rows, columns=["id", "text", "labels"])
    if name in ("d.mrc", "d.xml"):
        records = [marc_record(id, text, [{"0": label} for label in labels]) for id, text, labels in rows]
        path.write_bytes(marc_xml(records) if name == "d.xml" else b"".join(each.as_marc() for each in records))
    elif name in ("d.jsonl", "d.parquet"):
        frame.to_parquet(path) if name == "d.parquet" else frame.to_json(path, orient="records", lines=True)
    else:
        write_table([list(frame), *((id, text, " | ".join(labels)) for id, text, labels in rows)], path)
    corpus = Corpus.read(path, TAXONOMY)
    assert list(zip(corpus.ids, corpus.texts, corpus.labels, strict=True)) == rows


def saved(method):
    getattr(pd.DataFrame({"id": ["a"], "parent": [""], "name": ["Rye"], "label": ["Rye"]}), method)(file := BytesIO())
    return file.getvalue()


TABLES = {"d.xlsx": saved("to_excel"), "d.parquet": saved("to_parquet")}
TAXONOMY_SAMPLES = ARTS_AND_JAZZ | TABLES | {
    "codes.csv": "code,title\n11,Farming\n111,Crops\n31-33,Making\n311,Food\n",
    "outline.csv": "Section,Division,Activity\nA,,Farming\n,01,Crops\n",
    "annif.tsv": "<urn:a>\tArts\n<urn:b>\tJazz\t7\n",
    "paths.txt": "1 - Arts\n2 - Arts > Jazz\n",
    "mtrees.bin": "Arts;K01\nJazz;K01.1\n",
}  # fmt: skip
DOCUMENT_SAMPLES = LOAF | TABLES | {"d.pdf": pdf("Rye"), "d.json": '{"data": [{"text": ["a"], "labels": [{"id": 2}]}]}'}
INSERTED = st.sampled_from([b"", b"\n", b"\t", b",", b'"', b"[]", b"{}", b"null", b"<", b"0", b"\xff", b"\\", b"-"])
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 12), INSERTED), min_size=1, max_size=3)


def damaged(sample, edits):
    content = (
        sample if isinstance(sample, bytes) else (sample if isinstance(sample, str) else json.dumps(sample)).encode()
    )
    for place, removed, inserted in edits:
        at = place * len(content) // 1000
        content = content[:at] + inserted + content[at + (removed if removed > 5 else len(inserted)) :]
    return content


@pytest.mark.parametrize("name", TAXONOMY_SAMPLES)
@searched
@given(edits=EDITS)
def test_a_damaged_taxonomy_gives_a_result_or_an_input_error(tmp_path, name, edits):
    (tmp_path / name).write_bytes(damaged(TAXONOMY_SAMPLES[name], edits))
    with suppress(InputError):
        assert len(Taxonomy.read(tmp_path / name))


@pytest.mark.parametrize("name", DOCUMENT_SAMPLES)
@searched
@given(edits=EDITS)
def test_damaged_documents_give_a_result_or_an_input_error(tmp_path, name, edits):
    (tmp_path / name).write_bytes(damaged(DOCUMENT_SAMPLES[name], edits))
    with suppress(InputError):
        assert len(Corpus.read(tmp_path / name, TAXONOMY))
