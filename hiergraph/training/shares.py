"""How likely each label is to be assigned itself, and not only through a label below it."""

import re

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.taxonomy import Label, Taxonomy

# A label's own documents are weighed against so many at the rate of its kind, and a kind against its wider kind.
_PRIOR_DOCUMENTS = 2
# A common label counts for no more than this many documents in the rate of its kind.
_MOST_DOCUMENTS = 3
_LAST_PART = re.compile(r"[^/#:_]*$")


def assigned_shares(taxonomy: Taxonomy, corpus: Corpus) -> np.ndarray:
    """For each label, the share of its documents to which it was assigned, smoothed towards labels of its kind.

    A thesaurus's group headings differ from its terms by their ids' namespace, by having children, by having no other
    names, or by their level. So a heading that no training document is under is still known to be one.
    """
    # A document that stops at its `complete_to_level` says nothing of what would be written on it.
    complete = corpus.matrices.limits >= taxonomy.depth
    rows = complete if complete.any() else ~complete
    closed, assigned = corpus.matrices.closed[rows].getnnz(0), corpus.matrices.assigned[rows].getnnz(0)
    is_leaf, weights = np.diff(taxonomy.children.indptr) == 0, closed.clip(max=_MOST_DOCUMENTS)
    own = weights * assigned / closed.clip(min=1)
    traits = [is_leaf.tolist(), *zip(*map(_traits, taxonomy), strict=True), taxonomy.levels.tolist()]
    shares = np.where(is_leaf, 0.95, 0.3)
    for count in range(1, len(traits) + 1):
        numbers: dict[tuple, int] = {}
        kinds = np.array([numbers.setdefault(kind, len(numbers)) for kind in zip(*traits[:count], strict=True)])
        # Each label is left out of its own kind's rate.
        others, total = np.bincount(kinds, own)[kinds] - own, np.bincount(kinds, weights)[kinds] - weights
        shares = (others + _PRIOR_DOCUMENTS * shares) / (total + _PRIOR_DOCUMENTS)
    # A leaf holds only where it is assigned, so one of a kind that is never assigned shows only by never holding.
    shares = np.where(is_leaf & (closed == 0), _namespace_rates(traits[1], own, weights), shares)
    return ((assigned + _PRIOR_DOCUMENTS * shares) / (closed + _PRIOR_DOCUMENTS)).clip(1e-4, 1).astype(np.float32)


def updated_shares(shares: np.ndarray, before: np.ndarray, closed: np.ndarray, assigned: np.ndarray) -> np.ndarray:
    """The shares after each label has gained documents, to some of which it was assigned. `before` is its support."""
    weights = before + _PRIOR_DOCUMENTS
    return ((shares * weights + assigned) / (weights + closed)).clip(1e-4, 1).astype(np.float32)


def _namespace_rates(namespaces: tuple[str, ...], own: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Near 0 for the labels of a namespace in which many hold and none is assigned, and otherwise near 1."""
    kinds = np.unique(namespaces, return_inverse=True)[1]
    assigned, total = np.bincount(kinds, own)[kinds], np.bincount(kinds, weights)[kinds]
    return ((10 * assigned + _PRIOR_DOCUMENTS) / (total + _PRIOR_DOCUMENTS)).clip(max=1)


def _traits(label: Label) -> tuple[str, bool]:
    """The namespace of a label's id, and whether it has other names or related labels."""
    has_more = label.related or any(name.kind != "preferred" for name in label.names)
    return _LAST_PART.sub("", label.id, count=1), bool(has_more)
