"""Pointwise mutual information of words over sliding windows, without listing the windows."""

import numpy as np
import scipy.sparse as sp

from hiergraph.native import kernel, threaded
from hiergraph.text import Tokens

# The words of one job, and the most cells in its table of partners.
_WORDS_AT_ONCE, _MOST_CELLS = 512, 4_000_000


def positive_pmi(tokens: Tokens, num_words: int, window: int, most: int | None) -> sp.csr_matrix:
    """Return a words-by-words matrix with each word's `most` highest positive PMI values.

    PMI is `log(p(i, j) / (p(i) p(j)))`, with `p` a share of the windows. A pair must share more than `window`
    windows: a single chance co-occurrence gives fewer, and would otherwise rank first. Without `most`, every
    positive value is kept.
    """
    ids = np.where(tokens.ids < num_words, tokens.ids, -1)
    first, last = _own_windows(ids, tokens.offsets, num_words, window)
    windows = np.maximum(tokens.lengths - window + 1, np.minimum(tokens.lengths, 1)).sum()
    holding = np.bincount(ids + 1, np.maximum(last - first + 1, 0), num_words + 1)[1:]
    places = np.argsort(ids, kind="stable")
    bounds = np.cumsum(np.bincount(ids + 1, minlength=num_words + 1))
    width, least = (max(min(most, num_words), 1), window) if most else (max(num_words, 1), 0)
    jobs = max(num_words // _WORDS_AT_ONCE, num_words * width // _MOST_CELLS) + 1

    def pick(job: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        words = np.arange(job, num_words, jobs)  # common words come first, and each job gets some
        partners, weights = np.zeros((len(words), width), np.int32), np.zeros((len(words), width), np.float32)
        _pick(words, ids, first, last, places, bounds, holding, windows, window, least, partners, weights)
        rows, slots = weights.nonzero()
        return weights[rows, slots], words[rows], partners[rows, slots]

    weights, rows, columns = map(np.concatenate, zip(*threaded(pick, range(jobs)), strict=True))
    return sp.csr_matrix((weights, (rows, columns)), (num_words, num_words))


@kernel
def _own_windows(ids: np.ndarray, offsets: np.ndarray, num_words: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Find, for each token, the range of window starts in which it is the first occurrence of its word.

    One word's ranges never overlap, so two words share as many windows as their ranges have in common.
    """
    first, last = np.ones(len(ids), np.int64), np.zeros(len(ids), np.int64)
    previous = np.full(num_words, -1, np.int64)
    for text in range(len(offsets) - 1):
        start, stop = offsets[text], offsets[text + 1]
        for at in range(start, stop):
            if ids[at] >= 0:
                first[at] = max(start, at - window + 1, previous[ids[at]] + 1)
                last[at] = min(at, max(start, stop - window))
                previous[ids[at]] = at
    return first, last


@kernel
def _pick(
    words: np.ndarray,
    ids: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
    holding: np.ndarray,
    windows: int,
    window: int,
    least: int,
    partners: np.ndarray,
    weights: np.ndarray,
) -> None:
    shared, met = np.zeros(len(holding), np.int64), np.empty(len(holding), np.int32)
    for row, word in enumerate(words):
        count = 0
        for at in places[bounds[word] : bounds[word + 1]]:
            for other in range(first[at], min(last[at] + window, len(ids))):
                overlap = min(last[at], last[other]) - max(first[at], first[other]) + 1
                if overlap > 0 and ids[other] != word:
                    if shared[ids[other]] == 0:
                        met[count] = ids[other]
                        count += 1
                    shared[ids[other]] += overlap
        weakest = filled = 0
        for partner in met[:count]:
            if shared[partner] > least:
                pmi = np.log(shared[partner] / holding[word] * windows / holding[partner])
                if pmi > weights[row, weakest]:
                    partners[row, weakest], weights[row, weakest], filled = partner, pmi, filled + 1
                    weakest = filled if filled < weights.shape[1] else int(np.argmin(weights[row]))
            shared[partner] = 0
