"""Scores for labels from their names, their descriptions and the taxonomy's graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, WeightedRows, prefixed, row_numbers
from hiergraph.experts.names.model import NamesExpert
from hiergraph.linalg import embedding_bag, linear, unit_rows
from hiergraph.scoring.scorer import stored_tfidf
from hiergraph.taxonomy import Label, Taxonomy
from hiergraph.text import Tfidf, Tokens, Vocabulary
from hiergraph.text.subwords import Subwords
from hiergraph.text.tokens import Spans
from hiergraph.text.vocabulary import read_words

# A similarity is the root of a cosine. It counts relative to the text's best, or to this where the best is less.
_LEAST_BEST = 0.3
# So many of the commonest words have a vector in the latent space.
LATENT_WORDS = 20_000


class Terms:
    """Gives texts the TF-IDF of their words and then of their subwords, at unit length."""

    def __init__(self, vocabulary: Vocabulary, tfidf: Tfidf, subwords: Subwords) -> None:
        self.vocabulary, self.tfidf, self.subwords = vocabulary, tfidf, subwords
        self.size = len(tfidf.idf) + len(subwords.tfidf.idf)

    def transform(self, texts: Sequence[str]) -> tuple[sp.csr_matrix, Tokens, Spans]:
        """The terms of a batch of texts, their tokens, and the spelling of the unknown ones."""
        tokens, unknown = read_words(self.vocabulary, texts, self.vocabulary.max_tokens)
        blocks = [self.tfidf.transform(tokens), self.subwords.tfidf.transform(self.subwords.encode(tokens, unknown))]
        return sp.hstack([blocks[0] * np.float32(0.8), blocks[1] * np.float32(0.6)], "csr"), tokens, unknown


class ZeroShotScorer:
    """Gives every label a logit that needs no labelled document. It is a sum of:

    - the similarity of the text to the label's names, to its description, and to its parents' and children's names;
    - the names expert's features for the label;
    - the product of the text's latent semantic vector with the centroid of the unlabelled texts that name the label;
    - the same for a pretrained encoder's vector, and its product with the vector of the name;
    - what feedback on similar texts has added;
    - the label's bias.

    It has a vocabulary of its own, so that it outlasts any change to the other experts.
    """

    def __init__(self, taxonomy: Taxonomy, max_tokens: int, arrays: CheckedArrays) -> None:
        self.taxonomy, self.arrays, labels = taxonomy, arrays.unchecked(), len(taxonomy)
        vocabulary = Vocabulary.from_json(arrays.json("words"), max_tokens)
        subwords = Subwords.from_arrays(arrays.group("subwords"), vocabulary)
        self.terms = Terms(vocabulary, stored_tfidf(arrays, len(vocabulary)), subwords)
        self.names = NamesExpert(taxonomy, vocabulary, arrays.group("names"))
        self.arrays |= prefixed("names", self.names.to_arrays())
        self.name_terms, self.description_terms = (
            arrays.weighted_rows(name, self.terms.size, labels).to_matrix(labels)
            for name in ("name_terms", "description_terms")
        )
        self.similarity_weights = arrays.take("similarity_weights", np.float32, 4)
        self.match_weights = arrays.take("match_weights", np.float32, len(NamesExpert.feature_names))
        self.biases = arrays.take("biases", np.float32, labels)
        self.centre = arrays.take("centre", np.float32, None)
        words = min(len(self.terms.tfidf.idf), LATENT_WORDS) if len(self.centre) else 0
        self.word_vectors = arrays.take("word_vectors", np.float32, words, len(self.centre))
        self.centroids = arrays.take("centroids", np.float32, labels, len(self.centre))
        self.encoded = arrays.take("encoded", np.float32, labels, None)
        self.feedback = arrays.weighted_rows("feedback", None, labels).to_matrix(labels)
        documents = self.feedback.shape[0]
        self.feedback_terms = arrays.weighted_rows("feedback_terms", self.terms.size, documents).to_matrix(documents)
        parents = taxonomy.parents.astype(np.float32)
        means = [sp.diags(1 / each.getnnz(1).clip(min=1)) @ each for each in (parents, parents.T.tocsr())]
        self._relatives = (self.similarity_weights[2] * means[0] + self.similarity_weights[3] * means[1]).T
        self._relatives = sp.csr_matrix(self._relatives, dtype=np.float32)

    def changed(self, arrays: ArrayDict) -> ZeroShotScorer:
        """A copy with some other arrays."""
        return ZeroShotScorer(self.taxonomy, self.terms.vocabulary.max_tokens, CheckedArrays(self.arrays | arrays))

    def logits(self, texts: Sequence[str], encoded: np.ndarray | None = None) -> np.ndarray:
        """`[texts, labels]`. Only their differences mean something."""
        terms, tokens, unknown = self.terms.transform(texts)
        names = (terms @ self.name_terms).sqrt()
        best = names.max(1).toarray().clip(min=_LEAST_BEST)
        others = self.similarity_weights[1] * (terms @ self.description_terms).sqrt() + names @ self._relatives
        if self.feedback.nnz:
            others += terms @ self.feedback_terms @ self.feedback
        logits = names.toarray() * (self.similarity_weights[0] / best) + others.toarray() + self.biases
        matches = self.names.describe(texts, tokens, unknown)
        logits[row_numbers(matches.offsets), matches.columns] += (matches.features * self.match_weights).sum(1)
        zeros = np.zeros_like(self.biases)
        if len(self.centre):
            logits += linear(self.latent(terms), self.centroids, zeros)
        if encoded is not None and self.encoded.shape[1] == encoded.shape[1]:
            logits += linear(encoded, self.encoded, zeros)
        return logits

    def latent(self, terms: sp.csr_matrix) -> np.ndarray:
        """The latent semantic vectors of texts, centred and at unit length."""
        words = terms[:, : len(self.word_vectors)]
        vectors = embedding_bag(WeightedRows.of(words), self.word_vectors) - self.centre
        return unit_rows(vectors) * (words.getnnz(1) > 0)[:, None]


def added_taxonomy(labels: Sequence[Label]) -> Taxonomy:
    """Some labels without their links, as a taxonomy whose columns are in their order."""
    return Taxonomy(replace(label, id=f"{number:07}", parents=(), related=()) for number, label in enumerate(labels))
