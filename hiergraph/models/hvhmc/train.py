"""Training HVHMC."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.devices import choose_device
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hvhmc.config import HvhmcConfig
from hiergraph.models.hvhmc.embedding import NodeEmbeddings
from hiergraph.models.hvhmc.graph import build_graph, graph_weights
from hiergraph.models.hvhmc.model import Hvhmc
from hiergraph.nn.graph_embedding import label_centroids
from hiergraph.nn.inputs import dense, sample_terms
from hiergraph.nn.training_module import TrainingModule, copied_weights
from hiergraph.nn.upload import upload
from hiergraph.nn.word_vectors import starting_vectors
from hiergraph.scoring.query import Examples
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy, reach
from hiergraph.text.features import CorpusWords


class HvhmcModule(TrainingModule[Scorer]):
    """The HVHMC training loss: local and global cross entropy (Eq. 12) on smoothed targets (Eq. 4-5).

    Word and label embeddings come from convolutions over the core graph (Eq. 1-2).
    """

    model: Hvhmc

    def __init__(self, taxonomy: Taxonomy, config: HvhmcConfig, examples: Examples, device_name: str) -> None:
        super().__init__()
        device = choose_device(device_name)
        every = CorpusWords.fit([*examples.texts, *examples.unlabelled], 3, config.max_words, config.max_tokens)
        words = every.first(len(examples))
        self.config, self.examples, self.features = config, examples, words.matrix
        self.lengths, self.truncated = words.tokens.lengths, words.tokens.cut
        self.model = Hvhmc(taxonomy, config, words.vocabulary, words.tfidf)
        vectors = starting_vectors(every.matrix, words.vocabulary.words, config.dim, config)
        start = {"word": vectors, "label": label_centroids(vectors, words.matrix, examples.labels)}
        if config.graph == "tight":
            start["doc"] = functional.normalize(SparseRows.from_scipy(every.matrix) @ vectors)
        graph = None if config.graph == "off" else build_graph(every, examples.labels, config).to(device)
        self.embedding = NodeEmbeddings(start, graph, config)
        self.label_nodes = torch.arange(len(taxonomy), device=device)
        self.levels = torch.tensor(taxonomy.levels, device=device)
        if config.loss == "triplet":
            lineages = reach(sp.identity(len(taxonomy), bool, "csr"), taxonomy.parents)
            self.lineages = SparseRows.from_scipy(lineages, device)
        if config.prior_bias:
            prior = torch.from_numpy((examples.labels.getnnz(0) + 0.5) / (len(examples) + 1)).float().logit()
            heads, biases = self.model.heads, [*prior.split(self.model.level_sizes), prior]
            for head, bias in zip([*heads.local, heads.overall], biases, strict=True):
                head.get_parameter("bias").data.copy_(bias)

    def forward(self, rows: np.ndarray) -> Tensor:
        config, sizes, truth = self.config, self.model.level_sizes, self.examples.labels[rows]
        occurring = np.split(truth.getnnz(0), np.cumsum(sizes)[:-1])
        drawn = (
            sample_terms(self.features, rows, config.word_dropout),
            SparseRows.from_scipy(truth),
            torch.from_numpy(self.examples.limits[rows, None]),
            [torch.from_numpy(np.flatnonzero(counts)) for counts in occurring],
        )
        (terms, documents), true_labels, limits, present = upload(drawn, self.levels.device)
        words, labels = self.embedding(terms, self.label_nodes)
        local, overall, levels = self.model(documents @ words, labels)
        targets, augmented = dense(true_labels), None
        counted = (self.levels <= limits) | (targets > 0)
        if config.horizontal != "off":
            by_level = zip(self.model.horizontal, labels.split(sizes), targets.split(sizes, 1), present, strict=True)
            augmented = torch.cat([layer(*level) for layer, *level in by_level], 1)
        loss = self.model.heads.loss(local, overall, targets, augmented, counted)
        if config.loss == "triplet":
            distances = (self.lineages @ (1 - targets).T).T * counted
            loss = loss + triplet_loss(levels, labels.split(sizes), targets, distances, config.margin)
        if config.l2:
            loss = loss + config.l2 / len(self.examples) * self._squared_weights()
        return loss

    def export_weights(self) -> dict[str, Tensor]:
        embedding, nodes = self.embedding, self.embedding.everything()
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
        distances: Likewise, how many of a label's ancestors, itself included, the document lacks.
        margin: The difference of cosines from which a triplet costs nothing.
    """
    sizes, losses = [len(each) for each in labels], []
    noise = 0.5 * torch.rand(targets.shape, device=targets.device)  # settles ties
    parts = (each.split(sizes, 1) for each in (targets + noise, distances + noise))
    for anchors, embeddings, true, far in zip(documents, labels, *parts, strict=True):
        cosines = (functional.normalize(anchors) @ functional.normalize(embeddings).T).float()
        (is_true, positive), (is_false, negative) = true.max(1, keepdim=True), far.max(1, keepdim=True)
        gaps = cosines.gather(1, negative) - cosines.gather(1, positive)
        losses.append((gaps + margin).relu() * (is_true >= 1) * (is_false >= 1))
    return torch.cat(losses, 1).sum(1).mean()
