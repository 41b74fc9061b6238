"""Which labels `learn` and `update` have changed since training, and so need evidence of their own for a promise.

A precision is a mean. Labels that were changed could be wrong half the time, and hardly move the mean of all.
"""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np

from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.thresholds import Group
from hiergraph.records.table import RecordTable
from hiergraph.scoring.reading import Reading
from hiergraph.taxonomy import Taxonomy, reach

# Lessons have changed a label once they make this share of its records.
_LEAST_TAUGHT_SHARE = 0.05
# In a model that was calibrated again, they must also make this many times their share of all records, and this many
# standard deviations more. Nearly all of a label's records is always enough.
_OVERREPRESENTED = 2
_DEVIATIONS = 3
_NEARLY_ALL = 0.9
# A text with this score for such a label is like those lessons.
_LIKE_LESSONS = 0.1


class LabelGroups(NamedTuple):
    """The `Group` of each label, and a mask of the labels that lessons have changed."""

    groups: np.ndarray
    is_taught: np.ndarray

    def of_entries(self, predictions: Predictions) -> np.ndarray:
        """The group of each scored label."""
        groups = self.groups[predictions.columns]
        if self.is_taught.any():
            rows = predictions.rows
            is_like_lessons = np.zeros(len(predictions.offsets) - 1, bool)
            is_like_lessons[rows[self.is_taught[predictions.columns] & (predictions.scores >= _LIKE_LESSONS)]] = True
            groups[(groups == Group.USUAL) & is_like_lessons[rows]] = Group.BESIDE_TAUGHT
        return groups


def taught_labels(
    table: RecordTable, taxonomy: Taxonomy, support: np.ndarray, reading: Reading, lessons_share: float
) -> np.ndarray:
    """A mask of the labels that lessons have changed. `lessons_share` is the share that any label may have of them."""
    lessons = table.labels[table.is_lesson]
    taught = reading.truth(lessons, reach(lessons, taxonomy.parents)).getnnz(0)
    expected = lessons_share * support
    unusual = np.maximum(_OVERREPRESENTED * expected, expected + _DEVIATIONS * np.sqrt(expected))
    return taught > np.clip(unusual, _LEAST_TAUGHT_SHARE * support, _NEARLY_ALL * support)


def regrouped_labels(mapping: TaxonomyMapping, reading: Reading) -> np.ndarray:
    """A mask of the merged labels and, closed, of those that have gained or lost any of the model's labels below."""
    is_merged = mapping.forward.getnnz(0) > 1
    if reading is Reading.ASSIGNED:
        return is_merged
    former = reach(mapping.only_kept.copy(), mapping.scorer.taxonomy.parents) @ mapping.forward
    present = reach(mapping.forward, mapping.taxonomy.parents)
    differences = mapping.only_kept @ (former != present)
    return is_merged | (np.asarray(differences.sum(0)).ravel() > 0)


def new_label_ids(taxonomy: Taxonomy, is_added: np.ndarray) -> dict[Reading, tuple[str, ...]]:
    """For each reading, the labels that records from before an update cannot judge, given those that it added.

    As assigned, those are also the parents, which a cataloguer now writes less often. Closed, an added label
    with a former one below it is not among them.
    """
    has_added_child = taxonomy.parents[is_added].getnnz(0) > 0
    has_former_below = reach(taxonomy.parents[~is_added], taxonomy.parents).getnnz(0) > 0
    masks = {Reading.CLOSED: is_added & ~has_former_below, Reading.ASSIGNED: is_added | has_added_child}
    return {reading: tuple(compress(taxonomy.ids, mask)) for reading, mask in masks.items()}
