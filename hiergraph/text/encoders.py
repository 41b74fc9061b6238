"""Pretrained text encoders. A model carries its encoder whole, so it loads without the hub."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.errors import InputError
from hiergraph.text.vector_cache import cached_vectors

_MOST_TOKENS, _CHARACTERS_PER_TOKEN, _BATCH = 256, 20, 32


def fetch_encoder(name: str | Path) -> tuple[np.ndarray, dict[str, Tensor]]:
    """An encoder's description, as the bytes of JSON, and its weights."""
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
    return np.frombuffer(json.dumps(description | {"digest": digest.hexdigest()}).encode(), np.uint8).copy(), weights


class Encoder(nn.Module):
    """The mean of a text's token vectors, at unit length, less the `centre` of the corpus."""

    centre: Tensor

    def __init__(self, description: np.ndarray, trainable: bool, cache: bool) -> None:
        super().__init__()
        transformers, facts = _transformers(), json.loads(description.tobytes())
        from tokenizers import Tokenizer

        self.tokenizer, self.max_tokens = Tokenizer.from_str(facts["tokenizer"]), facts["max_tokens"]
        self.tokenizer.enable_truncation(self.max_tokens)
        self.tokenizer.enable_padding(pad_id=facts["padding"])
        config = transformers.AutoConfig.for_model(**facts["config"])
        self.network = transformers.AutoModel.from_config(config, trust_remote_code=False).float()
        self.network.requires_grad_(trainable).eval()
        self.dim, self.trainable = config.hidden_size, trainable
        self.cache_key = facts["digest"] if cache and not trainable else None
        self.register_buffer("centre", torch.zeros(self.dim))

    def adopt(self, weights: dict[str, Tensor], learning_rate: float) -> None:
        self.network.load_state_dict(weights)
        for weight in self.network.parameters():
            weight.own_rate = learning_rate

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
