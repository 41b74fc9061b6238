import numpy as np
import pytest
import scipy.sparse as sp

from hiergraph.text import latent
from hiergraph.text.latent import latent_word_vectors


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(40, 15), (15, 40)], ids=["tall", "wide"])
def test_the_vectors_are_the_leading_singular_vectors_in_order(monkeypatch, shape, threads):
    monkeypatch.setattr(latent, "thread_count", lambda: threads)
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    singular_values = [9, 7, 5, *np.linspace(1, 0.1, 12)]
    matrix = sp.csr_matrix(left * singular_values @ right, dtype=np.float32)
    np.testing.assert_allclose(np.abs(right[:3] @ latent_word_vectors(matrix, 3)), np.eye(3), atol=1e-3)


def test_dimensions_beyond_the_rank_are_next_to_nothing():
    copies = sp.csr_matrix([[0.6, 0.8, 0, 0]] * 3, dtype=np.float32)
    np.testing.assert_allclose(
        np.abs(latent_word_vectors(copies, 8)), [[0.6, 0, 0], [0.8, 0, 0], [0, 0, 0], [0, 0, 0]], atol=1e-3
    )
    assert not latent_word_vectors(copies * 0, 8).any()
