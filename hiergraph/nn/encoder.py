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

# Text has fewer characters than this for each token, so a longer one need not be tokenized to know that it is too long.
_CHARACTERS_PER_TOKEN = 20
# The pieces that the network reads at once.
_BATCH = 32
# A step of fine-tuning draws this many pieces of a text, which bounds the memory for its gradient.
_TRAINED_PIECES = 2


class Encoder(nn.Module, ABC):
    """Embeds texts as vectors of unit length. A model carries its encoder whole, so it loads without the hub.

    A text that is longer than the network reads is split into pieces, and gets the mean of their vectors.

    Args:
        network: The pretrained network.
        dim: The size of a vector.
        max_tokens: The most tokens that the network reads at once.
        cache_key: A digest of the network, under which its vectors are kept on disk; or None.
        reads_whole: False reads only the first `max_tokens` of a text.
    """

    def __init__(self, network: nn.Module, dim: int, max_tokens: int, cache_key: str | None, reads_whole: bool) -> None:
        super().__init__()
        self.network = network.float().requires_grad_(False).eval()
        self.dim = dim
        self.max_tokens = max_tokens
        self.cache_key = cache_key
        self.reads_whole = reads_whole
        self.trainable = False

    @abstractmethod
    def to_arrays(self) -> ArrayDict:
        """The whole encoder."""

    @abstractmethod
    def pool(self, texts: list[str], are_names: bool) -> Tensor:
        """A vector for each of one batch of texts, or of labels' names."""

    @abstractmethod
    def count_tokens(self, texts: list[str]) -> list[int]:
        """How many of the network's `max_tokens` each of one batch of texts fills, with its prompt."""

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
        texts = self._readable(texts)

        def encode(some: list[str]) -> np.ndarray:
            return self._encode(some, are_names, training=False).cpu().numpy()

        if not self.cache_key:
            return encode(texts)
        return cached_vectors("w" * self.reads_whole + "n" * are_names + self.cache_key, texts, encode)

    def forward(self, texts: Sequence[str]) -> Tensor:
        return self._encode(self._readable(texts), are_names=False, training=self.training and self.trainable)

    def pieces(self, texts: list[str]) -> list[list[str]]:
        """Each text's pieces, in no set order. A piece is halved until the network reads it to its end."""
        found: list[list[str]] = [[] for _ in texts]
        waiting = list(enumerate(texts))
        while waiting:
            batch = waiting[-_BATCH:]
            del waiting[-_BATCH:]
            for (row, piece), fits in zip(batch, self._fit([piece for _, piece in batch]), strict=True):
                if fits:
                    found[row].append(piece)
                else:
                    waiting.extend((row, half) for half in _halves(piece) if half.strip())
        return [own or [""] for own in found]

    def _fit(self, texts: list[str]) -> list[bool]:
        """Whether each of one batch of texts is short enough to be a piece. One character always is."""
        unsure = [text for text in texts if 1 < len(text) <= _CHARACTERS_PER_TOKEN * self.max_tokens]
        counts = dict(zip(unsure, self.count_tokens(unsure), strict=True)) if unsure else {}
        return [len(text) <= 1 or (text in counts and counts[text] < self.max_tokens) for text in texts]

    def _readable(self, texts: Sequence[str]) -> list[str]:
        """What is read of some texts, without lone surrogates, which would stop the tokenizer."""
        end = None if self.reads_whole else _CHARACTERS_PER_TOKEN * self.max_tokens
        return [text[:end].encode(errors="replace").decode() for text in texts]

    def _encode(self, texts: list[str], are_names: bool, training: bool) -> Tensor:
        """For each text, the mean of its pieces' vectors, in which a piece counts by its length."""
        self.network.train(training)
        pieces = self.pieces(texts) if self.reads_whole and not are_names else [[text] for text in texts]
        if training:
            pieces = [_drawn(own, _TRAINED_PIECES) for own in pieces]
        vectors = self._encode_pieces([piece or "." for own in pieces for piece in own], are_names)
        if len(vectors) == len(texts):
            return vectors
        lengths = vectors.new_tensor([len(piece) or 1 for own in pieces for piece in own])
        by_text = (vectors * lengths.unsqueeze(1)).split([len(own) for own in pieces])
        return functional.normalize(torch.stack([own.sum(0) for own in by_text]))

    def _encode_pieces(self, pieces: list[str], are_names: bool) -> Tensor:
        """A vector of unit length for each piece."""
        order = torch.tensor([len(piece) for piece in pieces]).argsort(stable=True)  # like lengths need little padding
        parts = [self.pool([pieces[row] for row in rows.tolist()], are_names) for rows in order.split(_BATCH)]
        return functional.normalize(torch.cat(parts).float()).index_select(0, order.argsort().to(self.device))


def _halves(text: str) -> tuple[str, str]:
    """A text in two parts, which meet at the last space in its second quarter, or else in its middle."""
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2 + 1, middle + 1)
    end = middle if space < 0 else space
    return text[:end], text[end:]


def _drawn(pieces: list[str], most: int) -> list[str]:
    """At most so many of some pieces, at random."""
    if len(pieces) <= most:
        return pieces
    return [pieces[at] for at in torch.randperm(len(pieces))[:most].tolist()]


def import_extra(module: str) -> Any:
    """A module of the extra `encoders`."""
    try:
        return import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise InputError(f"an encoder needs the package {package}: install hiergraph's extra `encoders`") from None
