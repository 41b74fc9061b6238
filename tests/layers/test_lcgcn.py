import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import to_hetero

from hiergraph.layers import LCGCN


@pytest.mark.parametrize("skip", [True, False])
def test_two_layers_equal_the_dense_equation(skip):
    matrix = torch.rand(6, 6)
    matrix, network, x = matrix + matrix.T, LCGCN(4, 2, skip=skip), torch.randn(6, 4)
    scale, expected = matrix.sum(1) ** -0.5, x
    for conv in network.convs:
        expected = skip * expected + (scale[:, None] * matrix * scale @ expected @ conv.lin.weight.T).tanh()
    assert_close(network(x, matrix.nonzero().T, matrix.flatten()), expected)


def test_a_document_is_the_weighted_sum_of_its_words():
    words, contains = torch.tensor([[1.0, 0], [0, 2], [4, 4]]), torch.tensor([[2, 0, 0], [2, 0, 1]])
    assert LCGCN.documents(words, contains, torch.tensor([0.5, 3, 1]), 3).tolist() == [[3, 2], [0, 0], [2, 2]]


def test_a_documents_edge_weights_get_a_gradient():
    words, weights = torch.tensor([[1.0, 0], [0, 2], [4, 4]]), torch.ones(3, requires_grad=True)
    LCGCN.documents(words, torch.tensor([[2, 0, 0], [2, 0, 1]]), weights, 3).sum().backward()
    assert weights.grad.tolist() == [8, 1, 2]


@pytest.mark.parametrize("options", [{}, {"normalize": False, "cached": True}], ids=str)
def test_a_sampled_batch_is_not_taken_for_a_whole_graph_without_a_word(options):
    with pytest.warns(UserWarning, match="normalize=False and cached=False"):
        LCGCN(2, **options)(torch.randn(2, 2), torch.tensor([[1], [0]]), None, [1, 1], [1])


def test_to_hetero_sums_a_convolution_for_each_relation():
    x = {"word": torch.randn(3, 4), "label": torch.randn(2, 4)}
    kinds = [("word", "near", "word"), ("word", "indicates", "label"), ("label", "rev_indicates", "word")]
    edges = {kind: torch.tensor([[0, 1, 1], [1, 0, 1]]) for kind in kinds}
    weights, network = {kind: torch.rand(3) for kind in kinds}, to_hetero(LCGCN(4), (list(x), kinds))
    near, back = (network.get_submodule(f"convs.0.{'__'.join(kinds[at])}") for at in (0, 2))
    update = near(x["word"], edges[kinds[0]], weights[kinds[0]])
    update += back((x["label"], x["word"]), edges[kinds[2]], weights[kinds[2]])
    assert_close(network(x, edges, weights)["word"], x["word"] + update.tanh())
    assert network(x, edges)["label"].shape == (2, 4)
