"""The neural expert as it tags. It needs torch only for a pretrained encoder."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, WeightedRows
from hiergraph.experts.expert import STEP_FEATURES, Expert, SharedParts
from hiergraph.experts.featurizer import Features
from hiergraph.experts.steps import DenseSteps
from hiergraph.linalg import embedding_bag, gelu, layer_norm, linear
from hiergraph.scoring.query import Query
from hiergraph.text import Tfidf

# The row of the task embedding for a document with no known label.
TAG_TASK = 0
# The row for one that is completed from some known labels. Refining from a level has that level's row.
COMPLETE_TASK = 1
# The number of rows. The last also serves all deeper levels.
NUM_TASKS = 6


class NeuralExpert(Expert):
    """Scores each step of the walk by the product of a text's embedding with the node's.

    A text's embedding is its TF-IDF-weighted word embeddings, plus those of its task and its known nodes, after a
    residual MLP. `NeuralModule` computes the same in torch.
    """

    feature_names = STEP_FEATURES
    optional = False

    def __init__(self, shared: SharedParts, arrays: CheckedArrays) -> None:
        self.shared = shared
        dim = shared.config.dim
        num_nodes = shared.tree.root
        encoder_dim = shared.encoder.dim if shared.encoder else 0
        shapes = {
            "words": (min(len(shared.featurizer.word_tfidf.idf), shared.config.embedded_words), dim),
            "norm.weight": (dim,),
            "norm.bias": (dim,),
            "tasks": (NUM_TASKS, dim),
            "known": (num_nodes, dim),
            "hidden.weight": (dim, dim),
            "hidden.bias": (dim,),
            "output.weight": (dim, dim),
            "output.bias": (dim,),
            "nodes": (num_nodes, dim + encoder_dim),
            "biases": (num_nodes,),
        }
        if shared.encoder:
            shapes |= {"project": (dim, encoder_dim), "centre": (encoder_dim,)}
        self.weights = {name: arrays.take(name, np.float32, *shape) for name, shape in shapes.items()}

    @classmethod
    def from_arrays(cls, shared: SharedParts, arrays: CheckedArrays, device: str) -> NeuralExpert:
        return cls(shared, arrays)

    def to_arrays(self) -> ArrayDict:
        return self.weights

    def propose(self, features: Features, query: Query) -> DenseSteps:
        texts = self.embed(embedded_words(self.shared, features), features.encoded, query)
        return DenseSteps(texts, self.weights["nodes"], self.weights["biases"])

    def embed(self, words: sp.csr_matrix, encoded: np.ndarray | None, query: Query) -> np.ndarray:
        """The embeddings of texts, from their `embedded_words` and from the encoder's vectors."""
        weights = self.weights
        dim = self.shared.config.dim
        x = embedding_bag(WeightedRows.of(words), weights["words"])
        x = layer_norm(x, weights["norm.weight"], weights["norm.bias"]) + weights["tasks"][_task_rows(query)]
        if query.known.nnz:
            known = known_bag(self.shared.tree.nodes_of(query.known))
            x += np.float32(dim**0.5) * embedding_bag(WeightedRows.of(known), weights["known"])
        if encoded is not None:
            encoded = (encoded - weights["centre"]) * np.float32(encoded.shape[1] ** 0.5)
            x += linear(encoded, weights["project"], np.zeros(dim, np.float32))
        hidden = gelu(linear(x, weights["hidden.weight"], weights["hidden.bias"]))
        x += linear(hidden, weights["output.weight"], weights["output.bias"])
        return x if encoded is None else np.hstack([x, encoded])


def _task_rows(query: Query) -> np.ndarray | int:
    """Each document's row of the task embedding, or the one row that all share."""
    if query.from_level > 1:
        return min(query.from_level, NUM_TASKS - 1)
    return np.where(np.diff(query.known.indptr) > 0, COMPLETE_TASK, TAG_TASK)


def embedded_words(shared: SharedParts, features: Features) -> sp.csr_matrix:
    """The TF-IDF of the words that have an embedding."""
    idf = shared.featurizer.word_tfidf.idf
    count = shared.config.embedded_words
    return features.words if len(idf) <= count else Tfidf(idf[:count]).transform(features.tokens)


def known_bag(known: sp.csr_matrix) -> sp.csr_matrix:
    """Known nodes as rows of unit length."""
    counts = np.diff(known.indptr)
    weights = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    return sp.csr_matrix((weights, known.indices, known.indptr), known.shape)
