"""The base class of the models that tag with torch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from hiergraph.arrays import ArrayDict, CheckedArrays, prefixed
from hiergraph.devices import choose_device, limit_threads_after_fork, own_random_state
from hiergraph.nn.weights import load_weights, weight_arrays
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.dense import MOST_CELLS, Hierarchy
from hiergraph.scoring.query import Query
from hiergraph.scoring.scorer import BatchLimits, Scorer, stored_tfidf
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Tokens, Vocabulary

_CHARACTERS_PER_TOKEN = 6


class TorchScorer(nn.Module, Scorer):
    """A torch module that scores every label. Its `state_dict` and its idf are all that is stored."""

    def __init__(self, taxonomy: Taxonomy, config: Any, vocabulary: Vocabulary, tfidf: Tfidf) -> None:
        super().__init__()
        self.taxonomy, self.config, self.vocabulary, self.tfidf = taxonomy, config, vocabulary, tfidf
        self.hierarchy = Hierarchy(taxonomy)

    @classmethod
    def from_arrays(
        cls, taxonomy: Taxonomy, config: Any, vocabulary: Vocabulary, arrays: CheckedArrays, device: str
    ) -> TorchScorer:
        target = choose_device(device)
        with own_random_state():
            model = cls(taxonomy, config, vocabulary, stored_tfidf(arrays, len(vocabulary)))
        load_weights(model, arrays.group("weights"))
        return model.to(target).eval()

    def to_arrays(self) -> ArrayDict:
        return {"idf": self.tfidf.idf} | prefixed("weights", weight_arrays(self))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def rows_per_document(self) -> int:
        """How many rows of scores over all labels a document needs at once."""
        return 1

    @property
    def batch_limits(self) -> BatchLimits:
        fitting = max(MOST_CELLS // (self.rows_per_document * len(self.taxonomy)), 1)
        return BatchLimits(_CHARACTERS_PER_TOKEN * self.config.batch_tokens, min(self.config.batch_size, fitting))

    def score(self, texts: Sequence[str], query: Query) -> Candidates:
        limit_threads_after_fork()
        tokens = self.vocabulary.encode(texts)
        with torch.no_grad():
            candidates = self.score_tokens(tokens, query)
        candidates.truncated = tokens.cut
        return candidates

    @abstractmethod
    def score_tokens(self, tokens: Tokens, query: Query) -> Candidates:
        """The candidates for one batch of encoded texts."""
