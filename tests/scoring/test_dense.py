from dataclasses import replace

import numpy as np
import pytest

from hiergraph import Taxonomy
from hiergraph.scoring.dense import Hierarchy, candidates_from_probabilities
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Label

TAXONOMY = Taxonomy([Label("a"), Label("b"), Label("c", parents=("a", "b")), Label("d", parents=("c",))])
DAG = Hierarchy(TAXONOMY)


def passed(method, scores):
    return method(np.array([scores], np.float32))[0].tolist()


def test_every_pass_by_hand():
    assert passed(DAG.lowest_parent, [-1, -4, -2, -7]) == [0, 0, -4, -2]
    assert passed(DAG.cap, [-1, -4, -2, -3]) == [-1, -4, -4, -4]
    assert passed(DAG.lift, [-1, -4, -5, -3]) == [-1, -3, -3, -3]
    assert passed(DAG.accumulate, [-1, -4, -2, -1]) == [-1, -4, -6, -7]


def test_masking_by_hand():
    query = Query.given(TAXONOMY.encode([[], ["a", "b"], []]))
    query = replace(query, rejected=TAXONOMY.encode([[], [], ["b"]]))
    found = candidates_from_probabilities(np.array([[0.8, 0.4, 0.2, 0.3]] * 3), DAG, query, 0.01)
    assert (found.offsets.tolist(), found.columns.tolist()) == ([0, 4, 6, 7], [0, 1, 2, 3, 2, 3, 0])
    assert 1 / (1 + np.exp(-found.logits)) == pytest.approx([0.8, 0.4, 0.2, 0.2, 0.5, 0.5, 0.8], abs=1e-5)
