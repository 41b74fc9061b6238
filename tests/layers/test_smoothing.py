import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hiergraph.layers import LevelSmoothingLoss

LEVELS = torch.tensor([1, 1, 2, 2, 2])
END = 5


@pytest.mark.parametrize(
    ("by_level", "target", "end_level", "distribution"),
    [
        (True, 0, None, [0.7, 0.15, 0, 0, 0, 0.15]),
        (True, 3, None, [0, 0, 0.1, 0.7, 0.1, 0.1]),
        (True, END, 2, [0, 0, 0.1, 0.1, 0.1, 0.7]),
        (True, END, 3, [0, 0, 0, 0, 0, 1]),
        (True, END, None, [0, 0, 0, 0, 0, 1]),
        (False, 3, None, [0.06, 0.06, 0.06, 0.7, 0.06, 0.06]),
    ],
)
def test_it_is_the_divergence_from_the_smoothed_target(by_level, target, end_level, distribution):
    logits, end_levels = torch.randn(1, 6), end_level and torch.tensor([end_level])
    loss = LevelSmoothingLoss(LEVELS, 0.3, by_level=by_level)(logits, torch.tensor([target]), end_levels=end_levels)
    assert_close(loss, functional.kl_div(logits.log_softmax(1), torch.tensor([distribution]).float(), reduction="sum"))


def test_several_targets_can_share_a_step():
    loss, logits = LevelSmoothingLoss(LEVELS), torch.randn(2, 6)
    targets, rows = torch.tensor([0, 2, 4]), torch.tensor([0, 1, 1])
    assert_close(loss(logits, targets, rows), loss(logits[rows], targets))
