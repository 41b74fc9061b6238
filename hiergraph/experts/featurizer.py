"""From texts to the features that all experts read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, WeightedRows, prefixed
from hiergraph.experts.config import HybridConfig
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.mentions import Mentions
from hiergraph.scoring.scorer import stored_tfidf
from hiergraph.text import Tfidf, Tokens, Vocabulary
from hiergraph.text.bigrams import Bigrams
from hiergraph.text.features import CorpusWords
from hiergraph.text.names import TokenizedNames


@dataclass
class Features:
    """What the experts see of some texts.

    Attributes:
        texts: The texts themselves.
        tokens: Their word ids.
        words: The TF-IDF of their words.
        terms: That of their words and then of their bigrams.
        mentions: The labels that they mention, from `Mentions.find`.
    """

    texts: Sequence[str]
    tokens: Tokens
    words: sp.csr_matrix
    terms: sp.csr_matrix
    mentions: WeightedRows


@dataclass
class Featurizer:
    """Computes the `Features` of texts."""

    config: HybridConfig
    tree: LabelTree
    vocabulary: Vocabulary
    word_tfidf: Tfidf
    bigrams: Bigrams
    bigram_tfidf: Tfidf
    mentions: Mentions

    @classmethod
    def fit(cls, config: HybridConfig, tree: LabelTree, words: CorpusWords, names: TokenizedNames) -> Featurizer:
        bigrams = Bigrams.fit(words.tokens, 2, config.bigrams)
        bigram_tfidf = Tfidf.fit(bigrams.encode(words.tokens), max(len(bigrams.keys), 1))
        mentions = Mentions.fit(names, words.vocabulary, words.tfidf.idf)
        return cls(config, tree, words.vocabulary, words.tfidf, bigrams, bigram_tfidf, mentions)

    @classmethod
    def from_arrays(
        cls, config: HybridConfig, tree: LabelTree, vocabulary: Vocabulary, arrays: CheckedArrays
    ) -> Featurizer:
        word_tfidf, bigrams = (
            stored_tfidf(arrays, len(vocabulary)),
            Bigrams(arrays.take("bigrams.keys", np.int64, None)),
        )
        bigram_tfidf = stored_tfidf(arrays.group("bigrams"), len(bigrams.keys))
        mentions = Mentions.from_arrays(arrays.group("mentions"), len(vocabulary), tree.num_labels)
        return cls(config, tree, vocabulary, word_tfidf, bigrams, bigram_tfidf, mentions)

    def to_arrays(self) -> ArrayDict:
        own = {"idf": self.word_tfidf.idf, "bigrams.keys": self.bigrams.keys, "bigrams.idf": self.bigram_tfidf.idf}
        return own | prefixed("mentions", self.mentions.to_arrays())

    @property
    def num_terms(self) -> int:
        return len(self.word_tfidf.idf) + len(self.bigram_tfidf.idf)

    def transform(self, texts: Sequence[str], tokens: Tokens | None = None) -> Features:
        """The features of some texts. `tokens` spares encoding them again."""
        tokens = self.vocabulary.encode(texts) if tokens is None else tokens
        words, bigrams = self.word_tfidf.transform(tokens), self.bigram_tfidf.transform(self.bigrams.encode(tokens))
        bigrams.data *= np.float32(self.config.bigram_weight)
        mentions = self.mentions.find(tokens, self.tree.parent_rows)
        return Features(texts, tokens, words, sp.hstack([words, bigrams], "csr"), mentions)
