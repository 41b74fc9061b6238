import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit, logit

from hiergraph import Corpus
from hiergraph.arguments import as_labelled
from hiergraph.review.doubts import SLIP_RATE, Suspects, slip_chances
from hiergraph.review.precedents import Precedents
from hiergraph.text import Vocabulary
from tests.toy import TAXONOMY


def test_precedents_leave_out_the_document_itself():
    texts = ["horn oar", "horn", "oar", "boat"]
    labels = [["jazz", "rowing"], ["jazz", "rowing"], ["music"], ["rowing"]]
    examples = as_labelled(TAXONOMY, Corpus(TAXONOMY, texts=texts, labels=labels))
    precedents = Precedents(TAXONOMY, examples, Vocabulary(["horn", "oar", "boat"]))
    asked = np.array([TAXONOMY.ids.index(id) for id in ("jazz", "music", "jazz")])
    others = sp.csr_matrix(TAXONOMY.encode([["rowing"], [], ["rowing"]], close=False))
    clues = {name: np.exp(each) for name, each in precedents.clues(np.array([0, 2, 3]), asked, others).items()}
    assert clues["uses"] == pytest.approx([1.5, 0.5, 2.5])
    assert clues["stops here"] == pytest.approx([1, 0.5 / 2.5, 1])
    assert clues["met together"] == pytest.approx([2, 1, 3])
    assert clues["share beside the others"] - 1e-3 == pytest.approx([1 / 3, 0, 2 / 3], abs=1e-6)
    assert clues["vote of like texts"] - 3e-3 == pytest.approx([0.5, 0, 0], abs=1e-6)


def test_slip_chances_reach_the_exact_posterior_though_the_real_labels_hold_slips():
    generator, count = np.random.default_rng(0), 40_000
    planted = np.arange(count) < count / 3
    clue = generator.normal(np.where(planted | (generator.random(count) < SLIP_RATE), 1.5, -1.5))
    nothing = np.zeros(count)
    chances = slip_chances(Suspects(nothing, nothing, planted, nothing, clue[:, None]))
    # Two unit normals, 3 apart, have the log ratio 3x.
    assert chances == pytest.approx(expit(3 * clue + logit(SLIP_RATE)), abs=0.06)
