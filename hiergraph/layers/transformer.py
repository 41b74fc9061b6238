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

    @torch.jit.export
    def keys_values(self, x: Tensor) -> KeysValues:
        return self._by_head(self.key(x)), self._by_head(self.value(x))

    def forward(self, x: Tensor, source: KeysValues, mask: Tensor | None = None) -> Tensor:
        mask = None if mask is None else mask.unsqueeze(1)
        query, (keys, values) = self._by_head(self.query(x)), source
        size = query.size(3)
        if size % 8 and not query.is_cpu:  # with a mask, a GPU's fused attention takes only multiples of 8
            padding = [0, -size % 8]
            query, keys, values = [functional.pad(each, padding) for each in [query, keys, values]]
        mixed = functional.scaled_dot_product_attention(query, keys, values, mask, scale=size**-0.5)[..., :size]
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


class Block(nn.Module):
    """A Transformer block: self-attention, cross-attention if `cross`, and a feed-forward network.

    With `norm_first` each part normalizes its input. Otherwise its sum with the input is normalized, as in the
    original Transformer.
    """

    def __init__(
        self,
        channels: int,
        heads: int,
        feedforward: int,
        dropout: float,
        *,
        cross: bool = False,
        norm_first: bool = True,
    ) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attention, self.attention_norm = Attention(channels, heads), nn.LayerNorm(channels)
        self.cross = Attention(channels, heads) if cross else None
        self.cross_norm = nn.LayerNorm(channels) if cross else nn.Identity()
        self.feedforward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, feedforward),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(feedforward, channels),
        )
        self.dropout = Dropout(dropout)

    def forward(
        self, x: Tensor, mask: Tensor | None, memory: Tensor | None = None, memory_mask: Tensor | None = None
    ) -> Tensor:
        x, _ = self._attend(x, mask, None)
        if self.cross is not None and memory is not None:
            x = self._add_read(x, self.cross(self._queries(x), self.cross.keys_values(memory), memory_mask))
        return self._feed_forward(x)

    def step(
        self, x: Tensor, read_memory: Callable[[Tensor], Tensor], past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        """Decode one more token. Return the output, and the keys and values of `past` followed by those of `x`."""
        x, source = self._attend(x, None, past)
        return self._feed_forward(self._add_read(x, read_memory(self._queries(x)))), source

    def _attend(self, x: Tensor, mask: Tensor | None, past: KeysValues | None) -> tuple[Tensor, KeysValues]:
        normal = self.attention_norm(x) if self.norm_first else x
        source = self.attention.keys_values(normal)
        if past is not None:
            source = torch.cat([past[0], source[0]], 2), torch.cat([past[1], source[1]], 2)
        x = x + self.dropout(self.attention(normal, source, mask))
        return x if self.norm_first else self.attention_norm(x), source

    def _queries(self, x: Tensor) -> Tensor:
        return self.cross_norm(x) if self.norm_first else x

    def _add_read(self, x: Tensor, read: Tensor) -> Tensor:
        x = x + self.dropout(read)
        return x if self.norm_first else self.cross_norm(x)

    def _feed_forward(self, x: Tensor) -> Tensor:
        if self.norm_first:
            return x + self.dropout(self.feedforward(x))
        update = x
        for number, layer in enumerate(self.feedforward):
            if number > 0:  # the first is the norm
                update = layer(update)
        return self.feedforward[0](x + self.dropout(update))
