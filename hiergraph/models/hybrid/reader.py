"""What the two experts see of a text."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse as sp

from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.mentions import Mentions
from hiergraph.native import kernel
from hiergraph.text import Tfidf, Tokens
from hiergraph.text.bigrams import Bigrams
from hiergraph.text.tfidf import weigh_terms

Arrays = dict[str, np.ndarray]


@dataclass
class Reading:
    """`terms` are the TF-IDF of words and then of bigrams, and `words` that of the words with an embedding."""

    terms: sp.csr_matrix
    words: sp.csr_matrix
    mentions: sp.csr_matrix


class Reader:
    def __init__(self, arrays: Arrays, routes: Routes, embedded_words: int, bigram_weight: float) -> None:
        self.routes, self.bigram_weight = routes, np.float32(bigram_weight)
        self.words, self.embedded = Tfidf(arrays["idf"]), Tfidf(arrays["idf"][:embedded_words])
        self.bigrams, self.bigram_idf = Bigrams(arrays["bigrams"]), arrays["bigram_idf"]
        self.mentions = Mentions(*(arrays[f"mentions.{field.name}"] for field in fields(Mentions)))

    def read(self, tokens: Tokens) -> Reading:
        words, bigrams = self.words.transform(tokens), self.bigrams.encode(tokens)
        pairs = weigh_terms(bigrams.ids, bigrams.offsets, self.bigram_idf)
        parts = _side_by_side((words.data, words.indices, words.indptr), pairs, words.shape[1], self.bigram_weight)
        terms = sp.csr_matrix(parts, (len(tokens), words.shape[1] + len(self.bigram_idf)))
        embedded = words if len(self.embedded.idf) == len(self.words.idf) else self.embedded.transform(tokens)
        return Reading(terms, embedded, self.mentions.find(tokens, self.routes.parents))


@kernel
def _side_by_side(left: tuple, right: tuple, shift: int, weight: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """SciPy's `hstack` takes longer to start than the walk takes for a text."""
    size = len(left[0]) + len(right[0])
    values, terms = np.empty(size, np.float32), np.empty(size, np.int32)
    for row in range(len(left[2]) - 1):
        for at in range(left[2][row], left[2][row + 1]):
            values[at + right[2][row]], terms[at + right[2][row]] = left[0][at], left[1][at]
        for at in range(right[2][row], right[2][row + 1]):
            values[at + left[2][row + 1]], terms[at + left[2][row + 1]] = weight * right[0][at], shift + right[1][at]
    return values, terms, left[2] + right[2]
