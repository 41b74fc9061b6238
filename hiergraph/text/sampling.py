"""Choosing which unlabelled texts to train with."""

from collections.abc import Sequence

import numpy as np

from hiergraph.text.fingerprints import fingerprints

# This many unlabelled texts are enough for the weights and the starting vectors of words.
MOST_UNLABELLED = 5000


def sample_rows(texts: Sequence[str], most: int) -> np.ndarray:
    """The rising positions of at most `most` distinct texts: those with the smallest fingerprints.

    So the sample does not depend on the texts' order, and one more text replaces at most one other.
    """
    _, first_copies = np.unique(fingerprints(texts), return_index=True)
    return np.sort(first_copies[:most])
