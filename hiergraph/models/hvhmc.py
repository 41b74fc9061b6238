"""HVHMC: a loosely coupled graph network with horizontal and vertical label correlations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.graphs import core_graph, document_graph, normalized_graph
from hiergraph.layers import HorizontalCorrelation, LocalGlobalHeads, VerticalCorrelation
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.candidates import IMPOSSIBLE, dense, dense_batches, hierarchy_of, masks, select
from hiergraph.models.features import Words, sample_terms
from hiergraph.models.graph_embedding import GraphConfig, GraphEmbedding, core_start
from hiergraph.models.protocol import Course, Evidence, Examples, Model, Query
from hiergraph.models.settings import STRICT, Rate, Share
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Vocabulary
from hiergraph.text.vectors import starting_vectors


@dataclass(frozen=True, config=STRICT)
class HvhmcConfig(GraphConfig):
    """The settings of `hvhmc`.

    Attributes:
        variant: One of the paper's variants, or `no_graph`. Each stands for some of the settings below.
        dim: The size of every embedding.
        graph: `loose` is the paper's core graph, `tight` also has the training documents as nodes,
            and `off` learns free embeddings.
        horizontal: `soft` keeps true labels at 1, `literal` is Eq. 5 as printed, and `off` uses the true labels.
        sharpness: λs of Eq. 4.
        soft_mass: The share of the spread that false labels get under `soft`.
        vertical: Whether a level sees the prediction of the level above.
        aggregator: Eq. 9.
        beta: The local heads' share in Eq. 11.
        loss: `triplet` is HVHMC-NEG.
        margin: The margin of the triplet loss.
        skip: Skip connections in Eq. 2 and 7. False is the literal form.
        word_dropout: The share of a document's words that a training step leaves out.
        dropout: The dropout on hidden vectors.
    """

    variant: Literal["full", "neg", "no_horizontal", "no_vertical", "pur", "tight", "no_graph"] = "full"
    dim: PositiveInt = 256
    graph: Literal["loose", "tight", "off"] = "loose"
    horizontal: Literal["soft", "literal", "off"] = "soft"
    sharpness: PositiveFloat = 0.5
    soft_mass: Share = 0.1
    vertical: bool = True
    aggregator: Literal["average", "max", "lstm"] = "average"
    beta: Share = 0.5
    loss: Literal["cross_entropy", "triplet"] = "cross_entropy"
    margin: NonNegativeFloat = 0.5
    skip: bool = True
    word_dropout: Rate = 0.5
    dropout: Rate = 0.3
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 3e-3

    BUNDLES: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {
        "variant": {
            "neg": {"loss": "triplet"},
            "no_horizontal": {"horizontal": "off"},
            "no_vertical": {"vertical": False},
            "pur": {"horizontal": "off", "vertical": False},
            "tight": {"graph": "tight"},
            "no_graph": {"graph": "off"},
        }
    }


class Hvhmc(Model):
    """Eq. 3 and 6-11, over word and label embeddings that training has fixed."""

    config_type = HvhmcConfig
    config: HvhmcConfig
    words: Tensor
    labels: Tensor

    def __init__(self, taxonomy: Taxonomy, config: HvhmcConfig, vocabulary: Vocabulary, arrays: dict[str, np.ndarray]):
        super().__init__(taxonomy, config, vocabulary, arrays)
        self.tfidf = Tfidf(arrays["idf"])
        self.level_sizes = np.bincount(taxonomy.levels)[1:].tolist()
        self.register_buffer("words", torch.zeros(len(self.tfidf.idf), config.dim))
        self.register_buffer("labels", torch.zeros(len(taxonomy), config.dim))
        self.norm, self.dropout = nn.LayerNorm(config.dim), Dropout(config.dropout)
        self.vertical = nn.ModuleList(
            VerticalCorrelation(config.dim, config.dropout, skip=config.skip) for _ in self.level_sizes
        )
        self.heads = LocalGlobalHeads(config.dim, self.level_sizes, config.aggregator, config.beta)
        self.hierarchy = hierarchy_of(taxonomy)

    @classmethod
    def prepare(cls, taxonomy: Taxonomy, config: HvhmcConfig, examples: Examples, device: torch.device) -> Course:
        return HvhmcCourse(taxonomy, config, examples, device).to(device)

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

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Eq. 3."""
        return SparseRows.from_scipy(self.tfidf.transform(self.vocabulary.encode(texts)), self.device) @ self.words

    def weigh(self, texts: Sequence[str], query: Query) -> Evidence:
        tokens = self.vocabulary.encode(texts)
        features, parts = self.tfidf.transform(tokens), []
        for rows in dense_batches(self, tokens.lengths):
            local, overall, _ = self(SparseRows.from_scipy(features[rows], self.device) @ self.words, self.labels)
            own = self.heads.blend(local, overall).clamp(min=1e-12).log().T.contiguous()
            asked = query.subset(rows)
            known, blocked = masks(asked, self.taxonomy, self.hierarchy, self.device)
            # As steps from the parents, so that a known parent raises its children.
            capped = self.hierarchy.cap(own)
            steps = (
                (capped - self.hierarchy.lowest_parent(capped)).masked_fill(known, 0).masked_fill(blocked, IMPOSSIBLE)
            )
            parts.append(select([self.hierarchy.walk(steps), own, steps], [], known | blocked, self.floor, asked))
        return Evidence.join(parts, tokens.cut)

    def _for_heads(self, documents: Tensor) -> Tensor:
        # Under the triplet loss the heads only turn the embeddings into probabilities.
        return self.dropout(documents.detach() if self.config.loss == "triplet" else documents)


class HvhmcCourse(Course):
    """Eq. 1-2, 4-5 and 12."""

    model: Hvhmc

    def __init__(self, taxonomy: Taxonomy, config: HvhmcConfig, examples: Examples, device: torch.device) -> None:
        super().__init__()
        words = Words.fit(examples.texts, config, min_count=3)
        self.config, self.examples, self.features = config, examples, words.features
        self.lengths, self.cut = words.tokens.lengths, words.tokens.cut
        self.model = Hvhmc(taxonomy, config, words.vocabulary, {"idf": words.tfidf.idf})
        vectors = starting_vectors(words.features, words.vocabulary.words, config.dim, config.vectors)
        start, graph = core_start(vectors, words.features, examples.labels), None
        if config.graph != "off":
            data = core_graph(words.tokens, examples.labels, len(vectors), max_edges=config.max_edges)
            if config.graph == "tight":
                data.update(document_graph(words.features))
                start = torch.cat([start, functional.normalize(SparseRows.from_scipy(words.features) @ vectors)])
            graph = normalized_graph(data).to(device)
        self.embedding = GraphEmbedding(start, graph, config, skip=config.skip)
        self.horizontal = HorizontalCorrelation(
            config.sharpness, config.soft_mass if config.horizontal == "soft" else None
        )
        self.label_nodes = torch.arange(len(taxonomy), device=device) + len(vectors)
        self.levels = torch.tensor(taxonomy.levels, device=device)
        prior = torch.from_numpy((examples.labels.getnnz(0) + 0.5) / (len(examples) + 1)).float().logit()
        heads = self.model.heads
        for head, bias in zip(
            [*heads.local, heads.overall], [*prior.split(self.model.level_sizes), prior], strict=True
        ):
            head.get_parameter("bias").data.copy_(bias)

    def forward(self, rows: np.ndarray) -> Tensor:
        device, sizes = self.levels.device, self.model.level_sizes
        terms, documents = sample_terms(self.features, rows, self.config.word_dropout, device)
        words, labels = self.embedding(torch.cat([terms, self.label_nodes])).split([len(terms), len(self.levels)])
        local, overall, levels = self.model(documents @ words, labels)
        targets = dense(self.examples.labels[rows], device).float()
        counted = (self.levels <= torch.from_numpy(self.examples.limits[rows, None]).to(device)) | (targets > 0)
        augmented = None
        if self.config.horizontal != "off":
            occurring = np.split(self.examples.labels[rows].getnnz(0), np.cumsum(sizes)[:-1])
            present = [torch.from_numpy(np.flatnonzero(counts)).to(device) for counts in occurring]
            by_level = zip(labels.detach().split(sizes), targets.split(sizes, 1), present, strict=True)
            augmented = torch.cat([self.horizontal(*level) for level in by_level], 1)
        loss = self.model.heads.loss(local, overall, targets, augmented, counted)
        if self.config.loss == "triplet":
            loss = loss + triplet_loss(levels, targets, counted.float(), self.config.margin)
        return loss

    def publish(self) -> None:
        nodes, words = self.embedding.everything(), len(self.model.words)
        self.model.words.copy_(nodes[:words])
        self.model.labels.copy_(nodes[words : words + len(self.levels)])


def triplet_loss(levels: Sequence[Tensor], targets: Tensor, counted: Tensor, margin: float) -> Tensor:
    """HVHMC-NEG: each document nears its closest batch mate in the label tree and leaves its farthest.

    Two documents are as far apart as the labels that only one of them has, which for two paths is
    the number of edges between their ends.
    """
    only_mine = targets @ (counted - targets).T
    distance = (only_mine + only_mine.T).float() + 0.5 * torch.rand(len(targets), len(targets), device=targets.device)
    itself = torch.eye(len(targets), dtype=torch.bool, device=targets.device)
    near, far = distance.masked_fill(itself, torch.inf).argmin(1), distance.argmax(1)
    unit = functional.normalize(torch.stack(list(levels)).float(), dim=2)
    gap = (unit * (unit.index_select(1, far) - unit.index_select(1, near))).sum(2)
    return (gap + margin).relu().sum(0).mean()
