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
from hiergraph.text.tokens import fold

_MOST_DOCUMENTS = 20_000


def starting_vectors(features: sp.csr_matrix, words: Sequence[str], dim: int, config: Config) -> Tensor:
    """A vector for each word: from the file `vectors` if there is one, else from the corpus."""
    source = corpus_vectors(features, dim) if config.vectors is None else file_vectors(config.vectors, words, dim)
    # Words and dimensions that the source lacks must not start alike.
    vectors = functional.normalize(functional.normalize(source) + 0.1 * torch.randn_like(source) / dim**0.5)
    return source.where(source.any(1, keepdim=True), vectors) if config.vectors and config.raw_vectors else vectors


def corpus_vectors(features: sp.csr_matrix, dim: int) -> Tensor:
    """The right singular vectors of a documents-by-words matrix, by one round of a randomized SVD."""
    sample = features[torch.randperm(features.shape[0])[:_MOST_DOCUMENTS].numpy()]
    rank = min(dim, *sample.shape)
    if not sample.nnz:
        return torch.zeros(features.shape[1], dim)
    transposed = sample.T.tocsr()
    basis = torch.linalg.qr(_product(sample, _product(transposed, torch.randn(sample.shape[0], rank)))).Q
    projected = _product(transposed, basis)
    squares, rotation = torch.linalg.eigh((projected.T @ projected).double())
    vectors = projected @ (rotation * squares.clamp(min=1e-6).rsqrt()).float()
    return functional.pad(vectors.flip(1), (0, dim - rank))


def file_vectors(path: Source, words: Sequence[str], dim: int) -> Tensor:
    """The words' vectors in a GloVe or word2vec text file, projected or padded to `dim`; zero where absent."""
    wanted = {word: row for row, word in enumerate(words)}
    found: dict[int, np.ndarray] = {}
    width = 0
    for number, line in enumerate(read_lines(path), 1):
        parts = line.rstrip().split(" ")
        if not line.strip() or (number == 1 and len(parts) == 2 and all(map(str.isdigit, parts))):
            continue  # word2vec's header gives the counts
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
    if not found:
        raise InputError(f"{path}: the file has no vector for any word of the corpus")
    vectors = torch.zeros(len(words), width)
    vectors[list(found)] = torch.from_numpy(np.stack(list(found.values())))
    if width > dim:
        return vectors @ torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -dim:]
    return functional.pad(vectors, (0, dim - width))


def _product(matrix: sp.csr_matrix, dense: Tensor) -> Tensor:
    columns, offsets, weights = map(torch.from_numpy, (matrix.indices, matrix.indptr, matrix.data))
    return functional.embedding_bag(
        columns, dense.contiguous(), offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
