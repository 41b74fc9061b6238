"""Transformer blocks whose attention keys and values can be cached."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers.dropout import Dropout

KeysValues = tuple[Tensor, Tensor]


def sinusoids(positions: Tensor, channels: int) -> Tensor:
    """Return the sinusoidal encoding of each position."""
    channel = torch.arange(channels, device=positions.device)
    return (positions.unsqueeze(-1) / 10_000 ** (channel // 2 * 2 / channels) + channel % 2 * (torch.pi / 2)).sin()


class Attention(nn.Module):
    """Multi-head attention over `[batch, length, channels]`. A mask is True where attention is allowed."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        if channels % heads:
            raise ValueError(f"{channels} channels cannot be split among {heads} heads")
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(channels, channels) for _ in range(4))

    def keys_values(self, x: Tensor) -> KeysValues:
        return self._by_head(self.key(x)), self._by_head(self.value(x))

    def forward(self, x: Tensor, source: KeysValues, mask: Tensor | None = None) -> Tensor:
        mask = None if mask is None else mask.unsqueeze(1)
        mixed = functional.scaled_dot_product_attention(self._by_head(self.query(x)), *source, attn_mask=mask)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


class Block(nn.Module):
    """A pre-norm Transformer block: self-attention, cross-attention if `cross`, and a feed-forward network."""

    def __init__(self, channels: int, heads: int, feedforward: int, dropout: float, *, cross: bool = False) -> None:
        super().__init__()
        self.attention, self.attention_norm = Attention(channels, heads), nn.LayerNorm(channels)
        if cross:
            self.cross, self.cross_norm = Attention(channels, heads), nn.LayerNorm(channels)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, feedforward),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(feedforward, channels),
        )
        self.dropout = Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None,
        read_memory: Callable[[Tensor], Tensor] | None = None,
        past: KeysValues | None = None,
    ) -> tuple[Tensor, KeysValues]:
        """Apply the block. Return its output, and the keys and values of `past` followed by those of `x`."""
        normal = self.attention_norm(x)
        source = self.attention.keys_values(normal)
        if past is not None:
            source = torch.cat([past[0], source[0]], 2), torch.cat([past[1], source[1]], 2)
        x = x + self.dropout(self.attention(normal, source, mask))
        if read_memory is not None:
            x = x + self.dropout(read_memory(self.cross_norm(x)))
        return x + self.dropout(self.feedforward(x)), source
