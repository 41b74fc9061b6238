import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from hiergraph.inference.postprocessor import Calibration, Postprocessor
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.thresholds import Thresholds, platt_scaled, rarity
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.query import COMPLETE, TAG, Query
from hiergraph.taxonomy import Label, Taxonomy
from hiergraph.training.ranker import fit_ranker
from hiergraph.training.thresholds import best_f1, fit_platt, tune_thresholds
from tests.toy import TAXONOMY

FLAT = Taxonomy([Label("a"), Label("b"), Label("c")])


def one_each(columns, scores):
    return Predictions(
        FLAT, np.arange(len(scores) + 1), np.array(columns, np.int32), np.array(scores), np.ones(len(scores), bool)
    )


def test_a_label_is_capped_by_every_parent_that_is_not_known():
    scores = {"science": 0.3, "physics": 0.9, "music": 0.8, "acoustics": 0.7, "jazz": 0.9}
    columns = np.array(sorted(map(TAXONOMY.column, scores)), np.int32)
    values = np.array([scores[TAXONOMY.ids[column]] for column in columns])
    found = Predictions(TAXONOMY, np.array([0, 5]), columns, values, np.zeros(5, bool))
    chosen = found.choose(found.scores > 0.5)
    assert chosen.labels() == [["music", "jazz"]]
    assert chosen.specific().labels() == [["jazz"]]
    found.scores = found.capped(found.scores)
    assert found.answers()[0]["scores"] == {"music": 0.8, "jazz": 0.8, "science": 0.3, "physics": 0.3, "acoustics": 0.3}


def test_the_ranker_recovers_the_probabilities_from_an_overconfident_logit_and_reads_features_by_name():
    random = np.random.default_rng(0)
    true_logit, hint = random.normal(0, 2, 20_000), random.integers(2, size=20_000)
    probabilities = expit(true_logit + hint)
    features = np.stack([3 * true_logit + 1, hint], 1).astype(np.float32)
    ranker = fit_ranker(("logit", "hint"), features, random.random(20_000) < probabilities, 1)
    shuffled = Candidates(None, None, np.ascontiguousarray(features[:, [1, 1, 0]]), ("hint", "new", "logit"), None)
    assert np.abs(ranker.probabilities(shuffled) - probabilities).mean() < 0.015


def test_the_best_f1_by_hand():
    assert best_f1(np.array([0.1, 0.9, 0.5, 0.7]), np.array([False, True, True, False]), 3) == pytest.approx(2 / 3)


@pytest.mark.parametrize(("common", "rare"), [(0.25, 0.35), (0.55, 0.15)])
def test_common_and_rare_labels_get_the_thresholds_that_the_validation_data_puts_them_at(common, rare):
    scores, columns = np.tile(np.linspace(0, 1, 1000), 2), np.repeat([0, 1], 1000)
    right = scores > np.where(columns, rare, common)
    tuned = tune_thresholds(one_each(columns, scores), right, np.bincount(columns[right], minlength=3), np.arange(3.0))
    assert (tuned.common, tuned.rare) == pytest.approx((common, rare), abs=0.03)


def test_the_threshold_slides_with_a_labels_support_and_each_task_has_its_own():
    rarities = rarity(np.array([170, 30, 0]))  # 0.15 of the mean support of 100 is 15
    assert rarities == pytest.approx([15 / 185, 15 / 45, 1])
    postprocessor = Postprocessor(
        FLAT, Calibration(thresholds={TAG: Thresholds(0.6, 0.3), COMPLETE: Thresholds(0.9, 0.9)}), None
    )
    scored, query = (
        one_each([0, 1, 1, 2, 2], [0.55, 0.49, 0.51, 0.31, 0.8]),
        Query.given(FLAT.encode([[]] * 4 + [["a"]])),
    )
    assert scored.choose(scored.scores >= postprocessor.thresholds(scored, query, rarities)).labels() == [
        [],
        [],
        ["b"],
        ["c"],
        [],
    ]


def test_platt_scaling_equals_a_logistic_regression_and_holds_back_on_little_data():
    random = np.random.default_rng(0)
    scores = expit(random.normal(0, 2, 200_000))
    truth = random.random(200_000) < expit(1.4 * logit(scores) + 0.5)
    expected = LogisticRegression(C=1e6).fit(logit(scores)[:, None], truth)
    assert fit_platt(scores, truth) == pytest.approx((expected.coef_[0, 0], expected.intercept_[0]), abs=0.01)
    assert fit_platt(scores[:10], truth[:10]) == pytest.approx((1, 0), abs=0.05)
    assert platt_scaled(np.array([0.5, 0.75]), 2, np.log(3)) == pytest.approx([3 / 4, 27 / 28])
