"""Answers for a cataloguer: kept columns, names and notations, and corrected sheets."""

from tests.toy import ROOT, json_rows, write_rows

MODEL = ROOT / "tests/stored/format-2/hybrid"
JAZZ = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"


def test_complete_merges_adjacent_rows_and_predict_none(cli, tmp_path):
    (file := tmp_path / "in.csv").write_text(f"id,text,label\na,{JAZZ},music\na,,tennis\nb,{JAZZ},\na,{JAZZ},arts\n")
    result = cli("complete", MODEL, file)
    answers = json_rows(result.out)
    assert [answer["id"] for answer in answers] == ["a", "b", "a"]
    assert not {"music", "tennis"} & set(answers[0]["scores"])
    assert result.err == f"warning: merged 1 row into earlier rows with the same id, in {file}\n"
    assert len(json_rows(cli("predict", MODEL, file).out)) == 4
    assert json_rows(cli("evaluate", MODEL, file, "--json").out)[0]["documents"] == 1


def test_complete_names_the_line_that_rejects_an_ancestor(cli, tmp_path):
    file = write_rows(tmp_path / "in.jsonl", [{"text": "a"}, {"text": "b", "labels": ["jazz"], "rejected": ["arts"]}])
    result = cli("complete", MODEL, file)
    assert result.status == 2
    assert "in.jsonl: line 2: 'arts' is rejected, but it or a label under it is known" in result.err
