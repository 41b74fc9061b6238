"""An annotation store that an earlier release wrote opens with the same states, and gives the same output."""

import json
import shutil
from contextlib import closing

from hiergraph.cli.options import ReadOptions
from hiergraph.serve.decisions import Decisions
from tests.toy import ROOT, TAXONOMY

STORED = ROOT / "tests/stored/annotations-1"


def test_a_stored_annotation_goes_on_where_it_was_left(tmp_path):
    for name in ("input.csv", "out.csv.sqlite"):
        shutil.copy(STORED / name, tmp_path)
    expected = json.loads((STORED / "states.json").read_text())
    model = ROOT / "tests/stored/format-2/hybrid"
    documents = ReadOptions().open(model, tmp_path / "input.csv", None, "test", None, keep=True)
    with closing(Decisions(list(documents(TAXONOMY)), tmp_path / "out.csv")) as decisions:
        for position, then in enumerate(expected["states"]):
            now = decisions.state(position)
            assert {"verdicts": now.verdicts, "done": now.done, "top": now.top} == then
        assert decisions.progress() == expected["progress"]
        assert decisions.untaught(TAXONOMY).texts == expected["untaught"]
        decisions.write(TAXONOMY)
    assert (tmp_path / "out.csv").read_bytes().splitlines() == (STORED / "out.csv").read_bytes().splitlines()
