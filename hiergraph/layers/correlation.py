"""The correlations between labels in HVHMC."""

import torch
from torch import Tensor, nn

from hiergraph.layers.dropout import Dropout


class HorizontalCorrelation(nn.Module):
    """Eq. 4-5 of HVHMC: spreads each true label over the labels of its level that resemble it.

    Args:
        sharpness: The paper's λs, which multiplies the cosines before the softmax.
        mass: The share of the spread that false labels get, while true labels stay at 1.
            None is the literal Eq. 5, in which the spread replaces the labels.

    Shapes:
        - `labels`: `[labels, channels]`, the embeddings of one level.
        - `targets` and the output: `[documents, labels]`.
    """

    def __init__(self, sharpness: float = 0.5, mass: float | None = 0.1) -> None:
        super().__init__()
        self.sharpness, self.mass = sharpness, mass

    def matrix(self, labels: Tensor, rows: Tensor | None = None) -> Tensor:
        """Eq. 4: the correlation matrix S, or some of its rows."""
        unit = nn.functional.normalize(labels, dim=1)
        return (self.sharpness * (unit if rows is None else unit[rows]) @ unit.T).softmax(1)

    def forward(self, labels: Tensor, targets: Tensor, rows: Tensor | None = None) -> Tensor:
        """Eq. 5. `rows` are the labels that occur in `targets`; giving them spares a wait for the device."""
        # Only their rows of S, so that a large level never needs its whole square.
        rows = targets.any(0).nonzero().flatten() if rows is None else rows
        spread = (targets[:, rows] @ self.matrix(labels, rows)).clamp(max=1)
        return spread if self.mass is None else torch.maximum(targets, self.mass * spread)


class VerticalCorrelation(nn.Module):
    """Eq. 6-7 of HVHMC: hands a level's prediction down to the next level.

    Args:
        channels: The size of every embedding.
        dropout: The dropout inside the MLP.
        skip: Add the incoming document embedding to the MLP's output. False is the literal Eq. 7.

    Shapes:
        - `documents` and the output: `[documents, channels]`.
        - `logits`: `[documents, labels]`, the prediction of the level above; None at the top.
        - `labels`: `[labels, channels]`, the embeddings of the level above; None at the top.
    """

    def __init__(self, channels: int, dropout: float = 0.0, *, skip: bool = True) -> None:
        super().__init__()
        self.skip = skip
        self.mlp = nn.Sequential(
            nn.Linear(2 * channels, channels), nn.GELU(), Dropout(dropout), nn.Linear(channels, channels)
        )

    def forward(self, documents: Tensor, logits: Tensor | None = None, labels: Tensor | None = None) -> Tensor:
        above = torch.zeros_like(documents) if logits is None or labels is None else logits.softmax(1) @ labels
        update = self.mlp(torch.cat([documents, above], 1))
        return documents + update if self.skip else update
