"""No kernel reads or writes outside an array. numba checks that only where it is asked to."""

import os
import subprocess
import sys

import pytest

from tests.toy import ROOT

PROGRAM = """
from hiergraph import Tagger
from tests.toy import QUICK, TAXONOMY, toy_corpus

tagger = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(toy_corpus(400), validation=toy_corpus(150, seed=1))
test = toy_corpus(60, seed=2)
tagger.partial_fit(toy_corpus(5, seed=3))
for assigned in (False, True):
    tagger.suggest(test, assigned=assigned)
    tagger.suggest(["", "unknown words", "Käse 猫", "x0jazz " * 6000], assigned=assigned)
print(tagger.score(test))
"""


@pytest.mark.programs
def test_training_and_tagging_stay_within_their_arrays(tmp_path):
    # A cache of its own, since numba would take up code that was compiled without the checks.
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, env=checked, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "IndexError" not in run.stderr
    assert float(run.stdout) > 0.9
