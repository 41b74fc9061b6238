"""Find the words of a list that another word is a form or a compound of."""

from __future__ import annotations

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.linalg import keep_best
from hiergraph.native import kernel
from hiergraph.text.keys import KeyTable
from hiergraph.text.subwords import ngram_keys
from hiergraph.text.tokens import Spans

# Words are compared by their character n-grams of this length.
_NGRAM_LENGTH = 4
# Words with a lower similarity are taken to be unrelated.
_LEAST_SIMILARITY = 0.5
# A word is given at most this many similar ones.
_MOST_SIMILAR = 4
# A word of up to this many letters keeps its closing s, as "gas" does.
_SHORT_WORD = 3


class SimilarWords:
    """Finds, for any word, the words of a list that it is a form or a compound of.

    The similarity is `shared / (listed ** 0.75 * own ** 0.25)`. These are the numbers of 4-grams that the two words
    share, that the listed word has, and that the word itself has. So a listed word must be there nearly whole, and an
    ending or another stem beside it costs little.

    Args:
        keys: The hash of each 4-gram.
        postings: For each 4-gram, the listed words that have it.
        sizes: The number of 4-grams of each listed word.
    """

    def __init__(self, keys: np.ndarray, postings: Rows, sizes: np.ndarray) -> None:
        self.table = KeyTable(keys)
        self.postings = postings
        self.sizes = sizes
        self._listed_scales = sizes.clip(min=1).astype(np.float32) ** np.float32(-0.75)

    @classmethod
    def fit(cls, words: Spans) -> SimilarWords:
        """Index a list of words by their 4-grams."""
        offsets, keys = _singular_ngram_keys(words)
        distinct, ngram_ids = np.unique(keys, return_inverse=True)
        matrix = Rows(offsets, ngram_ids.astype(np.int32)).to_matrix(len(distinct))
        matrix.sum_duplicates()
        return cls(distinct, Rows.of(matrix.tocsc()), np.diff(matrix.indptr).astype(np.int32))

    def find(self, words: Spans) -> WeightedRows:
        """For each word, the most similar listed words with their similarities, best first."""
        offsets, keys = _singular_ngram_keys(words)
        return _most_similar(Rows(offsets, self.table.find(keys)), self.postings, self._listed_scales)


def _singular_ngram_keys(words: Spans) -> tuple[np.ndarray, np.ndarray]:
    """The `ngram_keys` of words without their closing s, so that short plurals match too."""
    is_plural = words.ends - words.starts > _SHORT_WORD
    is_plural[is_plural] = words.points[words.ends[is_plural] - 1] == ord("s")
    singular = words._replace(ends=(words.ends - is_plural).astype(np.int32))
    return ngram_keys(singular, _NGRAM_LENGTH, np.ones(len(words.starts), bool))


@kernel
def _most_similar(ngrams: Rows, postings: Rows, listed_scales: np.ndarray) -> WeightedRows:
    """For each word's n-grams, of which -1 is in no listed word, the listed words that share the most of them."""
    num_words = len(ngrams.offsets) - 1
    offsets = np.zeros(num_words + 1, np.int64)
    found = np.empty(num_words * _MOST_SIMILAR, np.int32)
    similarities = np.empty(num_words * _MOST_SIMILAR, np.float32)
    # The listed words that share an n-gram with the current word, and how many each listed word shares.
    candidates = np.empty(len(listed_scales) + 1, np.uint32)
    shared = np.zeros(len(listed_scales), np.uint8)
    # The last word that had each n-gram, so that a repeated one counts once.
    seen_in = np.full(len(postings.offsets), -1, np.int32)
    for word in range(num_words):
        num_ngrams = 0
        num_candidates = 0
        for ngram in ngrams.indices[ngrams.offsets[word] : ngrams.offsets[word + 1]]:
            if ngram < 0:
                num_ngrams += 1
            elif seen_in[ngram] != word:
                seen_in[ngram] = word
                num_ngrams += 1
                # Unsigned indices spare numba the test for negative ones.
                for at in range(np.uint64(postings.offsets[ngram]), np.uint64(postings.offsets[ngram + 1])):
                    listed = np.uint32(postings.indices[at])
                    candidates[num_candidates] = listed
                    num_candidates += int(shared[listed] == 0)
                    shared[listed] += 1
        own_scale = np.float32(num_ngrams**-0.25)
        start = offsets[word]
        stop = start + _MOST_SIMILAR
        kept = 0
        for listed in candidates[:num_candidates]:
            similarity = min(shared[listed] * listed_scales[listed] * own_scale, np.float32(1))
            shared[listed] = 0
            if similarity >= _LEAST_SIMILARITY:
                kept = keep_best(found[start:stop], similarities[start:stop], kept, listed, similarity)
        offsets[word + 1] = start + kept
    return WeightedRows(offsets, found[: offsets[-1]], similarities[: offsets[-1]])
