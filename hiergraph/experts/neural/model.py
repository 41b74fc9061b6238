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

# The rows of the task embedding: tagging, completing, and refining from the levels 2, 3, 4, and 5 or deeper.
NUM_TASKS = 6


class NeuralExpert(Expert):
    """Scores each step of the walk by the product of a text's embedding with the node's.

    A text's embedding is its TF-IDF-weighted word embeddings, plus those of its task and its known nodes, after a
    residual MLP. `NeuralModule` computes the same in torch.
    """

    feature_names = STEP_FEATURES
    optional = False

    def __init__(self, shared: SharedParts, arrays: CheckedArrays) -> None:
        self.shared, encoder = shared, shared.encoder
        dim, nodes, encoded = shared.config.dim, shared.tree.root, encoder.dim if encoder else 0
        shapes = {
            "words": (min(len(shared.featurizer.word_tfidf.idf), shared.config.embedded_words), dim),
            "norm.weight": (dim,),
            "norm.bias": (dim,),
            "tasks": (NUM_TASKS, dim),
            "known": (nodes, dim),
            **{f"{layer}.weight": (dim, dim) for layer in ("hidden", "output")},
            **{f"{layer}.bias": (dim,) for layer in ("hidden", "output")},
            **({"project": (dim, encoded), "centre": (encoded,)} if encoder else {}),
            "nodes": (nodes, dim + encoded),
            "biases": (nodes,),
        }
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
        weights, dim = self.weights, self.shared.config.dim
        x = embedding_bag(WeightedRows.of(words), weights["words"])
        tasks = (
            np.diff(query.known.indptr).clip(max=1) if query.from_level == 1 else min(query.from_level, NUM_TASKS - 1)
        )
        x = layer_norm(x, weights["norm.weight"], weights["norm.bias"]) + weights["tasks"][tasks]
        if query.known.nnz:
            known = known_bag(self.shared.tree.nodes_of(query.known))
            x += np.float32(dim**0.5) * embedding_bag(WeightedRows.of(known), weights["known"])
        if encoded is not None:
            encoded = (encoded - weights["centre"]) * np.float32(encoded.shape[1] ** 0.5)
            x += linear(encoded, weights["project"], np.zeros(dim, np.float32))
        hidden = gelu(linear(x, weights["hidden.weight"], weights["hidden.bias"]))
        x += linear(hidden, weights["output.weight"], weights["output.bias"])
        return x if encoded is None else np.hstack([x, encoded])


def embedded_words(shared: SharedParts, features: Features) -> sp.csr_matrix:
    """The TF-IDF of the words that have an embedding."""
    idf, count = shared.featurizer.word_tfidf.idf, shared.config.embedded_words
    return features.words if len(idf) <= count else Tfidf(idf[:count]).transform(features.tokens)


def known_bag(known: sp.csr_matrix) -> sp.csr_matrix:
    """Known nodes as rows of unit length."""
    counts = np.diff(known.indptr)
    weights = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    return sp.csr_matrix((weights, known.indices, known.indptr), known.shape)
