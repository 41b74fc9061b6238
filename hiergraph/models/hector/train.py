"""Training HECTOR."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.corpus import Corpus
from hiergraph.devices import choose_device
from hiergraph.experts.expert import CommonInputs
from hiergraph.graphs import normalized_graph
from hiergraph.layers import LevelSmoothingLoss
from hiergraph.layers.precision import widened
from hiergraph.models.hector.config import HectorConfig
from hiergraph.models.hector.model import NUM_SPECIAL_WORDS, Hector, encoder_tokens, padded_tokens
from hiergraph.models.hector.paths import PathBatch, PathSampler, Targets
from hiergraph.models.words import fit_words
from hiergraph.nn.graph_embedding import GraphEmbedding
from hiergraph.nn.inputs import sample_terms
from hiergraph.nn.training_module import TrainingModule, copied_weights
from hiergraph.nn.upload import upload
from hiergraph.nn.word_vectors import starting_vectors
from hiergraph.scoring.known_cells import REJECTED_WEIGHT
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.features import CorpusWords


class HectorModule(TrainingModule[Scorer]):
    """The HECTOR training loss: each next label of a document's paths, by teacher forcing with smoothed targets."""

    model: Hector

    def __init__(
        self, taxonomy: Taxonomy, config: HectorConfig, corpus: Corpus, device_name: str, common: CommonInputs
    ) -> None:
        super().__init__()
        device = choose_device(device_name)
        all_words = fit_words(corpus, common.unlabelled, config)
        self.config = config
        self.words = all_words.first(len(corpus))
        self.tokens = encoder_tokens(self.words.tokens, self.words.tfidf, config)
        self.lengths = self.tokens.lengths.clip(max=config.window)
        self.truncated = self.words.tokens.cut
        self.model = Hector(taxonomy, config, self.words.vocabulary, self.words.tfidf)
        self._start_word_vectors(all_words)
        self.paths = PathSampler(taxonomy, corpus, config.paths)
        self.loss = LevelSmoothingLoss(torch.tensor(taxonomy.levels), config.smoothing, by_level=config.smooth_by_level)
        self.labels = None
        if config.label_graph:
            start = self.model.decoder.embedding.requires_grad_(False).weight / config.decoder_dim**0.5
            self.labels = GraphEmbedding(start, normalized_graph(taxonomy.to_heterodata()).to(device), config)

    def forward(self, rows: np.ndarray) -> Tensor:
        model = self.model
        config = self.config
        bags = sample_terms(self.words.matrix, rows, config.word_dropout) if config.pooled else None
        padded = padded_tokens(self.tokens, rows, config.window, config.word_dropout)
        batch = self.paths.draw(rows)
        distinct = batch.labels.unique(return_inverse=True) if self.labels is not None else None
        bags, padded, batch, distinct = upload((bags, padded, batch, distinct), model.device)

        pooled = None
        if bags is not None:
            terms, term_weights = bags
            pooled = term_weights @ model.bag(terms)
        memory, mask, condition = model.encode(padded, pooled)
        inputs = batch.labels
        if self.labels is not None and distinct is not None and inputs.numel():
            labels, places = distinct
            inputs = functional.embedding(places, self.labels(labels) * config.decoder_dim**0.5)
        hidden = model.decoder(inputs, memory, mask, batch.previous, condition)
        logits = model.decoder.predict(hidden.flatten(0, 1).index_select(0, batch.steps))
        return self._mean_loss(logits, batch)

    def export_weights(self) -> dict[str, Tensor]:
        if self.labels is not None:
            self.model.decoder.embedding.weight.copy_(self.labels.everything() * self.config.decoder_dim**0.5)
        return copied_weights(self.model)

    def build(self, weights: dict[str, Tensor]) -> Scorer:
        self.model.load_state_dict(weights)
        return self.model

    def _start_word_vectors(self, words: CorpusWords) -> None:
        """Give the encoder's table, and that of the pooled embedding, their first values."""
        config = self.config
        vectors = partial(starting_vectors, words.matrix, words.vocabulary.words)
        table = self.model.words.weight.data
        table[:NUM_SPECIAL_WORDS] = torch.randn(NUM_SPECIAL_WORDS, config.word_dim) / config.word_dim**0.5
        table[NUM_SPECIAL_WORDS:] = vectors(config.word_dim, config)
        if config.pooled:
            self.model.bag.weight.data.copy_(vectors(config.decoder_dim, config))

    def _mean_loss(self, logits: Tensor, batch: PathBatch) -> Tensor:
        """The mean loss of all of a batch's targets. The logits of unknown tokens get no gradient."""
        if len(batch.unknown.tokens):
            logits = logits.where(~_as_mask(batch.unknown, logits), logits.detach())
        num_complete = len(batch.targets)
        num_others = len(batch.incomplete.tokens) + len(batch.rejected.tokens)
        if num_complete and not num_others:
            return self.loss(logits, batch.targets, batch.rows, batch.end_levels)
        total = incomplete_loss(logits, batch.incomplete, batch.unknown)
        total = total + REJECTED_WEIGHT * rejection_loss(logits, batch.rejected)
        if num_complete:
            total = total + num_complete * self.loss(logits, batch.targets, batch.rows, batch.end_levels)
        return total / max(num_complete + num_others, 1)


def incomplete_loss(logits: Tensor, true: Targets, unknown: Targets) -> Tensor:
    """The summed cross entropy of true labels below a document's limit, each against its step's false tokens alone.

    The unknown tokens and the other true labels are left out of that softmax. In tagging, a label still rises at its
    siblings' cost. So one of a step's k true labels costs nothing once its probability among all tokens is 1 / (k + 1),
    which leaves room for an unknown sibling.
    """
    logits = widened(logits)
    is_true = _as_mask(true, logits)
    false_logits = logits.masked_fill(is_true | _as_mask(unknown, logits), torch.finfo(logits.dtype).min)
    true_logits = logits.flatten().gather(0, true.rows * logits.size(1) + true.tokens)
    losses = functional.softplus(false_logits.logsumexp(1)[true.rows] - true_logits)

    probabilities = (true_logits - logits.logsumexp(1)[true.rows]).exp()
    is_short = probabilities < 1 / (is_true.sum(1)[true.rows] + 1)
    return (losses * is_short).sum()


def rejection_loss(logits: Tensor, rejected: Targets) -> Tensor:
    """The sum of -log(1 - p) over rejected labels, where p is a label's probability after its parent."""
    own = widened(logits[rejected.rows])
    others = own.scatter(1, rejected.tokens.unsqueeze(1), -torch.inf)
    return (own.logsumexp(1) - others.logsumexp(1)).sum()


def _as_mask(tokens: Targets, logits: Tensor) -> Tensor:
    """A mask of the logits of these tokens."""
    cells = tokens.rows * logits.size(1) + tokens.tokens
    return logits.new_zeros(logits.numel(), dtype=torch.bool).index_fill_(0, cells, True).view_as(logits)
