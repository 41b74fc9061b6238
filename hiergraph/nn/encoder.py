"""Pretrained text encoders. A model carries its encoder whole, so it loads without the hub."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.arrays import ArrayDict, CheckedArrays, prefixed
from hiergraph.devices import choose_device, limit_threads_after_fork, own_random_state
from hiergraph.errors import InputError
from hiergraph.nn.weights import load_weights, weight_arrays
from hiergraph.text.vector_cache import cached_vectors

_MOST_TOKENS, _CHARACTERS_PER_TOKEN, _BATCH = 256, 20, 32


class Encoder(nn.Module):
    """Embeds a text as the mean of its token vectors, at unit length, less the `centre` of the corpus.

    Args:
        description: The network's config, its tokenizer and a digest of its weights.
        cached: Keep the texts' vectors on disk.
    """

    centre: Tensor

    def __init__(self, description: dict[str, Any], cached: bool) -> None:
        super().__init__()
        transformers = _transformers()
        from tokenizers import Tokenizer

        self.description, self.max_tokens = description, description["max_tokens"]
        self.tokenizer = Tokenizer.from_str(description["tokenizer"])
        self.tokenizer.enable_truncation(self.max_tokens)
        self.tokenizer.enable_padding(pad_id=description["padding"])
        config = transformers.AutoConfig.for_model(**description["config"])
        self.network = transformers.AutoModel.from_config(config, trust_remote_code=False).float()
        self.network.requires_grad_(False).eval()
        self.dim, self.trainable = config.hidden_size, False
        self.cache_key = description["digest"] if cached else None
        self.register_buffer("centre", torch.zeros(self.dim))

    @classmethod
    def fetch(cls, name: str | Path, cached: bool) -> Encoder:
        """Load a pretrained encoder from Hugging Face or from a folder."""
        transformers = _transformers()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            network = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
            if network.config.is_encoder_decoder:
                raise ValueError("it is an encoder-decoder model")
            description = {
                "config": {key: value for key, value in network.config.to_dict().items() if key != "_name_or_path"},
                "tokenizer": tokenizer.backend_tokenizer.to_str(),
                "padding": tokenizer.pad_token_id or 0,
                "max_tokens": min(_MOST_TOKENS, tokenizer.model_max_length),
            }
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"cannot load the encoder {str(name)!r}: {str(error).splitlines()[0]}") from None
        weights, digest = network.float().state_dict(), hashlib.sha256(json.dumps(description).encode())
        for weight in weights.values():
            digest.update(weight.contiguous().numpy().data)
        # Through JSON, so that it is built just as a stored one will be.
        encoder = cls(json.loads(json.dumps(description | {"digest": digest.hexdigest()})), cached)
        encoder.network.load_state_dict(weights)
        return encoder

    @classmethod
    def from_arrays(cls, arrays: CheckedArrays, cached: bool, device: str) -> Encoder:
        target = choose_device(device)
        with own_random_state():
            encoder = cls(json.loads(arrays.take("description", np.uint8, None).tobytes()), cached)
        load_weights(encoder, arrays.group("weights"))
        return encoder.to(target).eval()

    def to_arrays(self) -> ArrayDict:
        description = np.frombuffer(json.dumps(self.description).encode(), np.uint8)
        return {"description": description} | prefixed("weights", weight_arrays(self))

    def unfreeze(self, learning_rate: float) -> None:
        """Let training change the network, at a rate of its own."""
        self.trainable = True
        for weight in self.network.requires_grad_().parameters():
            weight.own_rate = learning_rate

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The texts' vectors on the host, for tagging."""
        limit_threads_after_fork()
        return self(texts).cpu().numpy()

    def forward(self, texts: Sequence[str]) -> Tensor:
        # A lone surrogate would stop the tokenizer.
        texts = [text[: _CHARACTERS_PER_TOKEN * self.max_tokens].encode(errors="replace").decode() for text in texts]
        if self.cache_key is None:
            return self._encode(texts) - self.centre
        vectors = cached_vectors(self.cache_key, texts, lambda missing: self._encode(missing).cpu().numpy())
        return torch.from_numpy(vectors).to(self.centre.device) - self.centre

    def _encode(self, texts: Sequence[str]) -> Tensor:
        self.network.train(self.training and self.trainable)
        order, device, parts = torch.tensor([len(text) for text in texts]).argsort(stable=True), self.centre.device, []
        for rows in order.split(_BATCH):  # texts of a like length need little padding
            batch = self.tokenizer.encode_batch([texts[row] or "." for row in rows.tolist()])
            ids, mask = (
                torch.tensor([getattr(each, part) for each in batch]).to(device) for part in ("ids", "attention_mask")
            )
            tokens = self.network(input_ids=ids, attention_mask=mask).last_hidden_state
            parts.append(functional.normalize((tokens * mask.unsqueeze(2)).sum(1).float()))
        return torch.cat(parts).index_select(0, order.argsort().to(device))


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise InputError("an encoder needs the package transformers: install hiergraph's extra `encoders`") from None
    return transformers
