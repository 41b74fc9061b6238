import numpy as np
import pytest
import scipy.sparse as sp

from hiergraph import InputError
from hiergraph.nn.word_vectors import corpus_vectors, file_vectors


@pytest.mark.parametrize("header", ["", "3 2\n"], ids=["glove", "word2vec"])
def test_a_vector_file_is_matched_in_any_case_and_padded(tmp_path, header):
    (tmp_path / "v.txt").write_text(f"{header}Cat 1 2\ncat 7 7\n. . . 5 5\ndog 3 4 \n")
    assert file_vectors(tmp_path / "v.txt", ["dog", "eel", "cat"], 3).tolist() == [[3, 4, 0], [0, 0, 0], [1, 2, 0]]


@pytest.mark.parametrize(("text", "cause"), [("cat 1 2\ndog 1\n", "line 2"), ("eel 1 2\n", "no vector for any word")])
def test_a_bad_vector_file_is_refused(tmp_path, text, cause):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        file_vectors(tmp_path / "v.txt", ["cat", "dog"], 2)


def test_corpus_vectors_are_the_singular_vectors_of_a_matrix_of_low_rank():
    random = np.random.default_rng(0)
    matrix = (random.normal(size=(30, 3)) @ random.normal(size=(3, 12))).astype(np.float32)
    ours = corpus_vectors(sp.csr_matrix(matrix), 3).numpy()
    np.testing.assert_allclose(np.abs(np.linalg.svd(matrix)[2][:3] @ ours), np.eye(3), atol=1e-3)
