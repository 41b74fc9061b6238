"""The commands as whole processes: what they import, and what they leave behind."""

import os
import signal
import stat
import subprocess
import sys
import time

import pytest

from tests.toy import ROOT, json_rows

HEAVY = {"torch", "torch_geometric", "sklearn"}
COMMAND = [sys.executable, "-m", "hiergraph"]


def heavy_imports(*arguments):
    run = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    return run, HEAVY & {line.split("|")[-1].strip() for line in run.stderr.splitlines()}


@pytest.mark.parametrize("command", ["predict", "complete", "evaluate"])
def test_tagging_imports_no_torch_and_no_scikit_learn(model_folder, toy_folder, command):
    model = ROOT / "tests/stored/format-1/updated" if command == "predict" else model_folder
    run, heavy = heavy_imports(*COMMAND[1:], command, model, toy_folder / "test.jsonl")
    assert (run.returncode, heavy) == (0, set())


def test_a_tagger_tags_without_torch(model_folder):
    script = (
        f"import hiergraph; print(hiergraph.Tagger.load({str(model_folder)!r}).predict(['x0sport x1sport x2sport']))"
    )
    run, heavy = heavy_imports("-c", script)
    assert (run.stdout[:9], heavy) == ("[['sport'", {"sklearn"})


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "audit"])
def test_a_bad_header_is_reported_before_any_heavy_import(tmp_path, command):
    (file := tmp_path / "in.csv").write_text("nr,wording\n1,a\n")
    given = (file, "--out", tmp_path / "model") if command == "train" else (ROOT / "tests/stored/format-1/hvhmc", file)
    run, heavy = heavy_imports(*COMMAND[1:], command, *given)
    assert (run.returncode, "the header seems to be 'nr'" in run.stderr, heavy) == (2, True, set())


def test_sigterm_leaves_nothing_behind(model_folder, tmp_path):
    with subprocess.Popen(
        [*COMMAND, "predict", model_folder, "-", "--out", tmp_path / "out.csv"], stdin=subprocess.PIPE
    ) as run:
        run.stdin.write(b'{"text": "x0jazz"}\n' * 3)
        run.stdin.flush()
        while not list(tmp_path.glob(".*/out.csv")) and run.poll() is None:
            time.sleep(0.02)
        run.terminate()
        assert run.wait() == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_by_name_appends_to_a_log(model_folder, toy_folder, tmp_path, name):
    (tmp_path / "log").write_text('"earlier"\n')
    with (tmp_path / "log").open("a") as log:
        subprocess.run(
            [*COMMAND, "predict", model_folder, toy_folder / "test.jsonl", "--out", name], stdout=log, check=True
        )
    rows = json_rows((tmp_path / "log").read_text())
    assert (rows[0], len(rows)) == ("earlier", 81)


def test_a_replaced_file_keeps_its_mode(cli, model_folder, toy_folder, tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    assert cli("predict", model_folder, toy_folder / "test.jsonl", "--out", tmp_path / "out.csv").status == 0
    assert stat.S_IMODE(os.stat(tmp_path / "out.csv").st_mode) == 0o600
