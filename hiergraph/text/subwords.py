"""Words as their character n-grams, so that inflected and compound words match in any language."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, WeightedRows, row_numbers
from hiergraph.linalg import keep_best
from hiergraph.native import kernel
from hiergraph.text.keys import KeyTable
from hiergraph.text.tfidf import Tfidf, inverse_frequency
from hiergraph.text.tokens import Spans
from hiergraph.text.vocabulary import Tokens, Vocabulary

_LENGTH = 5
# A commoner word has enough examples of its own, and gives only its start. That keeps English texts short.
_RARE_SHARE, _RARE_COUNT = 0.01, 20
# Longer tokens are no words, and give the n-grams of this many characters.
_LONGEST_WORD = 40
_BOUNDARY = 32


class TokenTerms(NamedTuple):
    """The terms that the tokens of some texts stand for, with the position of each term's token in its text."""

    terms: WeightedRows
    positions: np.ndarray


class Subwords:
    """The subwords that a model knows: the first letters of every word, and all 5-grams of rare and unknown words.

    Args:
        keys: The hash of each subword.
        idf: Their inverse document frequencies.
        vocabulary: The known words.
        is_rare: Which of those give all their 5-grams.
    """

    def __init__(self, keys: np.ndarray, idf: np.ndarray, vocabulary: Vocabulary, is_rare: np.ndarray) -> None:
        self.table = KeyTable(keys)
        self.tfidf = Tfidf(idf)
        self.vocabulary = vocabulary
        self.is_rare = is_rare
        # The last entry answers for the id -1.
        self._gives_all_ngrams = np.append(is_rare, True)
        self.of_known_words = self._of_words(Spans.of(vocabulary.words), is_rare)

    @classmethod
    def fit(cls, vocabulary: Vocabulary, frequencies: np.ndarray, documents: int, most: int) -> Subwords:
        """Keep the commonest subwords. `frequencies` has the number of documents with each word."""
        keys, counts, is_rare = _count_subwords(vocabulary.words, frequencies, documents)
        kept = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
        return cls(keys[kept], inverse_frequency(counts[kept], documents), vocabulary, is_rare)

    def extended(self, vocabulary: Vocabulary, frequencies: np.ndarray, documents: int) -> Subwords:
        """With the subwords of the words that a vocabulary has gained. `frequencies` is of those words."""
        keys, counts, is_rare = _count_subwords(vocabulary.words[len(self.is_rare) :], frequencies, documents)
        new = self.table.find(keys) < 0
        idf = np.append(self.tfidf.idf, inverse_frequency(counts[new], documents))
        return Subwords(np.append(self.table.keys, keys[new]), idf, vocabulary, np.append(self.is_rare, is_rare))

    @classmethod
    def from_arrays(cls, arrays: CheckedArrays, vocabulary: Vocabulary) -> Subwords:
        keys = arrays.take("keys", np.int64, None)
        idf, is_rare = (
            arrays.within("idf", np.float32, 1, 100, len(keys)),
            arrays.take("is_rare", bool, len(vocabulary)),
        )
        return cls(keys, idf, vocabulary, is_rare)

    def to_arrays(self) -> ArrayDict:
        return {"keys": self.table.keys, "idf": self.tfidf.idf, "is_rare": self.is_rare}

    def encode(self, tokens: Tokens, unknown: Spans) -> Tokens:
        """The subword ids of some texts. `unknown` spells their unknown and hidden tokens."""
        ids_of_unknown = tokens.ids[~self.vocabulary.is_readable(tokens.ids)]
        of_unknown = self._of_words(unknown, self._gives_all_ngrams[ids_of_unknown])
        terms = expand(self.vocabulary, tokens, self.of_known_words, of_unknown).terms
        return Tokens(terms.indices, terms.offsets)

    def _of_words(self, words: Spans, is_rare: np.ndarray) -> WeightedRows:
        offsets, keys = ngram_keys(words, _LENGTH, is_rare)
        return WeightedRows(offsets, self.table.find(keys), np.ones(len(keys), np.float32))


def _count_subwords(
    words: list[str], frequencies: np.ndarray, documents: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct subwords of some words, about how many documents have each, and which of the words are rare."""
    is_rare = frequencies <= max(_RARE_SHARE * documents, _RARE_COUNT)
    offsets, keys = ngram_keys(Spans.of(words), _LENGTH, is_rare)
    distinct, inverse = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(inverse, frequencies[row_numbers(offsets)], len(distinct)).clip(max=documents), is_rare


class SimilarWords:
    """Finds, for any word, the words of a list that it is a form or a compound of.

    The similarity is the number of shared 4-grams, over `listed ** 0.75 * own ** 0.25` for the two words' own numbers.
    So a listed word must be there nearly whole, and an ending or another stem beside it costs little.

    Args:
        keys: The hash of each 4-gram.
        postings: The listed words that have each.
        sizes: The number of 4-grams of each listed word.
    """

    LENGTH, LEAST, MOST = 4, 0.5, 4

    def __init__(self, keys: np.ndarray, postings: Rows, sizes: np.ndarray) -> None:
        self.table, self.postings, self.sizes = KeyTable(keys), postings, sizes
        self._scales = sizes.clip(min=1).astype(np.float32) ** np.float32(-0.75)

    @classmethod
    def fit(cls, words: Spans) -> SimilarWords:
        offsets, keys = cls._ngrams(words)
        distinct, inverse = np.unique(keys, return_inverse=True)
        matrix = Rows(offsets, inverse.astype(np.int32)).to_matrix(len(distinct))
        matrix.sum_duplicates()
        return cls(distinct, Rows.of(matrix.tocsc()), np.diff(matrix.indptr).astype(np.int32))

    def find(self, words: Spans) -> WeightedRows:
        """For each word, up to `MOST` listed words with a similarity of `LEAST` or more."""
        offsets, keys = self._ngrams(words)
        ngrams = Rows(offsets, self.table.find(keys))
        return WeightedRows(*_similar(ngrams, self.postings, self._scales, self.LEAST, self.MOST))

    @classmethod
    def _ngrams(cls, words: Spans) -> tuple[np.ndarray, np.ndarray]:
        """Without a closing s, so that short plurals match too."""
        is_plural = words.ends - words.starts > 3
        is_plural[is_plural] = words.points[words.ends[is_plural] - 1] == ord("s")
        singular = words._replace(ends=(words.ends - is_plural).astype(np.int32))
        return ngram_keys(singular, cls.LENGTH, np.ones(len(words.starts), bool))


def expand(vocabulary: Vocabulary, tokens: Tokens, of_known: WeightedRows, of_unknown: WeightedRows) -> TokenTerms:
    """Replace each token by its row: that of its id, or the next row of `of_unknown` if it is unknown or hidden."""
    ids = np.where(vocabulary.is_readable(tokens.ids), tokens.ids, np.int32(-1))
    offsets, indices, values, positions = _expand(Rows(tokens.offsets, ids), of_known, of_unknown)
    return TokenTerms(WeightedRows(offsets, indices, values), positions)


@kernel
def ngram_keys(words: Spans, length: int, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of each word's n-grams, with a mark at each end, as offsets and keys.

    A word that is not `whole` gives only its first n-gram. A word that is too short is its own one n-gram.
    """
    offsets = np.zeros(len(whole) + 1, np.int64)
    for word in range(len(whole)):
        size = min(words.ends[word] - words.starts[word], _LONGEST_WORD)
        offsets[word + 1] = offsets[word] + (max(size + 3 - length, 1) if whole[word] else 1)
    keys = np.empty(offsets[-1], np.int64)
    for word in range(len(whole)):
        start, end = words.starts[word], words.ends[word]
        for number in range(offsets[word + 1] - offsets[word]):
            state = np.uint64(0xCBF29CE484222325)  # FNV-1a
            for at in range(start - 1 + number, min(start - 1 + number + length, end + 1)):
                point = words.points[at] if start <= at < end else _BOUNDARY
                state = (state ^ np.uint64(point)) * np.uint64(0x100000001B3)
            keys[offsets[word] + number] = np.int64(state)
    return offsets, keys


@kernel
def _expand(
    tokens: Rows, of_known: WeightedRows, of_unknown: WeightedRows
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    room = len(of_unknown.indices)
    for id in tokens.indices:
        if id >= 0:
            room += of_known.offsets[id + 1] - of_known.offsets[id]
    indices, values, positions = np.empty(room, np.int32), np.empty(room, np.float32), np.empty(room, np.int32)
    offsets, count, unknown = np.zeros(len(tokens.offsets), np.int64), 0, 0
    for text in range(len(offsets) - 1):
        for position in range(tokens.offsets[text + 1] - tokens.offsets[text]):
            id = tokens.indices[tokens.offsets[text] + position]
            if id >= 0:
                for at in range(of_known.offsets[id], of_known.offsets[id + 1]):
                    indices[count], values[count], positions[count] = (
                        of_known.indices[at],
                        of_known.values[at],
                        position,
                    )
                    count += 1
            else:
                for at in range(of_unknown.offsets[unknown], of_unknown.offsets[unknown + 1]):
                    indices[count], values[count], positions[count] = (
                        of_unknown.indices[at],
                        of_unknown.values[at],
                        position,
                    )
                    count += 1
                unknown += 1
        offsets[text + 1] = count
    return offsets, indices, values, positions


@kernel
def _similar(
    ngrams: Rows, postings: Rows, scales: np.ndarray, least: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = len(ngrams.offsets) - 1
    offsets, found, similarities = (
        np.zeros(count + 1, np.int64),
        np.empty(count * most, np.int32),
        np.empty(count * most, np.float32),
    )
    shared, met = np.zeros(len(scales), np.uint8), np.empty(len(scales) + 1, np.uint32)
    seen_in = np.full(len(postings.offsets), -1, np.int32)
    for word in range(count):
        distinct = touched = 0
        for ngram in ngrams.indices[ngrams.offsets[word] : ngrams.offsets[word + 1]]:
            if ngram < 0:
                distinct += 1
            elif seen_in[ngram] != word:
                seen_in[ngram], distinct = word, distinct + 1
                for at in range(np.uint64(postings.offsets[ngram]), np.uint64(postings.offsets[ngram + 1])):
                    met[touched] = listed = np.uint32(postings.indices[at])
                    touched += int(shared[listed] == 0)
                    shared[listed] += 1
        start, kept, scale = offsets[word], 0, np.float32(distinct**-0.25)
        for listed in met[:touched]:
            similarity, shared[listed] = min(shared[listed] * scales[listed] * scale, np.float32(1)), 0
            if similarity >= least:
                kept = keep_best(
                    found[start : start + most], similarities[start : start + most], kept, listed, similarity
                )
        offsets[word + 1] = start + kept
    return offsets, found[: offsets[-1]], similarities[: offsets[-1]]
