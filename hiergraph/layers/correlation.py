"""HVHMC's layers for label correlations, within a level (horizontal) and between levels (vertical)."""

import torch
from torch import Tensor, nn

from hiergraph.layers.dropout import Dropout


class HorizontalCorrelation(nn.Module):
    """Turn the true labels of one level into soft targets, in which similar labels get a share.

    Eq. 4-5 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/).
    With label embeddings `E` and targets `Y` of 0 and 1:

    ```text
    S[i, j] = softmax over j of sharpness * cosine(E[i], E[j])
    spread  = min(Y S, 1)
    output  = max(Y, mass * spread)
    ```

    Args:
        sharpness: The paper's λs, which multiplies the cosines before the softmax.
        mass: The share of the spread that false labels get, while true labels stay at 1.
            None is the literal Eq. 5, in which the output is the spread itself.

    Shapes:
        - `labels`: `[labels, channels]`, the embeddings of one level.
        - `targets` and the output: `[documents, labels]`.

    Examples:
        Label 0 is true. Label 1 has the same embedding, so it gets more than label 2.

        >>> import torch
        >>> from hiergraph.layers import HorizontalCorrelation
        >>> labels = torch.tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
        >>> HorizontalCorrelation()(labels, targets=torch.tensor([[1.0, 0.0, 0.0]]))
        tensor([[1.0000, 0.0384, 0.0233]])
    """

    def __init__(self, sharpness: float = 0.5, mass: float | None = 0.1) -> None:
        super().__init__()
        self.sharpness, self.mass = sharpness, mass

    def matrix(self, labels: Tensor, rows: Tensor | None = None) -> Tensor:
        """Compute the label correlation matrix `S` (Eq. 4).

        Args:
            labels: The label embeddings of one level.
            rows: The indices of the rows to compute; by default all.

        Returns:
            `[rows, labels]`, in which each row sums to 1.
        """
        unit = nn.functional.normalize(labels, dim=1)
        return (self.sharpness * (unit if rows is None else unit[rows]) @ unit.T).softmax(1)

    def forward(self, labels: Tensor, targets: Tensor, rows: Tensor | None = None) -> Tensor:
        """Compute the soft targets (Eq. 5).

        Args:
            labels: The label embeddings of one level.
            targets: The true labels, as floats of 0 and 1.
            rows: The indices of the labels that occur in `targets`. Passing them avoids a GPU synchronization.

        Returns:
            `[documents, labels]`, the soft targets, between 0 and 1.
        """
        # Only their rows of S, so that a large level never needs its whole square.
        rows = targets.any(0).nonzero().flatten() if rows is None else rows
        spread = (targets[:, rows] @ self.matrix(labels, rows)).clamp(max=1)
        return spread if self.mass is None else torch.maximum(targets, self.mass * spread)


class VerticalCorrelation(nn.Module):
    """Update document embeddings with the prediction for the level above.

    Eq. 6-7 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/):

    ```text
    above  = softmax(logits) labels        (zeros at the top level)
    output = documents + MLP(concat(documents, above))
    ```

    Args:
        channels: The size of every embedding.
        dropout: The dropout inside the MLP.
        skip: Add the incoming document embedding to the MLP's output. False is the literal Eq. 7.

    Shapes:
        - `documents` and the output: `[documents, channels]`.
        - `logits`: `[documents, labels]`, the prediction of the level above; None at the top.
        - `labels`: `[labels, channels]`, the embeddings of the level above; None at the top.

    Examples:
        >>> import torch
        >>> from hiergraph.layers import VerticalCorrelation
        >>> layer = VerticalCorrelation(channels=8)
        >>> top = layer(torch.randn(2, 8))
        >>> layer(top, logits=torch.randn(2, 3), labels=torch.randn(3, 8)).shape
        torch.Size([2, 8])
    """

    def __init__(self, channels: int, dropout: float = 0.0, *, skip: bool = True) -> None:
        super().__init__()
        self.skip = skip
        self.mlp = nn.Sequential(
            nn.Linear(2 * channels, channels), nn.GELU(), Dropout(dropout), nn.Linear(channels, channels)
        )

    def forward(self, documents: Tensor, logits: Tensor | None = None, labels: Tensor | None = None) -> Tensor:
        """Compute the document embeddings for one level.

        Returns:
            `[documents, channels]`, the input of that level's classifier.
        """
        above = torch.zeros_like(documents) if logits is None or labels is None else logits.softmax(1) @ labels
        update = self.mlp(torch.cat([documents, above], 1))
        return documents + update if self.skip else update
