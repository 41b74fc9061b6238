"""What the experts ask of a pretrained text encoder."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.arrays import ArrayDict
from hiergraph.devices import limit_threads_after_fork
from hiergraph.errors import InputError
from hiergraph.text.vector_cache import cached_vectors

_CHARACTERS_PER_TOKEN, _BATCH = 20, 32


class Encoder(nn.Module, ABC):
    """Embeds texts as vectors of unit length. A model carries its encoder whole, so it loads without the hub.

    Args:
        network: The pretrained network.
        dim: The size of a vector.
        max_tokens: The most tokens that the network reads.
        cache_key: A digest of the network, under which its vectors are kept on disk; or None.
    """

    def __init__(self, network: nn.Module, dim: int, max_tokens: int, cache_key: str | None) -> None:
        super().__init__()
        self.network = network.float().requires_grad_(False).eval()
        self.dim, self.max_tokens, self.cache_key, self.trainable = dim, max_tokens, cache_key, False

    @abstractmethod
    def to_arrays(self) -> ArrayDict:
        """The whole encoder."""

    @abstractmethod
    def pool(self, texts: list[str], are_names: bool) -> Tensor:
        """A vector for each of one batch of texts, or of labels' names."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def unfreeze(self, learning_rate: float) -> None:
        """Let training change the network, at a rate of its own."""
        self.trainable, self.cache_key = True, None
        for weight in self.network.requires_grad_().parameters():
            weight.own_rate = learning_rate  # type: ignore[attr-defined]

    @torch.no_grad()
    def embed(self, texts: Sequence[str], are_names: bool = False) -> np.ndarray:
        """The texts' vectors on the host, without dropout."""
        limit_threads_after_fork()
        texts = self._cut(texts)

        def encode(some: list[str]) -> np.ndarray:
            return self._encode(some, are_names, False).cpu().numpy()

        return cached_vectors("n" * are_names + self.cache_key, texts, encode) if self.cache_key else encode(texts)

    def forward(self, texts: Sequence[str]) -> Tensor:
        return self._encode(self._cut(texts), False, self.training and self.trainable)

    def _cut(self, texts: Sequence[str]) -> list[str]:
        # A lone surrogate would stop the tokenizer.
        return [text[: _CHARACTERS_PER_TOKEN * self.max_tokens].encode(errors="replace").decode() for text in texts]

    def _encode(self, texts: list[str], are_names: bool, training: bool) -> Tensor:
        self.network.train(training)
        order = torch.tensor([len(text) for text in texts]).argsort(stable=True)  # like lengths need little padding
        parts = [self.pool([texts[row] or "." for row in rows.tolist()], are_names) for rows in order.split(_BATCH)]
        return functional.normalize(torch.cat(parts).float()).index_select(0, order.argsort().to(self.device))


def import_extra(module: str) -> Any:
    """A module of the extra `encoders`."""
    try:
        return import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise InputError(f"an encoder needs the package {package}: install hiergraph's extra `encoders`") from None
