"""HVHMC's layers for label correlations, within a level (horizontal) and between levels (vertical)."""

import torch
from torch import Tensor, nn

from hiergraph.layers.dropout import Dropout
from hiergraph.layers.reset import reset_children


class HorizontalCorrelation(nn.Module):
    """Turn the true labels of one level into soft targets, in which similar labels get a share.

    Eq. 4-5 of [HVHMC (Xu et al., 2021)](https://aclanthology.org/2021.emnlp-main.190/).
    With label embeddings `E` and targets `Y` of 0 and 1:

    ```text
    S[i, j] = softmax over j of sharpness * cosine(E[i], E[j])
    spread  = min(Y S, 1)        (or Y S^T, which is Eq. 5's S Y, without `transposed`)
    output  = max(Y, mass * spread)
    ```

    Args:
        sharpness: The paper's λs, which multiplies the cosines before the softmax.
        mass: The share of the spread that false labels get, while true labels stay at 1.
            None makes the output the spread itself, as in Eq. 5.
        transposed: Each true label shares out a mass of 1. False is the literal Eq. 5, in which each label takes
            the mean of the targets, weighted by its own row of `S`.
        trainable: Learn λs, starting from `sharpness`.

    Attributes:
        log_gain: The log of λs over `sharpness`, if it is learned.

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

    def __init__(
        self, sharpness: float = 0.5, mass: float | None = 0.1, *, transposed: bool = True, trainable: bool = False
    ) -> None:
        super().__init__()
        self.sharpness, self.mass, self.transposed = sharpness, mass, transposed
        self.log_gain = nn.Parameter(torch.zeros(())) if trainable else None

    def reset_parameters(self) -> None:
        """Put λs back to `sharpness`."""
        if self.log_gain is not None:
            nn.init.zeros_(self.log_gain)

    def matrix(self, labels: Tensor, rows: Tensor | None = None) -> Tensor:
        """Compute the label correlation matrix `S` (Eq. 4).

        Args:
            labels: The label embeddings of one level.
            rows: The indices of the rows to compute; by default all.

        Returns:
            `[rows, labels]`, in which each row sums to 1.
        """
        unit = nn.functional.normalize(labels, dim=1)
        scaled = self.sharpness * (unit if rows is None else unit[rows]) @ unit.T
        return (scaled if self.log_gain is None else scaled * self.log_gain.exp()).softmax(1)

    def forward(self, labels: Tensor, targets: Tensor, rows: Tensor | None = None) -> Tensor:
        """Compute the soft targets (Eq. 5).

        Args:
            labels: The label embeddings of one level.
            targets: The true labels, as floats of 0 and 1.
            rows: The indices of the labels that occur in `targets`. Passing them avoids a GPU synchronization.

        Returns:
            `[documents, labels]`, the soft targets, between 0 and 1.
        """
        if not self.transposed:
            spread = targets @ self.matrix(labels).T
        elif rows is None and labels.size(0) <= 1024:
            spread = (targets @ self.matrix(labels)).clamp(max=1)
        else:  # only their rows of S, so that a large level never needs its whole square
            present = targets.any(0).nonzero().flatten() if rows is None else rows
            spread = (targets[:, present] @ self.matrix(labels, present)).clamp(max=1)
        mass = self.mass
        return spread if mass is None else torch.maximum(targets, mass * spread)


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

    def reset_parameters(self) -> None:
        """Initialize the weights again."""
        reset_children(self)

    def forward(self, documents: Tensor, logits: Tensor | None = None, labels: Tensor | None = None) -> Tensor:
        """Compute the document embeddings for one level.

        Returns:
            `[documents, channels]`, the input of that level's classifier.
        """
        above = logits.softmax(1) @ labels if logits is not None and labels is not None else torch.zeros_like(documents)
        update = self.mlp(torch.cat([documents, above], 1))
        return documents + update if self.skip else update
