import json
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergraph import Corpus, InputError
from hiergraph.corpus.reading import as_corpus
from hiergraph.io.documents.columns import Columns
from tests.toy import TAXONOMY

WORDS = st.text("abé", min_size=1, max_size=3)
LABELS = st.lists(st.sampled_from(TAXONOMY.ids), min_size=1, max_size=3, unique=True)
VALUES = st.dictionaries(st.sampled_from("xy"), st.lists(WORDS, min_size=1, max_size=2), min_size=1)
RECORD = st.fixed_dictionaries(
    {},
    optional={
        "id": WORDS | st.integers(0, 2),
        "text": WORDS,
        "text_columns": st.dictionaries(st.sampled_from("xy"), WORDS, min_size=1),
        "fields": VALUES,
        "links": VALUES,
        "date": st.dates().map(date.isoformat),
        "labels": LABELS,
        "rejected": LABELS,
        "complete_to_level": st.integers(0, 5),
    },
)


def records_of(corpus):
    return json.loads(json.dumps([corpus.record(row) for row in range(len(corpus))]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(RECORD, min_size=1, max_size=4), st.lists(RECORD, max_size=3), st.lists(st.integers(0, 9), max_size=4))
def test_a_corpus_agrees_with_a_list_of_dicts(first, second, picks):
    records = first + second
    corpus = Corpus.concatenate(Corpus.from_records(TAXONOMY, part) for part in (first, second))
    assert records_of(corpus) == records
    rows = [pick % len(records) for pick in picks]
    picked = [records[row] for row in rows]
    encoded_later = corpus.subset(rows)
    assert corpus.matrices.closed.has_sorted_indices
    for subset in (encoded_later, corpus.subset(rows)):
        assert records_of(subset) == picked
        assigned, closed, rejected, limits = subset.matrices
        assert limits.tolist() == [min(each.get("complete_to_level", 9), TAXONOMY.depth) for each in picked]
        for row, record in enumerate(picked):
            assert {TAXONOMY.ids[at] for at in assigned[row].indices} == set(record.get("labels", ()))
            assert {TAXONOMY.ids[at] for at in rejected[row].indices} == set(record.get("rejected", ()))
            assert [TAXONOMY.ids[at] for at in closed[row].indices] == TAXONOMY.close(record.get("labels", ()))


def test_columns_are_checked_and_derived_state_follows_them():
    with pytest.raises(InputError, match=r"fields\['x'\]: 1 row for 2 texts"):
        Corpus(TAXONOMY, texts=["a", "b"], fields={"x": [[]]})
    corpus = replace(Corpus(TAXONOMY, texts=["a"]), texts=["b"])
    assert (corpus.has_own_id, corpus.matrices.assigned.nnz) == ([False], 0)
    corpus.labels = [["jazz"]]
    assert corpus.matrices.assigned.nnz == 1


@pytest.mark.parametrize("form", ["dicts", "frame", "csv", "jsonl", "parquet", "xlsx"])
def test_fields_links_and_dates_are_read_from_every_form(tmp_path, form):
    dicts = [
        {"id": "a", "title": "T", "abstract": "A", "by": "Ito, K.; Ng", "cites": "b, c", "on": datetime(2020, 2, 3, 4)},
        {"id": "b", "title": "U"},
    ]
    frame = pd.DataFrame(dicts)
    source = {"dicts": dicts, "frame": frame}.get(form, tmp_path / f"d.{form}")
    if form == "jsonl":
        frame.to_json(source, orient="records", lines=True, date_format="iso")
    elif form in ("csv", "parquet", "xlsx"):
        getattr(frame, f"to_{form.replace('xlsx', 'excel')}")(source, index=False)
    corpus = Corpus.read(
        source, TAXONOMY, text_column=["title", "abstract"], fields="by", links="cites", date_column="on"
    )
    assert corpus.texts == ["T\nA", "U"]
    assert corpus.text_columns == {"title": ["T", "U"], "abstract": ["A", ""]}
    assert corpus.fields == {"by": [["Ito, K.", "Ng"], []]}
    assert corpus.links == {"cites": [["b", "c"], []]}
    assert corpus.dates == [date(2020, 2, 3), None]
    with pytest.raises(InputError, match="no column 'cite'"):
        Corpus.read(source, TAXONOMY, links=["cite"])


def test_spellings_of_dates():
    def read(*values):
        return Corpus.read([{"text": "a", "on": value} for value in values], TAXONOMY, date_column="on").dates

    spellings = [2020, 2020.0, "2020-01", "2020/1/1", "20200101", "2020-01-01T23:00Z", np.datetime64("2020", "ns")]
    assert set(read(*spellings)) == {date(2020, 1, 1)}
    assert set(read("", None, pd.NaT, pd.NA, np.nan)) == {None}
    for value in ("01/02/2024", "2024-13", "45000", "soon"):
        with pytest.raises(InputError, match=f"row 1: the date '{value}'"):
            read("2020", value)


def test_rows_with_one_id_are_merged_by_read_but_not_by_as_corpus():
    rows = [{"id": 0, "title": "a", "by": "x", "complete_to_level": 0}, {"id": 0, "title": "a", "by": "y"}]
    with pytest.warns(UserWarning, match="merged 1 row"):
        merged = Corpus.read(rows, TAXONOMY, fields=["by"])
    assert records_of(merged) == [{"id": 0, "text": "a", "fields": {"by": ["x", "y"]}, "complete_to_level": 0}]
    columns = Columns(text=["title", "abstract"], fields=["by"], links=["cites"], date="on")
    corpus = as_corpus(rows, TAXONOMY, columns, labelled=None)
    assert (corpus.fields, corpus.links) == ({"by": [["x"], ["y"]]}, {"cites": [[], []]})
    assert len(as_corpus([], TAXONOMY, columns, labelled=False)) == 0
