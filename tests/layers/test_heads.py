import math

import pytest
import torch
from torch.testing import assert_close

from hiergraph.layers import LevelAggregator, LocalGlobalHeads

LEVELS = torch.tensor([[[1.0, 8]], [[5, 4]]])


def test_the_average_and_the_maximum_by_hand():
    average = LevelAggregator(2, 2)
    average.weight.data = torch.tensor([1.0, 3]).log()
    assert_close(average(LEVELS), torch.tensor([[4.0, 5]]))
    assert LevelAggregator(2, 2, "max")(LEVELS).tolist() == [[5, 8]]


def test_the_lstm_reads_the_levels_from_the_top():
    aggregator, cell, state = LevelAggregator(2, 2, "lstm"), torch.nn.LSTMCell(2, 2), None
    cell.load_state_dict({name.removesuffix("_l0"): each for name, each in aggregator.lstm.state_dict().items()})
    for level in LEVELS:
        state = cell(level, state)
    assert_close(aggregator(LEVELS), state[0])


def test_each_level_has_its_own_columns():
    heads = LocalGlobalHeads(2, [1, 3], "max")
    local, overall = heads(LEVELS)
    assert_close(local, torch.cat([heads.local[0](LEVELS[0]), heads.local[1](LEVELS[1])], 1))
    assert_close(overall, heads.overall(torch.tensor([[5.0, 8]])))


def test_the_blend_and_the_loss_by_hand():
    heads, targets = LocalGlobalHeads(2, [2], beta=0.25), torch.tensor([[1.0, 0]])
    local, overall = torch.tensor([[0.8, 0.4]]).logit(), torch.tensor([[0.4, 0.2]]).logit()
    assert_close(heads.blend(local, overall), torch.tensor([[0.5, 0.25]]))
    assert heads.loss(local, overall, targets).item() == pytest.approx(-math.log(0.8 * 0.6 * 0.5 * 0.75))
    soft = heads.loss(local, overall, targets, torch.tensor([[1, 0.5]]), mask=torch.tensor([[0, 1]]))
    assert soft.item() == pytest.approx(-math.log((0.4 * 0.6) ** 0.5 * 0.75))


@pytest.mark.parametrize("arguments", [{"aggregator": "sum"}, {"beta": 2}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        LocalGlobalHeads(2, [2], **arguments)
