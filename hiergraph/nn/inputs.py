"""The tensors of a training step: embedding tables, sampled terms, and sparse rows made dense."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hiergraph.layers.sparse import SparseRows
from hiergraph.models.settings import Config
from hiergraph.native import kernel

# Dropout eases off on a text that it would leave with fewer words.
_SPARED_WORDS = 16


def dense(rows: SparseRows) -> Tensor:
    """Sparse rows as a dense tensor, on their device."""
    empty = rows.weights.new_zeros(len(rows.offsets) - 1, rows.width)
    return empty.index_put_((rows.rows, rows.columns), rows.weights)


def embedding_table(weights: Tensor, config: Config) -> nn.Embedding:
    """A table whose gradient holds only the rows that a batch used, unless AdamW is to train it."""
    return nn.Embedding.from_pretrained(weights, freeze=False, sparse=config.embedding_rate is not None)


def sample_terms(matrix: sp.csr_matrix, rows: np.ndarray, dropout: float) -> tuple[Tensor, SparseRows]:
    """The columns that these rows keep after dropout, and the rows over those columns alone."""
    noise = torch.rand(int((matrix.indptr[rows + 1] - matrix.indptr[rows]).sum())).numpy()
    parts = _sample(matrix.indptr, matrix.indices, matrix.data, rows, matrix.shape[1], noise, dropout)
    terms, offsets, columns, weights = map(torch.from_numpy, parts)
    return terms, SparseRows(offsets, columns, weights, len(terms))


@kernel
def _sample(
    starts: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    width: int,
    noise: np.ndarray,
    dropout: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    offsets, columns = np.zeros(len(rows) + 1, np.int64), np.empty(len(noise), np.int64)
    weights, place = np.empty(len(noise), np.float32), np.zeros(width, np.int32)
    drawn = kept = 0
    for number, row in enumerate(rows):
        rate = min(dropout, max(1 - _SPARED_WORDS / (starts[row + 1] - starts[row]), dropout / 3))
        for at in range(starts[row], starts[row + 1]):
            if noise[drawn] >= rate:
                columns[kept], weights[kept] = indices[at], data[at] / (1 - rate)
                place[indices[at]] = 1
                kept += 1
            drawn += 1
        offsets[number + 1] = kept
    terms = np.flatnonzero(place)
    place[terms] = np.arange(len(terms))
    return terms, offsets, place[columns[:kept]].astype(np.int64), weights[:kept]
