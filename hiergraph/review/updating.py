"""Moving a trained model to a new version of its taxonomy."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hiergraph.errors import InputError, Problems
from hiergraph.experts.zero_shot.build import for_added_labels
from hiergraph.experts.zero_shot.feedback import with_feedback_of
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.predictor import Predictor, predictor_of
from hiergraph.io.tables.cells import plain
from hiergraph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from hiergraph.tagger import Tagger


@dataclass
class Changes:
    """How a taxonomy differs from its last version.

    Attributes:
        added: The ids of the new labels.
        removed: The old ids that no label stands for now.
        renamed: The old and the new name of each label that has another name.
        moved: The old and the new parents of each label that has other parents.
        replaced: The new id of each old id that has changed.
        merged: The old ids of each label that stands for several.
    """

    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    renamed: dict[str, tuple[str, str]] = field(default_factory=dict)
    moved: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)
    merged: dict[str, list[str]] = field(default_factory=dict)


def update(tagger: Tagger, taxonomy: Taxonomy, *, mapping: Mapping[str, str] | None = None) -> tuple[Tagger, Changes]:
    """Move a tagger to a new version of its taxonomy, without training again. The old tagger stays as it is.

    Args:
        tagger: A trained tagger.
        taxonomy: The new version.
        mapping: The new label of each old one that was merged or got another id. Without an entry, an old label
            goes to the label that has its id, or has it as an alias, or is the only newcomer with its name.

    Returns:
        A tagger that answers in the new taxonomy, and what changed.
    """
    predictor = predictor_of(tagger)
    old = predictor.taxonomy
    successors = _successors(old, taxonomy, mapping or {})
    if not successors:
        raise InputError("the new taxonomy has none of the model's labels; map the old ids to the new ones (--map)")
    changes = _changes(old, taxonomy, successors)
    former = defaultdict[str, list[str]](list)  # so that records with the old ids still load
    for id, successor in successors.items():
        former[successor] += [id, *(old[id].aliases if id != successor else ())]
    taxonomy = Taxonomy(replace(label, aliases=(*label.aliases, *former[label.id])) for label in taxonomy)
    targets = np.array([*(taxonomy.column(successors[id]) if id in successors else -1 for id in old.ids), -1])
    trained = predictor.mapping.targets if predictor.mapping else np.arange(len(old))
    updated = copy.copy(tagger).set_params(taxonomy=taxonomy)
    moves = TaxonomyMapping(predictor.scorer, taxonomy, targets[trained])
    if len(moves.added):
        moves.zero_shot = _scorer_of_added(predictor, moves, targets)
    kept = np.flatnonzero(targets >= 0)
    follows = sp.csr_matrix((np.ones(len(kept), bool), (kept, targets[kept])), (len(old), len(taxonomy)))
    updated.predictor_ = replace(predictor, mapping=moves, records=predictor.records.in_taxonomy(follows))
    return updated, changes


def _scorer_of_added(predictor: Predictor, moves: TaxonomyMapping, targets: np.ndarray) -> ZeroShotScorer:
    """The scorer of all labels that were added since training, with what `learn` has taught it of the earlier ones."""
    scorer, earlier = predictor.scorer, predictor.mapping
    fresh = for_added_labels(moves.added_labels, scorer.vocabulary, scorer.tfidf.idf)
    if earlier is None or earlier.zero_shot is None or not earlier.zero_shot.feedback.nnz:
        return fresh
    return with_feedback_of(fresh, earlier.zero_shot, targets[earlier.added][:, None] == moves.added)


def _successors(old: Taxonomy, new: Taxonomy, mapping: Mapping[str, str]) -> dict[str, str]:
    successors, problems = {id: id for id in old.ids if id in new}, Problems("the map")
    by_alias = defaultdict(list)
    for label in new:
        for alias in label.aliases:
            by_alias[alias].append(label.id)
    successors |= {id: by_alias[id][0] for id in old.ids if id not in successors and len(by_alias[id]) == 1}
    for source, target in mapping.items():
        try:
            successors[old[source].id] = new[target].id
        except InputError as error:
            problems.add(f"{source} to {target}", error)
    problems.check()
    # Where ids are paths, moving a label changes its id and keeps its name.
    gone, come = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    taken = set(successors.values())
    for names, taxonomy, settled in ((gone, old, successors), (come, new, taken)):
        for label in taxonomy:
            if label.id not in settled:
                names[plain(label.name)].append(label.id)
    return successors | {ids[0]: come[name][0] for name, ids in gone.items() if len(ids) == len(come[name]) == 1}


def _changes(old: Taxonomy, new: Taxonomy, successors: dict[str, str]) -> Changes:
    sources = defaultdict(list)
    for id in old.ids:
        sources[successors.get(id)].append(id)
    changes = Changes(removed=sources[None])
    for label in new:
        ids = sources[label.id]
        if not ids:
            changes.added.append(label.id)
            continue
        before = old[label.id if label.id in ids else ids[0]]
        if ids[1:]:
            changes.merged[label.id] = ids
        elif before.id != label.id:
            changes.replaced[before.id] = label.id
        if before.name != label.name:
            changes.renamed[label.id] = (before.name, label.name)
        if {successors.get(parent) for parent in before.parents} - {label.id} != set(label.parents):
            changes.moved[label.id] = (before.parents, label.parents)
    return changes
