import math

import torch
from torch.testing import assert_close

from hiergraph.layers import HorizontalCorrelation, VerticalCorrelation

# Cosines of 1, 0 and -1 with the first label; at a sharpness of log 2 their weights are 2, 1 and 1/2.
LABELS = torch.tensor([[3.0, 0], [0, 1], [-2, 0]])


def test_the_literal_horizontal_correlation_by_hand():
    layer = HorizontalCorrelation(math.log(2), mass=None)
    assert_close(layer.matrix(LABELS), torch.tensor([[4 / 7, 2 / 7, 1 / 7], [0.25, 0.5, 0.25], [1 / 7, 2 / 7, 4 / 7]]))
    assert_close(layer(LABELS, torch.tensor([[1.0, 0, 1], [0, 0, 0]])), torch.tensor([[5, 4, 5], [0, 0, 0]]) / 7)


def test_the_soft_horizontal_correlation_keeps_true_labels_at_one():
    spread = HorizontalCorrelation(math.log(2), mass=0.7)(LABELS, torch.tensor([[1.0, 0, 0]]))
    assert_close(spread, torch.tensor([[1, 0.2, 0.1]]))


def test_the_vertical_correlation_reads_the_expected_label_of_the_level_above():
    layer, document = VerticalCorrelation(2, skip=False), torch.tensor([[5.0, 6]])
    logits = torch.tensor([[2.0, 1, 1]]).log()
    assert_close(layer(document, logits, LABELS), layer.mlp(torch.tensor([[5, 6, 1, 0.25]])))
    layer.skip = True
    assert_close(layer(document), document + layer.mlp(torch.tensor([[5.0, 6, 0, 0]])))


def test_the_papers_product_takes_each_labels_own_row():
    layer = HorizontalCorrelation(math.log(2), mass=None, transposed=False)
    assert_close(layer(LABELS, torch.tensor([[1.0, 0, 0]])), torch.tensor([[4 / 7, 0.25, 1 / 7]]))
