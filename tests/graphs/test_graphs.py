import math
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from hiergraph.graphs import core_graph, document_graph, normalized_graph
from hiergraph.graphs.pmi import positive_pmi
from hiergraph.text import Tokens


def tokens(texts):
    return Tokens(np.array([id for text in texts for id in text], np.int32), np.cumsum([0, *map(len, texts)]))


def weights(edges):
    return dict(zip(map(tuple, edges.edge_index.T.tolist()), edges.edge_weight.tolist(), strict=True))


@given(st.lists(st.lists(st.integers(-1, 5), max_size=25), min_size=1, max_size=8), st.integers(2, 5))
def test_pmi_equals_a_count_over_listed_windows(texts, width):
    windows = [set(text[at : at + width]) for text in texts if text for at in range(max(len(text) - width + 1, 1))]
    expected = np.zeros((6, 6))
    for one, other in permutations(range(6), 2):
        both, first, second = (sum(words <= window for window in windows) for words in ({one, other}, {one}, {other}))
        if both > width:
            expected[one, other] = max(math.log(both * len(windows) / first / second), 0)
    np.testing.assert_allclose(positive_pmi(tokens(texts), 6, width, 6).toarray(), expected, atol=1e-6)


def test_the_label_edges_by_hand():
    labels = sp.csr_matrix(np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]], bool))
    graph = core_graph(tokens([[0, 1, 1, 2], [0, 2], [2], [2]]), labels, 3)
    # Word 2 is in every document and so says nothing; label 2 has no document.
    expected = {(0, 0): math.log(2), (1, 0): math.log(4) / 2, (0, 1): math.log(2), (1, 1): math.log(4)}
    assert weights(graph["indicates"]) == pytest.approx(expected)
    assert weights(graph["with"]) == pytest.approx({(0, 1): 0.5**0.5, (1, 0): 0.5**0.5})
    assert graph.validate()


def test_a_label_keeps_only_its_strongest_words():
    texts = [list(range(9)), *([word] for word in range(4, 9))]
    graph = core_graph(tokens(texts), sp.csr_matrix(np.eye(6, 1, dtype=bool)), 9, max_edges=1)
    assert set(weights(graph["indicates"])) == {(word, 0) for word in range(4)}


def test_the_document_graph_and_its_normal_form_by_hand():
    graph = document_graph(sp.csr_matrix([[0, 3.0]]))
    assert weights(graph["doc", "contains", "word"]) == {(0, 1): 3}
    assert weights(normalized_graph(graph)) == pytest.approx(
        {(0, 0): 0.25, (0, 2): 0.75, (2, 0): 0.75, (2, 2): 0.25, (1, 1): 1}
    )
