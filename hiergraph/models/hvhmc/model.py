"""HVHMC as it tags."""

import numpy as np
import torch
from torch import Tensor, nn

from hiergraph.layers import LocalGlobalHeads, VerticalCorrelation
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hvhmc.config import HvhmcConfig
from hiergraph.nn.torch_scorer import TorchScorer
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.dense import MASKED_FEATURES, candidates_from_probabilities
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Tokens, Vocabulary


class Hvhmc(TorchScorer):
    """Scores all labels level by level (Eq. 6-11), from word and label embeddings that training has fixed."""

    config: HvhmcConfig
    feature_names = MASKED_FEATURES
    words: Tensor
    labels: Tensor

    def __init__(self, taxonomy: Taxonomy, config: HvhmcConfig, vocabulary: Vocabulary, tfidf: Tfidf) -> None:
        super().__init__(taxonomy, config, vocabulary, tfidf)
        self.level_sizes = np.bincount(taxonomy.levels)[1:].tolist()
        self.register_buffer("words", torch.zeros(len(self.tfidf.idf), config.dim))
        self.register_buffer("labels", torch.zeros(len(taxonomy), config.dim))
        self.norm, self.dropout = nn.LayerNorm(config.dim), Dropout(config.dropout)
        self.vertical = nn.ModuleList(
            VerticalCorrelation(config.dim, config.dropout, skip=config.skip) for _ in self.level_sizes
        )
        self.heads = LocalGlobalHeads(config.dim, self.level_sizes, config.aggregator, config.beta)

    def forward(self, documents: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The local logits, the global logits, and each level's document embeddings."""
        documents = self.norm(documents)
        levels, local, above = [], [], (None, None)
        for vertical, head, embeddings in zip(
            self.vertical, self.heads.local, labels.split(self.level_sizes), strict=True
        ):
            levels.append(vertical(documents, *above))
            local.append(head(self._for_heads(levels[-1])))
            if self.config.vertical:
                above = (local[-1], embeddings * self.config.dim**0.5)
        by_level, overall = self.heads([self._for_heads(level) for level in levels], local)
        return by_level, overall, levels

    def embed(self, tokens: Tokens) -> Tensor:
        """Each text as the TF-IDF-weighted sum of its words' embeddings (Eq. 3)."""
        return SparseRows.from_scipy(self.tfidf.transform(tokens), self.device) @ self.words

    def score_tokens(self, tokens: Tokens, query: Query) -> Candidates:
        local, overall, _ = self(self.embed(tokens), self.labels)
        probabilities = self.heads.blend(local, overall).cpu().numpy()
        return candidates_from_probabilities(probabilities, self.hierarchy, query, self.floor)

    def _for_heads(self, documents: Tensor) -> Tensor:
        # Under the triplet loss the heads only turn the embeddings into probabilities.
        return self.dropout(documents.detach() if self.config.loss == "triplet" else documents)
