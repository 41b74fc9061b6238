"""Latent semantic analysis: words that occur in the same texts get similar vectors."""

from itertools import pairwise

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from hiergraph.arrays import WeightedRows
from hiergraph.linalg import embedding_bag
from hiergraph.native import thread_count, threaded

# The floor of a squared singular value. Without it, a matrix of low rank would lead to a division by zero.
_LEAST_SQUARE = 1e-6


def latent_word_vectors(words: sp.csr_matrix, dim: int, *, rounds: int = 3, seed: int = 0) -> np.ndarray:
    """A vector for each word: the leading right singular vectors of a matrix, by a randomized SVD.

    scikit-learn's `randomized_svd` finds the same vectors, but takes more than twice as long.

    Args:
        words: A float32 matrix, `[texts, words]`.
        dim: The number of dimensions. A matrix with fewer rows or columns gives that many.
        rounds: Rounds of power iteration. Each reads the matrix twice, and makes the vectors more exact.
        seed: The seed of the random start.

    Returns:
        `[words, dimensions]`, with the strongest dimension first.
    """
    by_text = WeightedRows.of(words)
    by_word = WeightedRows.of(words.tocsc())
    rank = min(dim, *words.shape)
    basis = np.random.default_rng(seed).standard_normal((words.shape[0], rank), np.float32)
    for _ in range(rounds):
        basis, _ = scipy.linalg.qr(_product(by_text, _product(by_word, basis)), mode="economic", check_finite=False)
    projected = _product(by_word, basis)
    # The SVD of a tall matrix follows from the eigenvectors of its small Gram matrix.
    squares, rotation = np.linalg.eigh((projected.T @ projected).astype(np.float64))
    rotation /= np.sqrt(squares.clip(min=_LEAST_SQUARE))
    return projected @ np.fliplr(rotation).astype(np.float32)


def _product(rows: WeightedRows, dense: np.ndarray) -> np.ndarray:
    """The product of a sparse matrix with a dense one, on all threads."""
    dense = np.ascontiguousarray(dense)
    bounds = np.linspace(0, len(rows.offsets) - 1, thread_count() + 1).astype(int)
    parts = [rows._replace(offsets=rows.offsets[start : stop + 1]) for start, stop in pairwise(bounds)]
    return np.concatenate(threaded(lambda part: embedding_bag(part, dense), parts))
