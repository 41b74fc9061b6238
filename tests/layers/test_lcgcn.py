import pytest
import torch
from torch.testing import assert_close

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
