"""What the commands say, and how they write it."""

import json
import os
import subprocess
import sys

import openpyxl
import pytest

from hiergraph import Tagger, review
from hiergraph.text import tokenize
from tests.toy import ROOT, json_rows, toy_corpus, write_rows, write_taxonomy

MODEL = ROOT / "tests/stored/format-1/hybrid"


def test_a_command_says_what_it_read(cli, tmp_path):
    (labels := tmp_path / "t.csv").write_text("Code,Title\n11,Farming\n111,Crops\n")
    form = "a table with a tree by its codes' prefixes (ids from 'Code', names from 'Title')"
    assert cli("taxonomy", labels).err == f"read {labels} as {form}: 2 labels, 1 edge, 2 levels\n"
    assert json.loads(cli("taxonomy", labels, "--hierarchy", "flat", "--json").out)["edges"] == 0
    (file := tmp_path / "d.csv").write_text("ID;Title;Abstract;Subjects\n1;a;b;Jazz\n")
    columns = "ids from 'ID'; text from 'Title', 'Abstract'; labels from 'Subjects'"
    assert cli("complete", MODEL, file).err == f"read {file} as a table ({columns}): 1 document\n"


def test_a_model_remembers_its_column_of_text(cli, tmp_path):
    corpus, model = toy_corpus(60), tmp_path / "model"
    rows = [
        {"Name": "x", "Comment": text, "labels": labels}
        for text, labels in zip(corpus.texts, corpus.labels, strict=True)
    ]
    files = (write_rows(tmp_path / "a.jsonl", rows[:40]), "--val", file := write_rows(tmp_path / "b.jsonl", rows[40:]))
    cli(
        "train",
        *files,
        "--taxonomy",
        write_taxonomy(tmp_path / "t.tsv"),
        "--out",
        model,
        "--text-column",
        "Comment",
        "--set",
        "experts=linear",
    )
    assert [row["labels"] for row in json_rows(cli("predict", model, file).out)] == Tagger.load(model).predict(
        corpus.texts[40:]
    )
    assert "learned from 'Comment'" in cli("predict", model, write_rows(file, [{"Name": "x"}])).err


def test_control_characters_are_shown_and_not_obeyed(cli, tmp_path):
    file = write_rows(
        tmp_path / "t.jsonl", [{"id": "arts", "name": "A\x1b[2J"}, {"id": "x", "name": "\x9b", "parent": "arts"}]
    )
    new = tmp_path / "new"
    commands = [("taxonomy", file), ("update", MODEL, "--taxonomy", file, "--out", new)]
    for command in [*commands, ("explain", new, "x0arts x1arts x2arts"), ("predict", new, "--text", "x0arts")]:
        out = cli(*command).out
        assert (r"A\x1b[2J" in out, {"\x1b", "\x9b"} & set(out)) == (True, set())


def test_output_is_utf_8_in_any_locale(tmp_path):
    (tmp_path / "t.txt").write_text("語 > é\n", "utf-8")
    command = [sys.executable, "-m", "hiergraph", "taxonomy", tmp_path / "t.txt"]
    assert (
        "語"
        in subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True).stdout.decode()
    )


def test_odd_ids_are_written_as_typed(cli, tmp_path):
    file = write_rows(tmp_path / "in.jsonl", [{"id": 1234567890123456789, "text": "a"}, {"id": "\ud800", "text": "a"}])
    assert cli("predict", MODEL, file, "--out", tmp_path / "out.xlsx").status == 0
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == "1234567890123456789"
    assert json_rows(cli("predict", MODEL, file).out)[1]["id"] == "\ud800"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device stands for a full disk")
def test_a_failed_write_names_the_file(cli, tmp_path):
    file, loop = write_rows(tmp_path / "in.jsonl", [{"text": "a"}]), tmp_path / "loop"
    loop.symlink_to(loop)
    assert f"error: {loop}: its symbolic links form a loop" in cli("predict", MODEL, file, "--out", loop).err
    assert "error: /dev/full: No space" in cli("predict", MODEL, file, "--out", "/dev/full").err
    file.write_text('{"text": ' + "[" * 900 + "]" * 900 + "}")
    assert f"error: {file}: line 1" in cli("predict", MODEL, file).err


def test_a_huge_token_and_a_run_of_marks_cost_no_more_than_their_size():
    text = "x0arts x1arts " + " ".join(f"w{number}" for number in range(900)) + " " + "z" * 7_000_000
    assert "x0arts" in review.explain(Tagger.load(MODEL), text)[0]["words"]
    assert len(tokenize("a" + "\u0301\u0316" * 500_000)) == 1
