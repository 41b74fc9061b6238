"""Starting vectors for words."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.errors import InputError
from hiergraph.io.files import Source, read_lines
from hiergraph.models.settings import Config
from hiergraph.text.latent import latent_word_vectors
from hiergraph.text.tokens import fold

# Starting vectors need only be rough, so they come from a sample of at most this many documents.
_MOST_DOCUMENTS = 20_000
# The length of the noise that is added to a unit vector.
_NOISE = 0.1


def starting_vectors(features: sp.csr_matrix, words: Sequence[str], dim: int, config: Config) -> Tensor:
    """A vector for each word: from the file that the setting `vectors` names, or else from the corpus's TF-IDF."""
    source = corpus_vectors(features, dim) if config.vectors is None else file_vectors(config.vectors, words, dim)
    # Words and dimensions that the source lacks must not start alike.
    vectors = functional.normalize(functional.normalize(source) + _NOISE * torch.randn_like(source) / dim**0.5)
    if config.vectors and config.raw_vectors:
        return source.where(source.any(1, keepdim=True), vectors)
    return vectors


def corpus_vectors(features: sp.csr_matrix, dim: int) -> Tensor:
    """The latent semantic vectors of the words of a documents-by-words matrix, padded to `dim`. Torch seeds them."""
    sample = features[torch.randperm(features.shape[0])[:_MOST_DOCUMENTS].numpy()]
    if not sample.nnz:
        return torch.zeros(features.shape[1], dim)
    vectors = latent_word_vectors(sample, dim, rounds=1, seed=int(torch.randint(2**31, ())))
    return functional.pad(torch.from_numpy(vectors), (0, dim - vectors.shape[1]))


def file_vectors(path: Source, words: Sequence[str], dim: int) -> Tensor:
    """The words' vectors in a GloVe or word2vec text file, projected or padded to `dim`; zero where absent."""
    found = _read_vectors(path, words)
    if not found:
        raise InputError(f"{path}: the file has no vector for any word of the corpus")
    known = torch.from_numpy(np.stack(list(found.values())))
    width = known.shape[1]
    vectors = torch.zeros(len(words), width)
    vectors[list(found)] = known
    if width > dim:
        strongest_axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -dim:]
        return vectors @ strongest_axes
    return functional.pad(vectors, (0, dim - width))


def _read_vectors(path: Source, words: Sequence[str]) -> dict[int, np.ndarray]:
    """The vectors that a GloVe or word2vec text file has for some words, by each word's position."""
    wanted = {word: row for row, word in enumerate(words)}
    found = {}
    width = 0
    for number, line in enumerate(read_lines(path), 1):
        parts = line.rstrip().split(" ")
        is_word2vec_header = number == 1 and len(parts) == 2 and all(map(str.isdigit, parts))
        if is_word2vec_header or not line.strip():
            continue
        width = width or len(parts) - 1
        try:
            if not 0 < width < len(parts):
                raise ValueError
            # GloVe.840B has a few words with spaces inside. Of several spellings, the first is the commonest.
            row = wanted.pop(fold(" ".join(parts[:-width])), None)
            if row is not None:
                found[row] = np.asarray_chkfinite(parts[-width:], np.float32)
        except ValueError:
            raise InputError(f"{path}: line {number}: expected a word and {width or 'its'} numbers") from None
    return found
