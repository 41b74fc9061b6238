"""Which pairs of a document and a label are known, where a document's labels are incomplete.

A label is known for a document down to the document's limit. Below it, only the labels that the document has or
rejects are known.
"""

import numpy as np
import scipy.sparse as sp

from hiergraph.taxonomy import Taxonomy

# How many other false labels a rejected one counts for. Someone has looked at it, which is not so for all of those.
REJECTED_WEIGHT = 5


def unknown_cells(taxonomy: Taxonomy, stated: sp.csr_matrix, limits: np.ndarray) -> sp.csr_matrix:
    """Mark each document's unknown labels. `stated` marks those that it has or rejects."""
    below_limit = sp.csr_matrix(taxonomy.levels > np.arange(taxonomy.depth + 1)[:, None])
    return (below_limit[limits] > stated).sorted_indices()


def known_counts(taxonomy: Taxonomy, stated: sp.csr_matrix, limits: np.ndarray) -> np.ndarray:
    """For each label, the number of documents for which it is known. `stated` marks those that they have or reject."""
    complete = len(limits) - np.searchsorted(np.sort(limits), taxonomy.levels)
    rows, columns = stated.nonzero()
    return complete + np.bincount(columns[taxonomy.levels[columns] > limits[rows]], minlength=len(taxonomy))
