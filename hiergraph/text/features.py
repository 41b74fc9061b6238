"""The vocabulary of a training corpus, and its texts as tokens and as TF-IDF features."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import scipy.sparse as sp

from hiergraph.taxonomy import Label
from hiergraph.text.privacy import is_in_few_texts, is_name_word
from hiergraph.text.tfidf import Tfidf
from hiergraph.text.tokens import hash_words
from hiergraph.text.vocabulary import Tokens, Vocabulary

# In a smaller corpus even the words that occur once are worth keeping.
_FEW_DOCUMENTS = 2000


@dataclass
class CorpusWords:
    """A corpus's vocabulary and idf, and its texts as tokens and as a TF-IDF matrix."""

    vocabulary: Vocabulary
    tokens: Tokens
    tfidf: Tfidf
    matrix: sp.csr_matrix

    @classmethod
    def fit(
        cls,
        texts: Sequence[str],
        min_count: int,
        max_words: int,
        max_tokens: int | None,
        also: Sequence[str] = (),
        labels: Iterable[Label] = (),
    ) -> CorpusWords:
        """Learn the words of some texts, and hide those that could give one of them away.

        The words of `also` and of the names of `labels` are public. The other arguments are those of `Vocabulary.fit`.
        """
        min_count = min_count if len(texts) > _FEW_DOCUMENTS else 1
        vocabulary, tokens = Vocabulary.fit(
            texts, min_count=min_count, max_words=max_words, max_tokens=max_tokens, also=also
        )
        tfidf = Tfidf.fit(tokens, max(len(vocabulary), 1))
        matrix = tfidf.transform(tokens)
        is_public = is_name_word(vocabulary, labels)
        is_public[vocabulary.table.find(hash_words(also))] = True
        is_rare = is_in_few_texts(texts, matrix)[: len(vocabulary)]
        return cls(vocabulary.hiding(is_rare & ~is_public), tokens, tfidf, matrix)

    def first(self, count: int) -> CorpusWords:
        """The same words, with only the first texts."""
        if count == len(self.tokens):
            return self
        offsets = self.tokens.offsets[: count + 1]
        tokens = Tokens(self.tokens.ids[: offsets[-1]], offsets, self.tokens.cut)
        return CorpusWords(self.vocabulary, tokens, self.tfidf, self.matrix[:count])
