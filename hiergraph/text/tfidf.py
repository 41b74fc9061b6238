"""Sublinear TF-IDF."""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import WeightedRows
from hiergraph.native import kernel
from hiergraph.text.vocabulary import Tokens


class Tfidf:
    """Turn token ids into TF-IDF features, like scikit-learn's `TfidfVectorizer` with `sublinear_tf=True`.

    A term's weight is `(1 + log(count)) * idf`, and each text is then scaled to unit length.

    Args:
        idf: The inverse document frequency of each term. Ids beyond its end are left out.

    Examples:
        >>> from hiergraph.text import Tfidf, Vocabulary
        >>> vocabulary, tokens = Vocabulary.fit(["cats purr", "cats sleep"], min_count=1)
        >>> features = Tfidf.fit(tokens, size=len(vocabulary)).transform(tokens)
        >>> features.shape
        (2, 3)
        >>> [round(float(features[0, vocabulary.words.index(word)]), 2) for word in ("cats", "purr")]
        [0.58, 0.81]
    """

    def __init__(self, idf: np.ndarray) -> None:
        self.idf = idf

    @classmethod
    def fit(cls, tokens: Tokens, size: int) -> Tfidf:
        """Learn the inverse document frequencies, `log((1 + texts) / (1 + texts with the term)) + 1`.

        Args:
            tokens: The training texts, encoded by a `Vocabulary`.
            size: The number of terms. Ids of this value or higher are left out.

        Returns:
            A new, fitted `Tfidf`.
        """
        unweighted = cls(np.ones(size, np.float32)).transform(tokens)
        frequencies = np.bincount(unweighted.indices, minlength=size)
        return cls(inverse_frequency(frequencies, len(tokens)))

    def transform(self, tokens: Tokens) -> sp.csr_matrix:
        """Compute the TF-IDF features of encoded texts.

        Returns:
            A sparse float32 matrix with a row for each text and a column for each term.
        """
        return _tfidf_rows(tokens.ids, tokens.offsets, self.idf).to_matrix(len(self.idf))


def inverse_frequency(frequencies: np.ndarray, documents: int) -> np.ndarray:
    """The smoothed idf of terms, where `frequencies` says how many of the `documents` have each."""
    return (np.log((1 + documents) / (1 + frequencies.clip(max=documents))) + 1).astype(np.float32)


@kernel
def _tfidf_rows(ids: np.ndarray, offsets: np.ndarray, idf: np.ndarray) -> WeightedRows:
    """Each text's distinct terms, in the order in which they first occur, with their weights at unit length."""
    values = np.empty(len(ids), np.float32)
    terms = np.empty(len(ids), np.int32)
    row_offsets = np.zeros(len(offsets), np.int64)
    counts = np.zeros(len(idf), np.int32)
    end = 0
    for text in range(len(offsets) - 1):
        start = end
        for term in ids[offsets[text] : offsets[text + 1]]:
            if 0 <= term < len(idf):
                if counts[term] == 0:
                    terms[end] = term
                    end += 1
                counts[term] += 1
        squares = 0.0
        for at in range(start, end):
            count = counts[terms[at]]
            values[at] = idf[terms[at]] * (1.0 if count == 1 else 1.0 + math.log(count))
            squares += values[at] * values[at]
            counts[terms[at]] = 0
        scale = np.float32(1 / math.sqrt(squares))
        for at in range(start, end):
            values[at] *= scale
        row_offsets[text + 1] = end
    return WeightedRows(row_offsets, terms[:end].copy(), values[:end].copy())
