"""What the two experts see of a text."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse as sp

from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.mentions import Mentions
from hiergraph.text import Tfidf, Tokens
from hiergraph.text.bigrams import Bigrams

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
        self.bigrams, self.pairs = Bigrams(arrays["bigrams"]), Tfidf(arrays["bigram_idf"])
        self.mentions = Mentions(*(arrays[f"mentions.{field.name}"] for field in fields(Mentions)))

    def read(self, tokens: Tokens) -> Reading:
        words, pairs = self.words.transform(tokens), self.pairs.transform(self.bigrams.encode(tokens))
        pairs.data *= self.bigram_weight
        embedded = words if len(self.embedded.idf) == len(self.words.idf) else self.embedded.transform(tokens)
        return Reading(sp.hstack([words, pairs], "csr"), embedded, self.mentions.find(tokens, self.routes.parents))
