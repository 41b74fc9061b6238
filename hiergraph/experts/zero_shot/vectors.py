"""Giving a zero-shot scorer its vectors of labels: those of their names, and the centroids of their likely texts."""

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import ArrayDict
from hiergraph.batching import budget_slices
from hiergraph.experts.zero_shot import weights
from hiergraph.experts.zero_shot.model import softmax_of_best
from hiergraph.experts.zero_shot.scorer import LATENT_WORDS, ZeroShotScorer
from hiergraph.linalg import unit_rows
from hiergraph.native import threaded
from hiergraph.scoring.dense import MOST_CELLS
from hiergraph.text.latent import latent_word_vectors

# The dimensions of the latent semantic space.
_DIM = 64
# A text counts towards the centroids of at most this many labels.
_GUESSED_LABELS = 5
# The logits are multiplied by this for a guess, so that the best label takes most of the text.
_SHARPNESS = 2
# The logit of guessing no label, on that scale. A text that fits no label well counts for little.
_NO_GUESS_LOGIT = 6.0
# Added to the length of a sum of vectors before it is scaled to unit length, so that a centroid of few texts is short.
_SHRINKAGE = 0.5
# The most characters that a thread scores at once.
_BATCH_CHARACTERS = 500_000


def latent_space(scorer: ZeroShotScorer, terms: sp.csr_matrix) -> ArrayDict:
    """The scorer's arrays for a latent semantic space of the commonest words of some texts. The centroids are 0."""
    words = terms[:, : min(len(scorer.terms.tfidf.idf), LATENT_WORDS)]
    vectors = latent_word_vectors(words, _DIM)
    return {
        "word_vectors": vectors,
        "centre": (words @ vectors).mean(0),
        "centroids": np.zeros((len(scorer.taxonomy), vectors.shape[1]), np.float32),
    }


def with_encoded_names(scorer: ZeroShotScorer, names: np.ndarray, texts: np.ndarray | None) -> ZeroShotScorer:
    """A copy that also compares an encoder's vector of a text with that of each label's name.

    Args:
        scorer: The scorer.
        names: The encoder's vector of each label's name.
        texts: Its vectors of some texts, if there are any. A name that is like most of them gets a lower bias.
    """
    mean_similarities = np.zeros_like(scorer.biases) if texts is None else names @ texts.mean(0)
    breadth = _breadth(0 if texts is None else len(texts), len(names))
    weight = np.float32(weights.ENCODED_NAME * (1 + breadth) / 2)
    biases = scorer.biases + weight * (weights.ENCODED_MEAN_SIMILARITY * mean_similarities + weights.ENCODED_BIAS)
    return scorer.changed({"encoded": weight * names, "biases": biases})


def with_centroids(
    scorer: ZeroShotScorer, texts: list[str], terms: sp.csr_matrix, encoded: np.ndarray | None
) -> ZeroShotScorer:
    """A copy that has guessed the labels of some texts, and also compares a text with each label's centroid of them.

    Args:
        scorer: A scorer that has a latent space.
        texts: The texts.
        terms: Their terms.
        encoded: An encoder's vectors of them, if the scorer uses one.
    """
    guesses = _guess_labels(scorer, texts, encoded)
    arrays = {"centroids": np.float32(weights.LATENT_CENTROID) * _centroids(guesses, scorer.latent(terms))}
    if encoded is not None:
        centre = encoded.mean(0)
        centroids = np.float32(weights.ENCODED_CENTROID) * _centroids(guesses, unit_rows(encoded - centre))
        arrays["encoded"] = scorer.encoded + centroids
        # Texts are not centred when they are scored, so the bias makes up for it.
        arrays["biases"] = scorer.biases - centroids @ centre
    return scorer.changed(arrays)


def _guess_labels(scorer: ZeroShotScorer, texts: list[str], encoded: np.ndarray | None) -> sp.csr_matrix:
    """`[texts, labels]`: the probabilities of each text's few best labels."""

    def guess(rows: slice) -> sp.csr_matrix:
        logits = scorer.logits(texts[rows], None if encoded is None else encoded[rows])
        return softmax_of_best(_SHARPNESS * logits, _GUESSED_LABELS, rest=_NO_GUESS_LOGIT)

    batch_size = max(MOST_CELLS // len(scorer.taxonomy), 1)
    return sp.vstack(threaded(guess, budget_slices(map(len, texts), _BATCH_CHARACTERS, batch_size)), "csr")


def _centroids(guesses: sp.csr_matrix, vectors: np.ndarray) -> np.ndarray:
    """The direction of each label's texts. It is shorter where the label has few, and where the labels are narrow."""
    num_texts, num_labels = guesses.shape
    sums = guesses.T @ vectors
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return (_breadth(num_texts, num_labels) * sums / (lengths + _SHRINKAGE)).astype(np.float32)


def _breadth(num_texts: int, num_labels: int) -> float:
    """How broad the labels seem to be, from 0 with no text for a label to 1 with about 50.

    Vectors count more for broad labels: related words find a broad topic, but blur a specific term.
    """
    return min(float(np.log1p(num_texts / num_labels)) / 4, 1)
