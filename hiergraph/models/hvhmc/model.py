"""HVHMC as it tags."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from hiergraph.arrays import ArrayDict, CheckedArrays, prefixed
from hiergraph.devices import own_random_state
from hiergraph.errors import InputError, counted
from hiergraph.layers import HorizontalCorrelation, LocalGlobalHeads, VerticalCorrelation
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hvhmc.config import HvhmcConfig
from hiergraph.models.hvhmc.graph import read_graph
from hiergraph.nn.relational import RelationalNetwork
from hiergraph.nn.torch_scorer import TorchScorer
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.dense import MASKED_FEATURES, candidates_from_probabilities
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Tokens, Vocabulary

# The weight of a document's product with a label's embedding.
_LABEL_SCORE = 0.25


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
        self.norm = nn.LayerNorm(config.dim) if config.rescale else nn.Identity()
        self.dropout = Dropout(config.dropout)
        self.vertical = nn.ModuleList(
            VerticalCorrelation(config.dim, config.dropout, skip=config.skip) for _ in self.level_sizes
        )
        self.heads = LocalGlobalHeads(config.dim, self.level_sizes, config.aggregator, config.beta)
        given = config.sharpness if isinstance(config.sharpness, tuple) else (config.sharpness,) * taxonomy.depth
        if len(given) != taxonomy.depth:
            raise InputError(f"setting sharpness: {len(given)} values for {counted(taxonomy.depth, 'level')}")
        is_soft = config.horizontal == "soft"
        trainable = config.learn_sharpness and config.horizontal != "off"
        mass = config.soft_mass if is_soft else None
        self.horizontal = nn.ModuleList(
            HorizontalCorrelation(sharpness, mass, transposed=is_soft, trainable=trainable) for sharpness in given
        )
        self.graph_arrays: ArrayDict = {}

    @classmethod
    def from_arrays(
        cls, taxonomy: Taxonomy, config: HvhmcConfig, vocabulary: Vocabulary, arrays: CheckedArrays, device: str
    ) -> TorchScorer:
        model = cast(Hvhmc, super().from_arrays(taxonomy, config, vocabulary, arrays, device))
        if config.keep_graph:
            model.graph_arrays = arrays.group("graph").unchecked()
            model.kept_graph()  # checks them
        return model

    def to_arrays(self) -> ArrayDict:
        return super().to_arrays() | prefixed("graph", self.graph_arrays)

    def kept_graph(self) -> tuple[RelationalNetwork, HeteroData]:
        """The graph network that made the embeddings, and its graph, where `keep_graph` is set."""
        with own_random_state():
            sizes = {"word": len(self.words), "label": len(self.labels)}
            return read_graph(CheckedArrays(self.graph_arrays), self.config, sizes)

    def forward(self, documents: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The local logits, the global logits, and each level's document embeddings."""
        config = self.config
        documents = self.norm(documents)
        levels = []
        local = []
        logits_above = None
        labels_above = None
        labels_by_level = labels.split(self.level_sizes)
        for vertical, head, embeddings in zip(self.vertical, self.heads.local, labels_by_level, strict=True):
            level = vertical(documents, logits_above, labels_above)
            head_input = self._for_heads(level)
            logits = head(head_input)
            if config.label_scores:
                logits = logits + head_input @ embeddings.T * _LABEL_SCORE
            levels.append(level)
            local.append(logits)
            if config.chain:
                documents = level
            if config.vertical:
                logits_above = logits
                labels_above = embeddings * config.dim**0.5 if config.rescale else embeddings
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
        """Document embeddings as the heads get them, after dropout."""
        # Where triplets alone shape the embeddings, the heads only turn them into probabilities.
        detached = self.config.loss == "triplet" and self.config.triplet_only
        return self.dropout(documents.detach() if detached else documents)
