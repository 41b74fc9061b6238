"""HVHMC's classification heads and their loss."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.precision import widened
from hiergraph.layers.reset import reset_children


class LevelAggregator(nn.Module):
    """Merge a document's embeddings, one for each level, into a single embedding.

    Eq. 9 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/).
    With `x[h]` the embedding for level `h`, and a learned vector `w`:

    ```text
    average: output = sum_h softmax(w)[h] * x[h]
    max:     output = max_h x[h], channel by channel
    lstm:    output = the last hidden state of an LSTM over the levels, in order
    ```

    Args:
        channels: The size of an embedding.
        num_levels: The number of levels.
        mode: `average` with learned weights, `max` or `lstm`.

    Shapes:
        - `levels`: `[levels, documents, channels]`.
        - output: `[documents, channels]`.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import LevelAggregator
        >>> levels = torch.tensor([[[1.0, 4.0]], [[3.0, 2.0]]])
        >>> LevelAggregator(channels=2, num_levels=2, mode="max")(levels)
        tensor([[3., 4.]])
    """

    def __init__(self, channels: int, num_levels: int, mode: str = "average") -> None:
        super().__init__()
        if mode not in ("average", "max", "lstm"):
            raise ValueError(f"mode must be 'average', 'max' or 'lstm', got {mode!r}")
        self.weight = nn.Parameter(torch.zeros(num_levels)) if mode == "average" else None
        self.lstm = nn.LSTM(channels, channels) if mode == "lstm" else None

    def reset_parameters(self) -> None:
        """Initialize the weights again."""
        reset_children(self)
        if self.weight is not None:
            nn.init.zeros_(self.weight)

    def forward(self, levels: Tensor) -> Tensor:
        """Merge the embeddings of all levels.

        Returns:
            `[documents, channels]`, one embedding for each document.
        """
        if self.lstm is not None:
            return self.lstm(levels)[0][-1]
        if self.weight is not None:
            return (self.weight.softmax(0)[:, None, None] * levels).sum(0)
        return levels.amax(0)


class LocalGlobalHeads(nn.Module):
    """Classify documents with a local head for each level and a global head for all labels, and blend the two.

    Eq. 8-12 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/).
    With `x[h]` the document embedding for level `h`, and `BCE` the binary cross entropy:

    ```text
    local         = concat(Linear_h(x[h]) for each level h)
    overall       = Linear(LevelAggregator(x))
    probabilities = beta * sigmoid(local) + (1 - beta) * sigmoid(overall)
    loss          = BCE(sigmoid(local), augmented) + BCE(probabilities, targets)
    ```

    Args:
        channels: The size of a document embedding.
        level_sizes: The number of labels at each level. Columns run level by level.
        aggregator: The mode of `LevelAggregator`.
        beta: The local heads' share of the blend.

    Attributes:
        local: The local heads (Eq. 8). `local[h]` maps the document embeddings of level h to that level's logits.

    Shapes:
        - `documents`: a `[documents, channels]` tensor for each level.
        - output: two tensors of `[documents, labels]`, where `labels` is the sum of `level_sizes`.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import LocalGlobalHeads
        >>> heads = LocalGlobalHeads(channels=8, level_sizes=[2, 3])
        >>> local, overall = heads([torch.randn(4, 8), torch.randn(4, 8)])
        >>> heads.blend(local, overall).shape
        torch.Size([4, 5])
        >>> heads.loss(local, overall, targets=torch.ones(4, 5)).backward()
    """

    def __init__(
        self, channels: int, level_sizes: Sequence[int], aggregator: str = "average", beta: float = 0.5
    ) -> None:
        super().__init__()
        if not 0 <= beta <= 1:
            raise ValueError(f"beta must be between 0 and 1, got {beta}")
        self.beta = beta
        self.local = nn.ModuleList(nn.Linear(channels, size) for size in level_sizes)
        self.aggregator = LevelAggregator(channels, len(level_sizes), aggregator)
        self.overall = nn.Linear(channels, sum(level_sizes))

    def reset_parameters(self) -> None:
        """Initialize the weights again."""
        reset_children(self)

    def forward(self, documents: list[Tensor], local: list[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """Compute the logits of the local heads and of the global head (Eq. 8-10).

        Args:
            documents: The document embeddings of each level.
            local: The local logits of each level, where they have been computed already.

        Returns:
            The local logits and the global logits, each `[documents, labels]`.
        """
        if len(documents) != len(self.local):
            raise ValueError(f"expected the embeddings of {len(self.local)} levels, got {len(documents)}")
        if local is None:
            local = [head(documents[level]) for level, head in enumerate(self.local)]
        return torch.cat(list(local), 1), self.overall(self.aggregator(torch.stack(list(documents))))

    @torch.jit.export
    def blend(self, local: Tensor, overall: Tensor) -> Tensor:
        """Blend the local and the global logits into probabilities (Eq. 11).

        Returns:
            `[documents, labels]`, the final probability of each label.
        """
        return torch.lerp(widened(overall).sigmoid(), widened(local).sigmoid(), self.beta)

    @torch.jit.export
    def loss(
        self,
        local: Tensor,
        overall: Tensor,
        targets: Tensor,
        augmented: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """Compute the binary cross entropy of the local heads plus that of the blend (Eq. 12, without its L2 term).

        Args:
            local: The local logits.
            overall: The global logits.
            targets: The true labels, as 0 and 1.
            augmented: The targets of the local heads, from `HorizontalCorrelation`; by default the true labels.
            mask: 0 for the entries that count in no loss.

        Returns:
            A scalar, summed over labels and averaged over documents.
        """
        # The blended probability of the true outcome, which stays precise where 1 - p would round to 0.
        sign = 2 * targets - 1
        losses = (
            functional.binary_cross_entropy_with_logits(
                widened(local), (targets if augmented is None else augmented).to(widened(local).dtype), reduction="none"
            )
            - (self.blend(sign * local, sign * overall) + math.exp(-80)).log()
        )
        return (losses if mask is None else losses * mask).sum() / len(targets)
