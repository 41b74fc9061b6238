"""Training HECTOR."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.devices import choose_device
from hiergraph.graphs import normalized_graph
from hiergraph.layers import LevelSmoothingLoss
from hiergraph.models.hector.config import HectorConfig
from hiergraph.models.hector.model import Hector, padded_tokens
from hiergraph.models.hector.paths import PathSampler
from hiergraph.nn.graph_embedding import GraphEmbedding
from hiergraph.nn.inputs import sample_terms
from hiergraph.nn.training_module import TrainingModule, copied_weights
from hiergraph.nn.upload import upload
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
        every = CorpusWords.fit([*examples.texts, *examples.unlabelled], 3, config.max_words, config.max_tokens)
        self.config, self.limits, self.words = config, examples.limits, every.first(len(examples))
        self.lengths, self.truncated = self.words.tokens.lengths.clip(max=config.window), self.words.tokens.cut
        self.model = Hector(taxonomy, config, self.words.vocabulary, self.words.tfidf)
        source = (every.matrix, every.vocabulary.words)
        self.model.words.weight.data[:2] = torch.randn(2, config.word_dim) / config.word_dim**0.5
        self.model.words.weight.data[2:] = starting_vectors(*source, config.word_dim, config)
        if config.pooled:
            self.model.bag.weight.data.copy_(starting_vectors(*source, config.decoder_dim, config))
        self.paths = PathSampler(taxonomy, examples, config.paths)
        self.loss = LevelSmoothingLoss(torch.tensor(taxonomy.levels), config.smoothing, by_level=config.smooth_by_level)
        self.labels = None
        if config.label_graph:
            start = self.model.decoder.embedding.requires_grad_(False).weight / config.decoder_dim**0.5
            self.labels = GraphEmbedding(start, normalized_graph(taxonomy.to_heterodata()).to(device), config)

    def forward(self, rows: np.ndarray) -> Tensor:
        model, config = self.model, self.config
        drawn = (
            sample_terms(self.words.matrix, rows, config.word_dropout) if config.pooled else None,
            padded_tokens(self.words.tokens, rows, config.window, config.word_dropout),
            paths := self.paths.draw(rows),
            paths.labels.unique(return_inverse=True) if self.labels is not None else None,
            torch.from_numpy(self.limits[rows]),
        )
        bags, padded, batch, distinct, limits = upload(drawn, model.device)
        memory, mask, condition = model.encode(padded, bags[1] @ model.bag(bags[0]) if bags else None)
        labels = batch.labels
        if self.labels is not None and distinct and labels.numel():
            labels = functional.embedding(distinct[1], self.labels(distinct[0]) * config.decoder_dim**0.5)
        hidden = model.decoder(labels, memory, mask, batch.previous, condition)
        logits = model.decoder.predict(hidden.flatten(0, 1).index_select(0, batch.steps))
        if self.limits[rows].min() < model.taxonomy.depth:  # labels below a document's limit get no push down
            limits = limits[batch.steps // hidden.size(1)]
            logits = logits.where(self.loss.levels <= limits.unsqueeze(1), logits.detach())
        return self.loss(logits, batch.targets, batch.rows, batch.end_levels)

    def export_weights(self) -> dict[str, Tensor]:
        if self.labels is not None:
            self.model.decoder.embedding.weight.copy_(self.labels.everything() * self.config.decoder_dim**0.5)
        return copied_weights(self.model)

    def build(self, weights: dict[str, Tensor]) -> Scorer:
        self.model.load_state_dict(weights)
        return self.model
