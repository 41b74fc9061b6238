"""Validation data for users who bring none."""

from collections.abc import Hashable, Sequence

import numpy as np
import scipy.sparse as sp

_SHARE, _MOST = 0.1, 3000


def hold_out(labels: sp.csr_matrix, generator: np.random.Generator) -> np.ndarray:
    """A mask of about a tenth of the documents, and leaves every label at least one example."""
    left, held = labels.getnnz(0), np.zeros(labels.shape[0], bool)
    room = min(int(_SHARE * len(held)), _MOST)
    for row in generator.permutation(len(held)):
        columns = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
        if room and (left[columns] > 1).all():
            left[columns] -= 1
            held[row] = True
            room -= 1
    return held


def folds(texts: Sequence[Hashable], count: int, generator: np.random.Generator) -> list[np.ndarray]:
    """A mask for each of up to `count` folds. Copies of one text share a fold, so that none is seen beforehand."""
    numbers: dict[Hashable, int] = {}
    groups = np.array([numbers.setdefault(text, len(numbers)) for text in texts])
    fold = (generator.permutation(len(numbers)) % count)[groups]
    return [fold == each for each in range(min(count, len(numbers)))] if len(numbers) > 1 else []
