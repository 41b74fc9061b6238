"""The loss of HECTOR."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class LevelSmoothingLoss(nn.Module):
    """The KL divergence from a target that is smoothed over its own level and the end token.

    The true token gets `1 - smoothing`, and the other tokens of that group share the rest evenly.

    Args:
        levels: The level of each label, from 1. The end token is the column after the last label.
        smoothing: The share that false tokens get.
        by_level: False smooths over all labels, as HECTOR UniSmooth does.
    """

    levels: Tensor
    groups: Tensor

    def __init__(self, levels: Tensor, smoothing: float = 0.2, *, by_level: bool = True) -> None:
        super().__init__()
        if not 0 <= smoothing < 1:
            raise ValueError(f"smoothing must be at least 0 and under 1, got {smoothing}")
        self.smoothing = smoothing
        levels = functional.pad(levels.long(), (0, 1))  # level 0 stands for the end token alone
        groups = functional.one_hot(levels, int(levels.max()) + 2).float()
        groups[-1] = 1
        self.register_buffer("levels", levels, persistent=False)
        self.register_buffer("groups", groups if by_level else torch.ones_like(groups), persistent=False)

    def forward(
        self, logits: Tensor, targets: Tensor, rows: Tensor | None = None, end_levels: Tensor | None = None
    ) -> Tensor:
        """The mean over the targets.

        Args:
            logits: `[steps, labels + 1]`.
            targets: The true token of each step.
            rows: The row of `logits` for each target, where a step has several true tokens.
            end_levels: For each target that is the end token, the level at which its path could have gone on.
                Without it, such a target is not smoothed by level.
        """
        rows = torch.arange(len(targets), device=targets.device) if rows is None else rows
        levels = self.levels[targets]
        levels = levels if end_levels is None else levels.where(levels > 0, end_levels)
        with torch.autocast("cuda", enabled=False):  # a level's sum is too long for half precision
            logs = logits.float().log_softmax(1)
            sums = logs @ self.groups
        true = logs.flatten().gather(0, rows * logs.size(1) + targets)
        false = sums.flatten().gather(0, rows * sums.size(1) + levels) - true
        others = self.groups.sum(0)[levels] - 1
        spread = self.smoothing * (others > 0)
        each = spread / others.clamp(min=1)
        return ((1 - spread).xlogy(1 - spread) + spread.xlogy(each) - (1 - spread) * true - each * false).mean()
