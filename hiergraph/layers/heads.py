"""The classifiers of HVHMC."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class LevelAggregator(nn.Module):
    """Eq. 9 of HVHMC: merges a document's embeddings, `[levels, documents, channels]`, into one.

    Args:
        channels: The size of an embedding.
        num_levels: The number of levels.
        mode: `average` with learned weights, `max` or `lstm`.
    """

    def __init__(self, channels: int, num_levels: int, mode: str = "average") -> None:
        super().__init__()
        if mode not in ("average", "max", "lstm"):
            raise ValueError(f"mode must be 'average', 'max' or 'lstm', got {mode!r}")
        self.weight = nn.Parameter(torch.zeros(num_levels)) if mode == "average" else None
        self.lstm = nn.LSTM(channels, channels) if mode == "lstm" else None

    def forward(self, levels: Tensor) -> Tensor:
        if self.lstm is not None:
            return self.lstm(levels)[0][-1]
        if self.weight is not None:
            return (self.weight.softmax(0)[:, None, None] * levels).sum(0)
        return levels.amax(0)


class LocalGlobalHeads(nn.Module):
    """Eq. 8-12 of HVHMC: a classifier for each level, one for all labels, their blend and its loss.

    Args:
        channels: The size of a document embedding.
        level_sizes: The number of labels at each level. Columns run level by level.
        aggregator: The mode of `LevelAggregator`.
        beta: The local heads' share of the blend.

    Attributes:
        local: Eq. 8. `local[h]` maps the document embeddings of level h to that level's logits.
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

    def forward(self, documents: Sequence[Tensor], local: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The local and the global logits (Eq. 8-10), each `[documents, labels]`.

        Args:
            documents: The document embeddings of each level.
            local: The local logits of each level, where they have been computed already.
        """
        if local is None:
            local = [head(level) for head, level in zip(self.local, documents, strict=True)]
        return torch.cat(list(local), 1), self.overall(self.aggregator(torch.stack(list(documents))))

    def blend(self, local: Tensor, overall: Tensor) -> Tensor:
        """Eq. 11: the final probabilities."""
        return torch.lerp(overall.float().sigmoid(), local.float().sigmoid(), self.beta)

    def loss(
        self,
        local: Tensor,
        overall: Tensor,
        targets: Tensor,
        augmented: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """Eq. 12, summed over labels and averaged over documents.

        Args:
            local: The local logits.
            overall: The global logits.
            targets: The true labels, as 0 and 1.
            augmented: The targets of the local heads, from `HorizontalCorrelation`; by default the true labels.
            mask: 0 for the entries that count in no loss.
        """
        # The blended probability of the true outcome, which stays precise where 1 - p would round to 0.
        sign = 2 * targets - 1
        losses = (
            functional.binary_cross_entropy_with_logits(
                local.float(), targets if augmented is None else augmented.float(), reduction="none"
            )
            - (self.blend(sign * local, sign * overall) + math.exp(-80)).log()
        )
        return (losses if mask is None else losses * mask).sum() / len(targets)
