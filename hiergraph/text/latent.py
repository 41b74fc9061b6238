"""Latent semantic analysis: words that stand in the same texts get similar vectors."""

import numpy as np
import scipy.sparse as sp

# Rounds of power iteration. The vectors need only be rough, and each round reads the matrix twice.
_ROUNDS = 2


def latent_word_vectors(words: sp.csr_matrix, dim: int) -> np.ndarray:
    """A vector of at most `dim` numbers for each column of a texts-by-words matrix: its right singular vectors."""
    from sklearn.utils.extmath import randomized_svd

    _, _, components = randomized_svd(words, min(dim, *words.shape), n_iter=_ROUNDS, random_state=0)
    return components.T.astype(np.float32)
