"""Which documents to label next."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hiergraph.errors import InputError, tallied
from hiergraph.inference.arguments import Texts, as_query
from hiergraph.inference.predictor import Predictor, predictor_of
from hiergraph.text.features import CorpusWords
from hiergraph.text.fingerprints import fingerprints
from hiergraph.text.latent import latent_word_vectors

if TYPE_CHECKING:
    from hiergraph.tagger import Tagger

# The most texts that are compared with each other. The time grows with the square of this number.
_POOL = 10_000
# A picked text stands for at most this many similar ones.
_NEIGHBORS = 100
# The dimensions of the latent space in which texts are compared.
_DIM = 64
# The size of the vocabulary for that space.
_MOST_WORDS = 50_000
# A text is compared by this many of its first tokens.
_MOST_TOKENS = 1000
# At this number of examples, a model's uncertainty has half of its full weight.
_HALF_TRUSTED = 200


def pick(tagger: Tagger | Predictor, texts: Texts, count: int | None = None) -> list[int]:
    """Order unlabelled texts by how much labelling them would teach a tagger.

    Each next text is the one most like those that nothing before it stands for. The more examples the tagger has, the
    more a text counts by how unsure the tagger is of it. So the order is varied at first, and later uncertain.

    Args:
        tagger: A trained tagger, with or without examples.
        texts: The texts. Of more than 10,000, that many are compared, and the rest follow by their uncertainty.
        count: How many to give; by default all.

    Returns:
        The positions of the texts, the most useful first. Copies, and texts that the tagger has learned, come last.
    """
    predictor = predictor_of(tagger)
    texts = predictor.texts_of(texts)
    if count is not None and (not isinstance(count, int | np.integer) or count < 0):
        raise InputError(f"count must be a whole number of 0 or more, got {count!r}")
    first = np.unique(fingerprints(texts), return_index=True)[1]
    fresh = np.random.default_rng(0).permutation(np.sort(first[~predictor.has_seen(texts)[first]]))
    examples = predictor.training.documents
    weights = _uncertainty(predictor, [texts[row] for row in fresh]) ** (2 * examples / (examples + _HALF_TRUSTED))
    ranked = np.argsort(-weights, kind="stable")
    pool, kept = np.sort(ranked[:_POOL]), predictor.training.kept
    similarities, covered = _similarities([texts[row] for row in fresh[pool]], [] if kept is None else kept.texts)
    order = pool[list(islice(_facility_location(similarities, covered, weights[pool]), count))]
    rest = np.setdiff1d(np.arange(len(texts)), fresh)
    return np.concatenate([fresh[order], fresh[ranked[_POOL:]], rest])[:count].tolist()


def _uncertainty(predictor: Predictor, texts: list[str]) -> np.ndarray:
    """For each text, one less the F1 that the model expects of its best answer; all 1 for a model with no examples."""
    if not texts or not predictor.is_calibrated:
        return np.ones(len(texts))
    query = as_query(predictor.taxonomy, len(texts), None, None, None, 10, predictor.assigned is not None)
    with tallied(report=False):
        scores = predictor.predict(texts, query).top(10).score_matrix()
    squares, total = (np.asarray(each.sum(1)).ravel() for each in (scores.power(2), scores))
    return 1 - squares / (total + 0.05)


def _similarities(texts: list[str], labelled: list[str]) -> tuple[sp.csr_matrix, np.ndarray]:
    """Each text's cosine with its nearest ones, and with its nearest labelled one, in a latent semantic space."""
    from sklearn.preprocessing import normalize

    if not texts:
        return sp.csr_matrix((0, 0)), np.zeros(0)
    words = CorpusWords.fit(texts + labelled, 2, _MOST_WORDS, _MOST_TOKENS).matrix
    projected = words @ latent_word_vectors(words, _DIM)
    vectors = normalize(projected - projected.mean(0)) * (words.getnnz(1) > 0)[:, None]
    own, most, parts = vectors[: len(texts)], min(_NEIGHBORS, len(texts)), []
    for block in np.array_split(own, len(own) // 1000 + 1):
        cosines = (block @ own.T).clip(min=0)
        nearest = np.argpartition(-cosines, most - 1, 1)[:, :most]
        entries = (np.take_along_axis(cosines, nearest, 1).ravel(), nearest.ravel(), np.arange(len(block) + 1) * most)
        parts.append(sp.csr_matrix(entries, cosines.shape))
    return sp.vstack(parts, "csr"), (own @ vectors[len(texts) :].T).max(1, initial=0)


def _facility_location(similarities: sp.csr_matrix, covered: np.ndarray, weights: np.ndarray) -> Iterator[int]:
    """Yield rows greedily, each for the most that it adds to the weighted `covered` similarities."""

    def entries(row: int) -> tuple[np.ndarray, np.ndarray]:
        own = slice(similarities.indptr[row], similarities.indptr[row + 1])
        return similarities.indices[own], similarities.data[own]

    def gain(row: int) -> float:
        others, values = entries(row)
        return float(weights[row] * (weights[others] @ (values - covered[others]).clip(min=0)))

    # Gains only fall, so one that is still the best when it is computed again is the best of all.
    heap = sorted((-gain(row), row) for row in range(len(weights)))
    while heap:
        row = heapq.heappop(heap)[1]
        if heap and (entry := (-gain(row), row)) > heap[0]:
            heapq.heappush(heap, entry)
        else:
            others, values = entries(row)
            covered[others] = np.maximum(covered[others], values)
            yield row
