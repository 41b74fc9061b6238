import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit, logit

from hiergraph import Corpus
from hiergraph.inference.arguments import as_labelled
from hiergraph.review.label_errors import NOISE_RATE, CheckedLabels, error_probabilities
from hiergraph.review.neighbor_features import NeighborFeatures
from hiergraph.text import Vocabulary
from tests.toy import TAXONOMY


def test_neighbor_features_leave_out_the_document_itself():
    texts = ["horn oar", "horn", "oar", "boat"]
    labels = [["jazz", "rowing"], ["jazz", "rowing"], ["music"], ["rowing"]]
    examples = as_labelled(TAXONOMY, Corpus(TAXONOMY, texts=texts, labels=labels))
    neighbors = NeighborFeatures(TAXONOMY, examples, Vocabulary(["horn", "oar", "boat"]))
    asked = np.array([TAXONOMY.ids.index(id) for id in ("jazz", "music", "jazz")])
    others = sp.csr_matrix(TAXONOMY.encode([["rowing"], [], ["rowing"]], close=False))
    features = {name: np.exp(each) for name, each in neighbors.describe(np.array([0, 2, 3]), asked, others).items()}
    assert features["uses"] == pytest.approx([1.5, 0.5, 2.5])
    assert features["stops here"] == pytest.approx([1, 0.5 / 2.5, 1])
    assert features["met together"] == pytest.approx([2, 1, 3])
    assert features["share beside the others"] - 1e-3 == pytest.approx([1 / 3, 0, 2 / 3], abs=1e-6)
    assert features["vote of like texts"] - 3e-3 == pytest.approx([0.5, 0, 0], abs=1e-6)


def test_error_probabilities_reach_the_exact_posterior_though_the_real_labels_hold_errors():
    generator, count = np.random.default_rng(0), 40_000
    planted = np.arange(count) < count / 3
    feature = generator.normal(np.where(planted | (generator.random(count) < NOISE_RATE), 1.5, -1.5))
    nothing = np.zeros(count)
    probabilities = error_probabilities(CheckedLabels(nothing, nothing, planted, nothing, feature[:, None]))
    # Two unit normals, 3 apart, have the log ratio 3x.
    assert probabilities == pytest.approx(expit(3 * feature + logit(NOISE_RATE)), abs=0.06)
