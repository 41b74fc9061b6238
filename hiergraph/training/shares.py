"""How likely each label is to be assigned itself, and not only through a label below it."""

import re
from collections.abc import Hashable, Iterable

import numpy as np

from hiergraph.records.counts import Counts, TrainedRecords
from hiergraph.taxonomy import Taxonomy

# A label's own documents are weighed against so many at the rate of its kind, and a kind against its wider kind.
_PRIOR_DOCUMENTS = 2
# A common label counts for no more than this many documents in the rate of its kind.
_MOST_DOCUMENTS = 3
# The shares of a leaf and of any other label, where no document says otherwise.
_LEAF_SHARE = 0.95
_INNER_SHARE = 0.3
# A namespace counts as assignable once this share of its labels' documents have them written.
_ASSIGNABLE_RATE = 0.1
# The ranker takes a share's logarithm.
_LEAST_SHARE = 1e-4
# What follows the namespace in an id.
_LAST_PART = re.compile(r"[^/#:_]*$")


def shares_of_records(taxonomy: Taxonomy, records: TrainedRecords, base: Counts) -> np.ndarray:
    """The `assigned_shares` of a model's records and base counts."""
    # A record that stops at its `complete_to_level` says nothing of what would be written on it.
    is_complete = records.limits >= taxonomy.depth
    rows = is_complete if is_complete.any() else ~is_complete
    return assigned_shares(taxonomy, base + Counts.of(records.assigned[rows], records.closed[rows]))


def assigned_shares(taxonomy: Taxonomy, counts: Counts) -> np.ndarray:
    """For each label, the share of its documents to which it was assigned, smoothed towards labels of its kind.

    A thesaurus's group headings differ from its terms by their ids' namespace, by having children, by having no other
    names, or by their level. So a heading that no training document is under is still known to be one.
    """
    is_leaf = np.diff(taxonomy.children.indptr) == 0
    namespaces = [_LAST_PART.sub("", label.id, count=1) for label in taxonomy]
    has_other_names = [
        bool(label.related) or any(name.kind != "preferred" for name in label.names) for label in taxonomy
    ]
    traits = [is_leaf.tolist(), namespaces, has_other_names, taxonomy.levels.tolist()]

    documents = counts.closed.clip(max=_MOST_DOCUMENTS)
    written = documents * counts.assigned / counts.closed.clip(min=1)
    prior = np.where(is_leaf, _LEAF_SHARE, _INNER_SHARE)
    # Each further trait makes the kinds narrower. A label is left out of its own kind's rate.
    for count in range(1, len(traits) + 1):
        kinds = _numbered(zip(*traits[:count], strict=True))
        written_on_others = _sum_by_kind(kinds, written) - written
        documents_of_others = _sum_by_kind(kinds, documents) - documents
        prior = (written_on_others + _PRIOR_DOCUMENTS * prior) / (documents_of_others + _PRIOR_DOCUMENTS)

    # A leaf holds only where it is assigned, so one of a kind that is never assigned shows only by never holding.
    kinds = _numbered(namespaces)
    assignable = _sum_by_kind(kinds, written) / _ASSIGNABLE_RATE + _PRIOR_DOCUMENTS
    assignable /= _sum_by_kind(kinds, documents) + _PRIOR_DOCUMENTS
    prior = np.where(is_leaf & (counts.closed == 0), assignable.clip(max=1), prior)

    shares = (counts.assigned + _PRIOR_DOCUMENTS * prior) / (counts.closed + _PRIOR_DOCUMENTS)
    return shares.clip(_LEAST_SHARE, 1).astype(np.float32)


def _numbered(kinds: Iterable[Hashable]) -> np.ndarray:
    """One number for all equal items."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds])


def _sum_by_kind(kinds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each label, the sum over all labels of its kind."""
    return np.bincount(kinds, values)[kinds]
