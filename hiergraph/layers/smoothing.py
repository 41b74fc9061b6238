"""HECTOR's loss, with label smoothing by level."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.precision import widened


class LevelSmoothingLoss(nn.Module):
    """Compute a KL divergence loss whose label smoothing stays within the true label's level.

    The loss of [HECTOR (Ostapuk et al., 2024)](https://dblp.org/search?q=Follow+the+Path+Hierarchy-Aware+Extreme+Multi-Label+Completion).
    With `y` the true token, and `G` the labels of its level together with the end token:

    ```text
    q[y] = 1 - smoothing
    q[j] = smoothing / (|G| - 1) for the other tokens j in G, and 0 outside G
    loss = mean over the targets of KL(q || softmax(logits))
    ```

    A token that is alone in `G` is not smoothed.

    Args:
        levels: The level of each label, from 1. The end token is the column after the last label.
        smoothing: The share that false tokens get.
        by_level: False smooths over all labels, as HECTOR UniSmooth does.

    Shapes:
        - `logits`: `[steps, labels + 1]`.
        - `targets`, `rows` and `end_levels`: `[targets]`.
        - output: a scalar.

    Examples:
        Label 1 is true. It shares level 2 with label 2, and the last column is the end token, so `q` costs nothing.

        >>> import torch
        >>> from hiergraph.layers import LevelSmoothingLoss
        >>> loss = LevelSmoothingLoss(levels=torch.tensor([1, 2, 2]), smoothing=0.2)
        >>> q = torch.tensor([[1e-9, 0.8, 0.1, 0.1]])
        >>> bool(loss(q.log(), torch.tensor([1])) < 1e-5)
        True
    """

    levels: Tensor
    groups: Tensor

    def __init__(self, levels: Tensor, smoothing: float = 0.2, *, by_level: bool = True) -> None:
        super().__init__()
        if not 0 <= smoothing < 1:
            raise ValueError(f"smoothing must be at least 0 and under 1, got {smoothing}")
        self.smoothing = smoothing
        levels = functional.pad(levels.long(), (0, 1))  # level 0 stands for the end token alone
        groups = functional.one_hot(levels, int(levels.max()) + 2).bool()  # which `to(dtype)` leaves as it is
        groups[-1] = True
        self.register_buffer("levels", levels, persistent=False)
        self.register_buffer("groups", groups if by_level else torch.ones_like(groups), persistent=False)

    def reset_parameters(self) -> None:
        """Do nothing, since the loss has no weights."""

    def forward(
        self, logits: Tensor, targets: Tensor, rows: Tensor | None = None, end_levels: Tensor | None = None
    ) -> Tensor:
        """Compute the loss of a batch of decoding steps.

        Args:
            logits: `[steps, labels + 1]`.
            targets: The true token of each step.
            rows: The row of `logits` for each target, where a step has several true tokens.
            end_levels: For each target that is the end token, the level at which its path could have gone on.
                Without it, such a target is not smoothed by level.

        Returns:
            A scalar, the mean KL divergence over the targets.
        """
        rows = torch.arange(len(targets), device=targets.device) if rows is None else rows
        levels = self.levels[targets]
        levels = levels if end_levels is None else levels.where(levels > 0, end_levels)
        logs = widened(logits).log_softmax(1)
        with torch.autocast("cuda", enabled=False):  # a level's sum is too long for half precision
            sums = logs @ self.groups.to(logs.dtype)
        true = logs.flatten().gather(0, rows * logs.size(1) + targets)
        false = sums.flatten().gather(0, rows * sums.size(1) + levels) - true
        others = self.groups.sum(0)[levels] - 1
        spread = self.smoothing * (others > 0).to(logs.dtype)
        each = spread / others.clamp(min=1)
        return ((1 - spread).xlogy(1 - spread) + spread.xlogy(each) - (1 - spread) * true - each * false).mean()
