import math
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from hiergraph.graphs import core_graph, document_graph, normalized_graph
from hiergraph.graphs.adjacency import normalize_edges
from hiergraph.graphs.pmi import positive_pmi
from hiergraph.text import Tokens


def tokens(texts):
    return Tokens(np.array([id for text in texts for id in text], np.int32), np.cumsum([0, *map(len, texts)]))


def weights(edges):
    return dict(zip(map(tuple, edges.edge_index.T.tolist()), edges.edge_weight.tolist(), strict=True))


@given(
    st.lists(st.lists(st.integers(-1, 5), max_size=25), min_size=1, max_size=8),
    st.integers(2, 5),
    st.sampled_from([6, None]),
)
def test_pmi_equals_a_count_over_listed_windows(texts, width, most):
    windows = [set(text[at : at + width]) for text in texts if text for at in range(max(len(text) - width + 1, 1))]
    expected = np.zeros((6, 6))
    for one, other in permutations(range(6), 2):
        both, first, second = (sum(words <= window for window in windows) for words in ({one, other}, {one}, {other}))
        if both > (width if most else 0):
            expected[one, other] = max(math.log(both * len(windows) / first / second), 0)
    np.testing.assert_allclose(positive_pmi(tokens(texts), 6, width, most).toarray(), expected, atol=1e-6)


def test_the_label_edges_by_hand():
    labels = sp.csr_matrix(np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]], bool))
    graph = core_graph(tokens([[0, 1, 1, 2], [0, 2], [2], [2]]), labels, 3)
    # Word 2 is in every document and so says nothing; label 2 has no document.
    expected = {(0, 0): math.log(2), (1, 0): math.log(4) / 2, (0, 1): math.log(2), (1, 1): math.log(4)}
    assert weights(graph["indicates"]) == pytest.approx(expected)
    assert weights(graph["rev_indicates"]) == pytest.approx({pair[::-1]: each for pair, each in expected.items()})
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


def test_eq_1_over_tokens_by_hand():
    graph = core_graph(tokens([[0, 1, 1], [0, 0, 0, 2, 2]]), sp.csr_matrix([[True], [False]]), 3, count_tokens=True)
    assert weights(graph["indicates"]) == pytest.approx({(0, 0): math.log(8 / 4) / 3, (1, 0): 2 / 3 * math.log(8 / 2)})


def test_the_normal_form_keeps_features_and_types():
    graph = document_graph(sp.csr_matrix([[0, 3.0]]))
    graph["doc"].x, graph["word"].x = torch.tensor([[1.0]]), torch.tensor([[2.0, 3], [4, 5]])
    merged = normalized_graph(graph)
    assert (merged.x.tolist(), merged.node_type.tolist()) == ([[1, 0], [2, 3], [4, 5]], [0, 1, 1])
    assert merged.edge_type.tolist() == (merged.edge_index[0] == merged.edge_index[1]).long().tolist()


@pytest.mark.parametrize("jointly", [False, True])
def test_normalizing_relations_equals_the_dense_formula(jointly):
    graph = core_graph(
        tokens([[0, 1, 2], [0, 3], [1, 4]]), sp.csr_matrix(np.eye(3, 2, dtype=bool) | True), 5, max_edges=None
    )

    def dense(name, shape):
        return sp.coo_matrix((graph[name].edge_weight, graph[name].edge_index.numpy()), shape).toarray()

    near, indicates, together = dense("near", (5, 5)), dense("indicates", (5, 2)), dense("with", (2, 2))
    words, labels = indicates.sum(1) + jointly * near.sum(1), indicates.sum(0) + jointly * together.sum(0)
    normalize_edges(graph, jointly)
    np.testing.assert_allclose(dense("indicates", (5, 2)), indicates / np.outer(words, labels) ** 0.5, rtol=1e-5)
