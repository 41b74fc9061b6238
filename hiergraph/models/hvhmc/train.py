"""Training HVHMC."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.corpus import Corpus
from hiergraph.devices import choose_device
from hiergraph.experts.expert import CommonInputs
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hvhmc.config import HvhmcConfig
from hiergraph.models.hvhmc.embedding import NodeEmbeddings
from hiergraph.models.hvhmc.graph import build_graph, graph_weights
from hiergraph.models.hvhmc.model import Hvhmc
from hiergraph.models.words import fit_words
from hiergraph.nn.graph_embedding import label_centroids
from hiergraph.nn.inputs import dense, sample_terms
from hiergraph.nn.training_module import TrainingModule, copied_weights
from hiergraph.nn.upload import upload
from hiergraph.nn.word_vectors import starting_vectors
from hiergraph.scoring.known_cells import REJECTED_WEIGHT, known_counts
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy, reach


class _Batch(NamedTuple):
    """The input of one training step.

    Attributes:
        terms: The words that dropout has left in the batch.
        term_weights: Each document's weights for those words.
        truth: Its true labels.
        rejected: Its rejected labels, or None if no training document has one.
        limits: The level down to which its labels are complete, as a column.
        present: For each level, those of its labels that are true in the batch.
    """

    terms: Tensor
    term_weights: SparseRows
    truth: SparseRows
    rejected: SparseRows | None
    limits: Tensor
    present: list[Tensor]


class HvhmcModule(TrainingModule[Scorer]):
    """The HVHMC training loss: local and global cross entropy (Eq. 12) on smoothed targets (Eq. 4-5).

    Word and label embeddings come from convolutions over the core graph (Eq. 1-2).
    Unknown labels count in no loss, and rejected ones count more than other false labels.
    """

    model: Hvhmc

    def __init__(
        self, taxonomy: Taxonomy, config: HvhmcConfig, corpus: Corpus, device_name: str, common: CommonInputs
    ) -> None:
        super().__init__()
        device = choose_device(device_name)
        all_words = fit_words(corpus, common.unlabelled, config)
        words = all_words.first(len(corpus))
        self.config = config
        self.truth = corpus.matrices.closed
        self.rejected = corpus.matrices.rejected > corpus.matrices.closed
        self.limits = corpus.matrices.limits
        self.features = words.matrix
        self.lengths = words.tokens.lengths
        self.truncated = words.tokens.cut
        self.model = Hvhmc(taxonomy, config, words.vocabulary, words.tfidf)
        vectors = starting_vectors(all_words.matrix, words.vocabulary.words, config.dim, config)
        start = {"word": vectors, "label": label_centroids(vectors, words.matrix, self.truth)}
        if config.graph == "tight":
            start["doc"] = functional.normalize(SparseRows.from_scipy(all_words.matrix) @ vectors)
        graph = None if config.graph == "off" else build_graph(all_words, self.truth, config).to(device)
        self.embedding = NodeEmbeddings(start, graph, config)
        self.label_nodes = torch.arange(len(taxonomy), device=device)
        self.levels = torch.tensor(taxonomy.levels, device=device)
        if config.loss == "triplet":
            lineages = reach(sp.identity(len(taxonomy), bool, "csr"), taxonomy.parents)
            self.lineages = SparseRows.from_scipy(lineages, device)
        if config.prior_bias:
            self._start_biases(known_counts(taxonomy, self.truth + self.rejected, self.limits))

    def forward(self, rows: np.ndarray) -> Tensor:
        config = self.config
        sizes = self.model.level_sizes
        batch = upload(self._draw(rows), self.levels.device)
        words, labels = self.embedding(batch.terms, self.label_nodes)
        local, overall, levels = self.model(batch.term_weights @ words, labels)
        targets = dense(batch.truth)
        is_known = (self.levels <= batch.limits) | (targets > 0)
        weights = is_known
        soft_targets = None if config.horizontal == "off" else self._soft_targets(labels, targets, batch.present)
        if batch.rejected is not None:
            is_rejected = dense(batch.rejected) > 0
            weights = is_known.float().masked_fill(is_rejected, REJECTED_WEIGHT)
            is_known = is_known | is_rejected
            if soft_targets is not None:  # a rejected label gets no share, however similar it is to a true one
                soft_targets = soft_targets.masked_fill(is_rejected, 0)
        loss = self.model.heads.loss(local, overall, targets, soft_targets, weights)
        if config.loss == "triplet":
            distances = (self.lineages @ ((1 - targets) * is_known).T).T * is_known
            loss = loss + triplet_loss(levels, labels.split(sizes), targets, distances, config.margin)
        if config.l2:
            loss = loss + config.l2 / len(self.limits) * self._squared_weights()
        return loss

    def export_weights(self) -> dict[str, Tensor]:
        embedding = self.embedding
        nodes = embedding.everything()
        self.model.words.copy_(nodes["word"])
        self.model.labels.copy_(nodes["label"])
        weights = copied_weights(self.model)
        if self.config.keep_graph and embedding.network is not None:
            kept = graph_weights(embedding.network, embedding.graph, embedding.inputs())
            weights |= {f"graph.{name}": each.clone() for name, each in kept.items()}
        return weights

    def build(self, weights: dict[str, Tensor]) -> Scorer:
        kept = {name: each for name, each in weights.items() if name.startswith("graph.")}
        self.model.load_state_dict({name: each for name, each in weights.items() if name not in kept})
        self.model.graph_arrays = {name.removeprefix("graph."): each.cpu().numpy() for name, each in kept.items()}
        return self.model

    def _start_biases(self, known: np.ndarray) -> None:
        """Start each head's bias from the share of true cases among the documents for which a label is known."""
        prior = torch.from_numpy((self.truth.getnnz(0) + 0.5) / (known + 1)).float().logit()
        heads = self.model.heads
        for head, bias in zip(heads.local, prior.split(self.model.level_sizes), strict=True):
            head.get_parameter("bias").data.copy_(bias)
        heads.overall.bias.data.copy_(prior)

    def _draw(self, rows: np.ndarray) -> _Batch:
        """The batch of these documents, on the host."""
        truth = self.truth[rows]
        terms, term_weights = sample_terms(self.features, rows, self.config.word_dropout)
        counts_by_level = np.split(truth.getnnz(0), np.cumsum(self.model.level_sizes)[:-1])
        return _Batch(
            terms=terms,
            term_weights=term_weights,
            truth=SparseRows.from_scipy(truth),
            rejected=SparseRows.from_scipy(self.rejected[rows]) if self.rejected.nnz else None,
            limits=torch.from_numpy(self.limits[rows, None]),
            present=[torch.from_numpy(np.flatnonzero(counts)) for counts in counts_by_level],
        )

    def _soft_targets(self, labels: Tensor, targets: Tensor, present: list[Tensor]) -> Tensor:
        """The targets of the local heads, in which labels that resemble a true one get a share (Eq. 4-5)."""
        sizes = self.model.level_sizes
        levels = zip(self.model.horizontal, labels.split(sizes), targets.split(sizes, 1), present, strict=True)
        return torch.cat([layer(embeddings, true, occurring) for layer, embeddings, true, occurring in levels], 1)

    def _squared_weights(self) -> Tensor:
        """The L2 term. The tables are read through their lookups, so that a sparse gradient stays sparse."""
        matrices = [each for name, each in self.named_parameters() if each.dim() > 1 and ".tables." not in name]
        return torch.stack([each.square().sum() for each in (*matrices, *self.embedding.inputs().values())]).sum()


def triplet_loss(
    documents: Sequence[Tensor], labels: Sequence[Tensor], targets: Tensor, distances: Tensor, margin: float
) -> Tensor:
    """The loss of HVHMC-NEG: at each level a document is to be nearer to a true label than to the farthest false one.

    Args:
        documents: The document embeddings of each level.
        labels: The label embeddings of each level.
        targets: `[documents, labels]`, the true labels.
        distances: Likewise, how many of a label's ancestors, itself included, the document is known to lack.
        margin: The difference of cosines from which a triplet costs nothing.
    """
    sizes = [len(level) for level in labels]
    noise = 0.5 * torch.rand(targets.shape, device=targets.device)  # settles ties
    targets_by_level = (targets + noise).split(sizes, 1)
    distances_by_level = (distances + noise).split(sizes, 1)
    losses = []
    for anchors, embeddings, true, far in zip(documents, labels, targets_by_level, distances_by_level, strict=True):
        cosines = (functional.normalize(anchors) @ functional.normalize(embeddings).T).float()
        best_target, positive = true.max(1, keepdim=True)
        largest_distance, negative = far.max(1, keepdim=True)
        gaps = cosines.gather(1, negative) - cosines.gather(1, positive)
        # A level counts only where it has both a true label and a false one.
        losses.append((gaps + margin).relu() * (best_target >= 1) * (largest_distance >= 1))
    return torch.cat(losses, 1).sum(1).mean()
