"""Training HECTOR."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.devices import choose_device
from hiergraph.graphs import normalized_graph
from hiergraph.layers import LevelSmoothingLoss
from hiergraph.models.hector.config import HectorConfig
from hiergraph.models.hector.model import Hector
from hiergraph.models.hector.paths import PathBatch, PathSampler
from hiergraph.nn.graph_embedding import GraphEmbedding
from hiergraph.nn.inputs import sample_terms
from hiergraph.nn.training_module import TrainingModule, copied_weights
from hiergraph.nn.word_vectors import starting_vectors
from hiergraph.scoring.query import Examples
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.features import CorpusWords


class HectorModule(TrainingModule[Scorer]):
    """The HECTOR training loss: each next label of a document's paths, by teacher forcing with smoothed targets."""

    model: Hector

    def __init__(self, taxonomy: Taxonomy, config: HectorConfig, examples: Examples, device_name: str) -> None:
        super().__init__()
        device = choose_device(device_name)
        self.config, self.limits, self.words = (
            config,
            examples.limits,
            CorpusWords.fit(examples.texts, 3, config.max_words, config.max_tokens),
        )
        self.lengths, self.truncated = self.words.tokens.lengths.clip(max=config.window), self.words.tokens.cut
        self.model = Hector(taxonomy, config, self.words.vocabulary, self.words.tfidf)
        source = (self.words.matrix, self.words.vocabulary.words)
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
            terms, documents = sample_terms(self.words.matrix, rows, self.config.word_dropout, device)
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

    def export_weights(self) -> dict[str, Tensor]:
        if self.labels is not None:
            self.model.decoder.embedding.weight.copy_(self.labels.everything() * self.config.decoder_dim**0.5)
        return copied_weights(self.model)

    def build(self, weights: dict[str, Tensor]) -> Scorer:
        self.model.load_state_dict(weights)
        return self.model
