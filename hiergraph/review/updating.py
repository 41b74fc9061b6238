"""Moving a trained model to a new version of its taxonomy."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hiergraph.errors import InputError
from hiergraph.experts.zero_shot.build import for_added_labels
from hiergraph.experts.zero_shot.feedback import with_feedback_of
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer
from hiergraph.inference.groups import new_label_ids
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.predictor import Predictor, predictor_of
from hiergraph.records.lesson import in_next_edition
from hiergraph.review.successors import Changes, changes_between, find_successors, with_former_ids
from hiergraph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from hiergraph.tagger import Tagger


def update(tagger: Tagger, taxonomy: Taxonomy, *, mapping: Mapping[str, str] | None = None) -> tuple[Tagger, Changes]:
    """Move a tagger to a new version of its taxonomy, without training again. The old tagger stays as it is.

    Its precision is measured again on the validation records in its store.

    Args:
        tagger: A trained tagger.
        taxonomy: The new version.
        mapping: The new label of each old one that was merged or got another id. Without an entry, an old label
            goes to the label that has its id, or has it as an alias, or is the only newcomer with its name.

    Returns:
        A tagger that answers in the new taxonomy, and what changed.
    """
    from hiergraph.training.evidence import measured_again

    predictor = predictor_of(tagger)
    old = predictor.taxonomy
    successors = find_successors(old, taxonomy, mapping or {})
    if not successors:
        raise InputError("the new taxonomy has none of the model's labels; map the old ids to the new ones (--map)")
    changes = changes_between(old, taxonomy, successors)
    taxonomy = with_former_ids(old, taxonomy, successors)
    targets = np.array([*(taxonomy.column(successors[id]) if id in successors else -1 for id in old.ids), -1])
    trained = predictor.mapping.targets if predictor.mapping else np.arange(len(old))
    updated = copy.copy(tagger).set_params(taxonomy=taxonomy)
    moves = TaxonomyMapping(predictor.scorer, taxonomy, targets[trained])
    if len(moves.added):
        moves.zero_shot = _scorer_of_added(predictor, moves, targets)
    kept = np.flatnonzero(targets >= 0)
    follows = sp.csr_matrix((np.ones(len(kept), bool), (kept, targets[kept])), (len(old), len(taxonomy)))
    private = replace(predictor.private, log=in_next_edition(predictor.private.log, old, taxonomy, successors))
    earlier = predictor.training.new_labels
    new_labels = {
        reading: tuple(sorted({*ids, *(successors[id] for id in earlier.get(reading, ()) if id in successors)}))
        for reading, ids in new_label_ids(taxonomy, is_added=follows.getnnz(0) == 0).items()
    }
    training = replace(predictor.training, new_labels=new_labels)
    moved = replace(
        predictor, mapping=moves, records=predictor.records.in_taxonomy(follows), training=training, private=private
    )
    updated.predictor_ = measured_again(moved)
    return updated, changes


def _scorer_of_added(predictor: Predictor, moves: TaxonomyMapping, targets: np.ndarray) -> ZeroShotScorer:
    """The scorer of all labels that were added since training, with what `learn` has taught it of the earlier ones."""
    scorer, earlier = predictor.scorer, predictor.mapping
    fresh = for_added_labels(moves.added_labels, scorer.vocabulary, scorer.tfidf.idf)
    if earlier is None or earlier.zero_shot is None or not earlier.zero_shot.feedback.nnz:
        return fresh
    return with_feedback_of(fresh, earlier.zero_shot, targets[earlier.added][:, None] == moves.added)
