"""HECTOR: a Transformer that reads a text and writes paths of labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.graphs import normalized_graph
from hiergraph.layers import BeamSearch, LevelSmoothingLoss, PathDecoder
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.layers.transformer import Block, sinusoids
from hiergraph.models.candidates import IMPOSSIBLE, dense, dense_batches, edges_of, hierarchy_of, masks, select
from hiergraph.models.features import Words, embedding_table, sample_terms
from hiergraph.models.graph_embedding import GraphConfig, GraphEmbedding
from hiergraph.models.paths import PathBatch, PathSampler
from hiergraph.models.protocol import Course, Evidence, Examples, Model, Query
from hiergraph.models.settings import STRICT, Rate
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Tokens, Vocabulary
from hiergraph.text.vectors import starting_vectors

_PAPER = {
    **{"word_dim": 300, "label_dim": 600, "encoder_layers": 6, "decoder_layers": 6, "heads": 12, "feedforward": 2048},
    **{"window": 500, "max_tokens": 500, "pooled": False, "word_dropout": 0.0, "dropout": 0.1, "smoothing": 0.2},
    **{"learning_rate": 1e-4, "embedding_rate": None, "weight_decay": 0.01, "schedule": "constant"},
    **{"paths": 1, "epochs": 150, "patience": 10, "batch_size": 64},
}


@dataclass(frozen=True, config=STRICT)
class HectorConfig(GraphConfig):
    """The settings of `hector`. The defaults are the small preset.

    Attributes:
        preset: `paper` stands for the paper's sizes and training recipe.
        variant: One of the paper's ablations, or `one_path`. Each stands for one of the settings below.
        word_dim: The size of a word vector and of the encoder.
        label_dim: The size of a label embedding and of the decoder.
        adapter: False leaves out the layer between the two, and gives labels the size `word_dim`.
        encoder_layers: The encoder's blocks.
        decoder_layers: The decoder's blocks.
        heads: The attention heads of both.
        feedforward: The width of their feed-forward networks.
        window: The encoder reads this many tokens of a text.
        pooled: Give the decoder the TF-IDF-pooled embedding of the text up to `max_tokens`.
        smoothing: The share of a target that false tokens get.
        smooth_by_level: False smooths over all labels.
        paths: The most paths of a document in one training step. None takes all.
        beam: The width of the beam search.
        label_graph: Pass messages between label embeddings over the taxonomy.
        word_dropout: The share of a document's words that a training step leaves out.
        dropout: The dropout on hidden vectors.
    """

    preset: Literal["small", "paper"] = "small"
    variant: Literal["full", "300_300", "unismooth", "one_path"] = "full"
    word_dim: PositiveInt = 96
    label_dim: PositiveInt = 256
    adapter: bool = True
    encoder_layers: PositiveInt = 1
    decoder_layers: PositiveInt = 1
    heads: PositiveInt = 4
    feedforward: PositiveInt = 256
    window: PositiveInt = 64
    pooled: bool = True
    smoothing: Rate = 0.1
    smooth_by_level: bool = True
    paths: PositiveInt | None = 8
    beam: PositiveInt = 10
    label_graph: bool = False
    word_dropout: Rate = 0.5
    dropout: Rate = 0.2
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 2e-3

    BUNDLES: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {
        "preset": {"paper": _PAPER},
        "variant": {"300_300": {"adapter": False}, "unismooth": {"smooth_by_level": False}, "one_path": {"paths": 1}},
    }

    def __post_init__(self) -> None:
        if self.word_dim % self.heads or self.decoder_dim % self.heads:
            raise ValueError(f"word_dim and label_dim must be multiples of heads, which is {self.heads}")

    @property
    def decoder_dim(self) -> int:
        return self.label_dim if self.adapter else self.word_dim


class Hector(Model):
    """The encoder, the adapter, the decoder and the search."""

    config_type = HectorConfig
    config: HectorConfig
    # A softmax splits probability among true siblings, so a true path's product can be small.
    floor = 2e-4

    def __init__(self, taxonomy: Taxonomy, config: HectorConfig, vocabulary: Vocabulary, arrays: dict[str, np.ndarray]):
        super().__init__(taxonomy, config, vocabulary, arrays)
        self.tfidf, dim = Tfidf(arrays["idf"]), config.decoder_dim
        block = (config.heads, config.feedforward, config.dropout)
        # Row 0 opens every text, so that none is empty, and row 1 is any unknown word.
        self.words = embedding_table(torch.zeros(len(self.tfidf.idf) + 2, config.word_dim), config)
        self.encoder = nn.ModuleList(Block(config.word_dim, *block) for _ in range(config.encoder_layers))
        self.dropout, self.norm = Dropout(config.dropout), nn.LayerNorm(config.word_dim)
        self.adapter = nn.Linear(config.word_dim, dim) if config.adapter else nn.Identity()
        if config.pooled:
            self.bag, self.bag_norm = embedding_table(torch.zeros(len(self.tfidf.idf), dim), config), nn.LayerNorm(dim)
        self.decoder = PathDecoder(len(taxonomy), dim, config.decoder_layers, *block, taxonomy.depth)
        self.search = BeamSearch(edges_of(taxonomy.children), len(taxonomy), config.beam)
        self.hierarchy = hierarchy_of(taxonomy)

    @classmethod
    def prepare(cls, taxonomy: Taxonomy, config: HectorConfig, examples: Examples, device: torch.device) -> Course:
        return HectorCourse(taxonomy, config, examples, device).to(device)

    def encode(self, tokens: Tokens, rows: np.ndarray, pooled: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        """The decoder's memory, its mask and its condition."""
        dropout = self.config.word_dropout if self.training else 0
        ids, positions, mask = (each.to(self.device) for each in _padded(tokens, rows, self.config.window, dropout))
        dim = self.config.word_dim
        encodings = sinusoids(torch.arange(self.config.window + 1, device=self.device), dim)
        x = self.dropout(self.words(ids) * dim**0.5 + encodings[positions])
        for block in self.encoder:
            x, _ = block(x, mask.unsqueeze(1))
        memory = self.adapter(self.norm(x))
        if pooled is None:
            return memory, mask, None
        pooled = self.bag_norm(pooled)
        return torch.cat([pooled.unsqueeze(1), memory], 1), functional.pad(mask, (1, 0), value=True), pooled

    def weigh(self, texts: Sequence[str], query: Query) -> Evidence:
        tokens = self.vocabulary.encode(texts)
        features, parts = self.tfidf.transform(tokens), []
        for rows in dense_batches(self, tokens.lengths.clip(max=self.config.window), self.config.beam // 4 + 1):
            pooled = (
                SparseRows.from_scipy(features[rows], self.device) @ self.bag.weight if self.config.pooled else None
            )
            scorer = self.decoder.scorer(*self.encode(tokens, np.arange(rows.start, rows.stop), pooled))
            asked = query.subset(rows)
            known, blocked = masks(asked, self.taxonomy, self.hierarchy, self.device)
            paths = self.search(scorer, known.size(1), known.T, blocked.T, dense(asked.probed, self.device))
            paths = paths.clamp(min=IMPOSSIBLE).T.contiguous()
            # In a DAG a label needs all its parents, even those that its best path does not pass.
            scores = self.hierarchy.lift(paths)
            steps = (scores - self.hierarchy.lowest_parent(scores)).masked_fill(scores == IMPOSSIBLE, IMPOSSIBLE)
            parts.append(select([scores, paths, steps], [], known | blocked, self.floor, asked))
        return Evidence.join(parts, tokens.cut)


class HectorCourse(Course):
    """Teacher forcing over a document's paths."""

    model: Hector

    def __init__(self, taxonomy: Taxonomy, config: HectorConfig, examples: Examples, device: torch.device) -> None:
        super().__init__()
        self.config, self.limits, self.words = config, examples.limits, Words.fit(examples.texts, config, min_count=3)
        self.lengths, self.cut = self.words.tokens.lengths.clip(max=config.window), self.words.tokens.cut
        self.model = Hector(taxonomy, config, self.words.vocabulary, {"idf": self.words.tfidf.idf})
        source = (self.words.features, self.words.vocabulary.words)
        self.model.words.weight.data[:2] = torch.randn(2, config.word_dim) / config.word_dim**0.5
        self.model.words.weight.data[2:] = starting_vectors(*source, config.word_dim, config.vectors)
        if config.pooled:
            self.model.bag.weight.data.copy_(starting_vectors(*source, config.decoder_dim, config.vectors))
        self.paths = PathSampler(taxonomy, examples, config.paths)
        self.loss = LevelSmoothingLoss(torch.tensor(taxonomy.levels), config.smoothing, by_level=config.smooth_by_level)
        self.labels = None
        if config.label_graph:
            start = self.model.decoder.embedding.requires_grad_(False).weight / config.decoder_dim**0.5
            self.labels = GraphEmbedding(start, normalized_graph(taxonomy.to_heterodata()).to(device), config)

    def forward(self, rows: np.ndarray) -> Tensor:
        model, device, pooled = self.model, self.model.device, None
        if self.config.pooled:
            terms, documents = sample_terms(self.words.features, rows, self.config.word_dropout, device)
            pooled = documents @ model.bag(terms)
        memory, mask, condition = model.encode(self.words.tokens, rows, pooled)
        drawn = self.paths.draw(rows)
        batch = PathBatch(*(part.to(device) for part in drawn))
        labels = batch.labels
        if self.labels is not None and labels.numel():
            distinct, places = (each.to(device) for each in drawn.labels.unique(return_inverse=True))
            labels = functional.embedding(places, self.labels(distinct) * self.config.decoder_dim**0.5)
        hidden = model.decoder(labels, memory, mask, batch.previous, condition)
        logits = model.decoder.predict(hidden.flatten(0, 1).index_select(0, batch.steps))
        if self.limits[rows].min() < model.taxonomy.depth:  # labels below a document's limit get no push down
            limits = torch.from_numpy(self.limits[rows]).to(device)[batch.steps // hidden.size(1)]
            logits = logits.where(self.loss.levels <= limits.unsqueeze(1), logits.detach())
        return self.loss(logits, batch.targets, batch.rows, batch.end_levels)

    def publish(self) -> None:
        if self.labels is not None:
            self.model.decoder.embedding.weight.copy_(self.labels.everything() * self.config.decoder_dim**0.5)


def _padded(tokens: Tokens, rows: np.ndarray, window: int, dropout: float) -> tuple[Tensor, Tensor, Tensor]:
    """The rows of `words`, the positions and the mask of the tokens that dropout leaves in each text's window."""
    lengths = torch.from_numpy(tokens.offsets[rows + 1] - tokens.offsets[rows]).clamp(max=window)
    present = torch.arange(int(lengths.max())) < lengths.unsqueeze(1)
    if dropout:  # the same share of every text, so that little padding is left
        positions = torch.rand(present.shape).masked_fill(~present, 1).argsort(1)
        lengths = (lengths * (1 - dropout)).ceil().long()
        positions = positions[:, : int(lengths.max())]
    else:
        positions = torch.arange(present.size(1)).expand_as(present)
    mask = torch.arange(positions.size(1)) < lengths.unsqueeze(1)
    ids = torch.zeros(mask.shape, dtype=torch.long)
    ids[mask] = torch.from_numpy(tokens.ids[(tokens.offsets[rows, None] + positions.numpy())[mask.numpy()]]).long() + 2
    return functional.pad(ids, (1, 0)), functional.pad(positions + 1, (1, 0)), functional.pad(mask, (1, 0), value=True)
