"""From texts to the features that all experts read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict, CheckedArrays, WeightedRows, prefixed
from hiergraph.experts.config import HybridConfig
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.mentions import Mentions
from hiergraph.native import threaded
from hiergraph.scoring.scorer import stored_tfidf
from hiergraph.text import Tfidf, Tokens, Vocabulary
from hiergraph.text.bigrams import Bigrams
from hiergraph.text.features import CorpusWords
from hiergraph.text.names import TokenizedNames
from hiergraph.text.subwords import Subwords
from hiergraph.text.tfidf import inverse_frequency
from hiergraph.text.tokens import Spans, text_chunks
from hiergraph.text.vocabulary import join_tokens, read_words


@dataclass
class Features:
    """What the experts see of some texts.

    Attributes:
        texts: The texts themselves.
        tokens: Their word ids.
        unknown: The spelling of their unknown and hidden tokens. It is not kept for a whole corpus.
        words: The TF-IDF of their words.
        terms: That of their words, then of their bigrams, then of their subwords.
        mentions: The labels that they mention, from `Mentions.find`.
        encoded: Their vectors from the pretrained encoder, where a model tags with one.
    """

    texts: Sequence[str]
    tokens: Tokens
    unknown: Spans | None
    words: sp.csr_matrix
    terms: sp.csr_matrix
    mentions: WeightedRows
    encoded: np.ndarray | None = None


@dataclass
class Featurizer:
    """Computes the `Features` of texts."""

    config: HybridConfig
    tree: LabelTree
    vocabulary: Vocabulary
    word_tfidf: Tfidf
    bigrams: Bigrams
    bigram_tfidf: Tfidf
    subwords: Subwords | None
    mentions: Mentions

    @classmethod
    def fit(cls, config: HybridConfig, tree: LabelTree, words: CorpusWords, names: TokenizedNames) -> Featurizer:
        bigrams = Bigrams.fit(words.tokens, 2, config.bigrams)
        bigram_tfidf = Tfidf.fit(bigrams.encode(words.tokens), max(len(bigrams.keys), 1))
        mentions = Mentions.fit(names, words.vocabulary, words.tfidf.idf)
        subwords, frequencies = None, words.matrix.getnnz(0)[: len(words.vocabulary)]
        if config.subwords:
            subwords = Subwords.fit(words.vocabulary, frequencies, len(words.tokens), config.subwords)
        return cls(config, tree, words.vocabulary, words.tfidf, bigrams, bigram_tfidf, subwords, mentions)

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
        subwords = Subwords.from_arrays(arrays.group("subwords"), vocabulary) if config.subwords else None
        return cls(config, tree, vocabulary, word_tfidf, bigrams, bigram_tfidf, subwords, mentions)

    def to_arrays(self) -> ArrayDict:
        own = {"idf": self.word_tfidf.idf, "bigrams.keys": self.bigrams.keys, "bigrams.idf": self.bigram_tfidf.idf}
        own |= prefixed("subwords", self.subwords.to_arrays() if self.subwords else {})
        return own | prefixed("mentions", self.mentions.to_arrays())

    def extended(self, texts: Sequence[str], documents: int) -> tuple[Featurizer, np.ndarray]:
        """A featurizer that also knows the words and subwords of further texts, and the new id of each former term.

        `documents` is the number of all texts, the former ones included.
        """
        old = self.vocabulary
        found = CorpusWords.fit(texts, 2, self.config.max_words, old.max_tokens)
        new = np.flatnonzero(old.table.find(found.vocabulary.table.keys) < 0)
        words, frequencies = [found.vocabulary.words[id] for id in new], found.matrix.getnnz(0)[new]
        vocabulary = old.extended(words, found.vocabulary.is_hidden[new])
        idf = np.append(self.word_tfidf.idf[: len(old)], inverse_frequency(frequencies, documents))
        grown = replace(
            self,
            vocabulary=vocabulary,
            word_tfidf=Tfidf(idf) if len(idf) else self.word_tfidf,
            subwords=self.subwords and self.subwords.extended(vocabulary, frequencies, documents),
            mentions=self.mentions.extended(vocabulary),
        )
        ids, before = np.arange(self.num_terms, dtype=np.int32), len(self.word_tfidf.idf)
        ids[before:] += len(grown.word_tfidf.idf) - before
        return grown, ids

    @property
    def num_terms(self) -> int:
        return (
            len(self.word_tfidf.idf)
            + len(self.bigram_tfidf.idf)
            + len(self.subwords.tfidf.idf if self.subwords else ())
        )

    def transform(self, texts: Sequence[str]) -> Features:
        """The features of one batch of texts."""
        tokens, unknown = read_words(self.vocabulary, texts, self.vocabulary.max_tokens)
        blocks = [self.word_tfidf.transform(tokens), self.bigram_tfidf.transform(self.bigrams.encode(tokens))]
        blocks[1].data *= np.float32(self.config.bigram_weight)
        if self.subwords:
            blocks.append(self.subwords.tfidf.transform(self.subwords.encode(tokens, unknown)))
            blocks[2].data *= np.float32(self.config.subword_weight)
        mentions = self.mentions.find(tokens, self.tree.parent_rows)
        return Features(texts, tokens, unknown, blocks[0], sp.hstack(blocks, "csr"), mentions)

    def transform_corpus(self, texts: Sequence[str]) -> Features:
        """The features of any number of texts."""
        parts = threaded(lambda chunk: replace(self.transform(chunk), unknown=None), text_chunks(texts))
        words, terms = (
            sp.vstack([each.words for each in parts], "csr"),
            sp.vstack([each.terms for each in parts], "csr"),
        )
        mentions = WeightedRows.join([each.mentions for each in parts])
        return Features(texts, join_tokens([each.tokens for each in parts]), None, words, terms, mentions)
