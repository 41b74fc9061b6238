"""Training HVHMC."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.devices import choose_device
from hiergraph.graphs import core_graph, document_graph, normalized_graph
from hiergraph.layers import (
    HorizontalCorrelation,
)
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hvhmc.config import HvhmcConfig
from hiergraph.models.hvhmc.model import Hvhmc
from hiergraph.nn.graph_embedding import GraphEmbedding, core_start
from hiergraph.nn.inputs import dense, sample_terms
from hiergraph.nn.training_module import TrainingModule, copied_weights
from hiergraph.nn.word_vectors import starting_vectors
from hiergraph.scoring.query import Examples
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.features import CorpusWords


class HvhmcModule(TrainingModule[Scorer]):
    """The HVHMC training loss: local and global cross entropy (Eq. 12) on smoothed targets (Eq. 4-5).

    Word and label embeddings come from convolutions over the core graph (Eq. 1-2).
    """

    model: Hvhmc

    def __init__(self, taxonomy: Taxonomy, config: HvhmcConfig, examples: Examples, device_name: str) -> None:
        super().__init__()
        device = choose_device(device_name)
        words = CorpusWords.fit(examples.texts, 3, config.max_words, config.max_tokens)
        self.config, self.examples, self.features = config, examples, words.matrix
        self.lengths, self.truncated = words.tokens.lengths, words.tokens.cut
        self.model = Hvhmc(taxonomy, config, words.vocabulary, words.tfidf)
        vectors = starting_vectors(words.matrix, words.vocabulary.words, config.dim, config.vectors)
        start, graph = core_start(vectors, words.matrix, examples.labels), None
        if config.graph != "off":
            data = core_graph(words.tokens, examples.labels, len(vectors), max_edges=config.max_edges)
            if config.graph == "tight":
                data.update(document_graph(words.matrix))
                start = torch.cat([start, functional.normalize(SparseRows.from_scipy(words.matrix) @ vectors)])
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

    def export_weights(self) -> dict[str, Tensor]:
        nodes, words = self.embedding.everything(), len(self.model.words)
        self.model.words.copy_(nodes[:words])
        self.model.labels.copy_(nodes[words : words + len(self.levels)])
        return copied_weights(self.model)

    def build(self, weights: dict[str, Tensor]) -> Scorer:
        self.model.load_state_dict(weights)
        return self.model


def triplet_loss(levels: Sequence[Tensor], targets: Tensor, counted: Tensor, margin: float) -> Tensor:
    """The loss of HVHMC-NEG: each document nears its closest batch mate in the label tree and leaves its farthest.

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
