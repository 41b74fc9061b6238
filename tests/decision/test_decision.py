import numpy as np
import pytest

from hiergraph.decision.calibration import Calibrator
from hiergraph.decision.thresholds import Rule, best_f1
from hiergraph.decision.verdict import Verdict
from hiergraph.taxonomy import Label, Taxonomy
from tests.toy import TAXONOMY


def verdict(scores):
    columns = np.array(sorted(map(TAXONOMY.column, scores)), np.int32)
    values = np.array([scores[TAXONOMY.ids[column]] for column in columns])
    return Verdict(TAXONOMY, np.array([0, len(columns)]), columns, values, np.zeros(len(columns), bool))


def test_a_label_is_capped_by_every_parent_that_is_not_known():
    found = verdict({"science": 0.3, "physics": 0.9, "music": 0.8, "acoustics": 0.7, "jazz": 0.9})
    chosen = found.choose(found.scores > 0.5)
    assert chosen.labels() == [["music", "jazz"]]
    assert chosen.specific().labels() == [["jazz"]]
    found.scores = found.capped(found.scores)
    assert found.answers()[0]["scores"] == {"music": 0.8, "jazz": 0.8, "science": 0.3, "physics": 0.3, "acoustics": 0.3}


def test_the_calibrator_recovers_the_chances_from_an_overconfident_logit():
    random = np.random.default_rng(0)
    logit, hint = random.normal(0, 2, 20_000), random.integers(2, size=20_000)
    chances = 1 / (1 + np.exp(-logit - hint))
    features = np.stack([3 * logit + 1, hint], 1).astype(np.float32)
    calibrator = Calibrator.fit(features, random.random(20_000) < chances, 1)
    assert np.abs(calibrator(features) - chances).mean() < 0.015


def test_the_best_f1_by_hand():
    assert best_f1(np.array([0.1, 0.9, 0.5, 0.7]), np.array([False, True, True, False]), 3) == pytest.approx(2 / 3)


@pytest.mark.parametrize("line", [0.25, 0.55])
def test_the_threshold_goes_where_the_validation_data_puts_it(line):
    scores = np.linspace(0, 1, 1000)
    found = Verdict(Taxonomy([Label("a")]), np.arange(1001), np.zeros(1000, np.int32), scores, np.ones(1000, bool))
    rule = Rule.fit(found, scores > line, np.array([(scores > line).sum()]), np.zeros(1))
    assert rule.common == pytest.approx(line, abs=0.03)
