"""Validation documents that share no text with the training documents."""

from collections.abc import Hashable, Sequence

import numpy as np
import scipy.sparse as sp

from hiergraph.corpus import Corpus
from hiergraph.errors import warn_count
from hiergraph.text.fingerprints import fingerprints

_SHARE, _MOST = 0.1, 3000


def hold_out(corpus: Corpus, generator: np.random.Generator) -> np.ndarray:
    """A mask of about a tenth of the documents. Copies of a text stay together, and every label keeps an example."""
    labels, groups = corpus.matrices.closed, np.unique(fingerprints(corpus.texts), return_inverse=True)[1]
    copies = sp.csr_matrix((np.ones(len(groups), np.int32), (groups, np.arange(len(groups)))))
    counts = copies @ labels.astype(np.int32)
    left, held = labels.getnnz(0), np.zeros(counts.shape[0], bool)
    room = min(int(_SHARE * len(held)), _MOST)
    for group in generator.permutation(len(held)):
        own = slice(counts.indptr[group], counts.indptr[group + 1])
        if room and (left[counts.indices[own]] > counts.data[own]).all():
            left[counts.indices[own]] -= counts.data[own]
            held[group] = True
            room -= 1
    return held[groups]


def without_copies(corpus: Corpus) -> Corpus:
    """The first of the documents that have one text and the same labels. Copies would make figures look surer."""
    labels = (
        row.tobytes() for row in np.split(corpus.matrices.assigned.indices, corpus.matrices.assigned.indptr[1:-1])
    )
    first: dict[tuple[int, bytes], int] = {}
    for row, key in enumerate(zip(fingerprints(corpus.texts).tolist(), labels, strict=True)):
        first.setdefault(key, row)
    return corpus.subset(np.array(list(first.values())))


def without_training_texts(validation: Corpus, training: Corpus) -> Corpus | None:
    """The validation documents whose texts are new, if any are. The others are counted in a warning."""
    seen = np.isin(fingerprints(validation.texts), fingerprints(training.texts))
    warn_count(int(seen.sum()), "validation text", "left out {} that also stood among the training texts")
    return None if seen.all() else validation.subset(np.flatnonzero(~seen))


def folds(texts: Sequence[Hashable], count: int, generator: np.random.Generator) -> list[np.ndarray]:
    """A mask for each of up to `count` folds. Copies of one text share a fold, so that none is seen beforehand."""
    numbers: dict[Hashable, int] = {}
    groups = np.array([numbers.setdefault(text, len(numbers)) for text in texts], int)
    fold = (generator.permutation(len(numbers)) % count)[groups]
    return [fold == each for each in range(min(count, len(numbers)))] if len(numbers) > 1 else []
