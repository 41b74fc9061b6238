"""Adding documents and corrections to a trained model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import empty_rows
from hiergraph.errors import InputError
from hiergraph.experts.zero_shot.train import for_added_labels, with_feedback
from hiergraph.inference.assigned import AssignedFeatures
from hiergraph.inference.context import ContextFeatures
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.predictor import Predictor
from hiergraph.inference.rejections import Rejections
from hiergraph.models.hybrid.learn import learn as learn_experts
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.scoring.query import Examples
from hiergraph.taxonomy import Taxonomy, reach
from hiergraph.text.fingerprints import fingerprints
from hiergraph.training.run import Run
from hiergraph.training.shares import updated_shares
from hiergraph.training.trainer import Trainer


def learn(predictor: Predictor, examples: Examples, run: Run) -> Predictor:
    """A copy of a model that has also learned some documents. Each replaces any earlier one with its text.

    A model that has kept all its training documents is trained again. Any other moves its weights.
    """
    model = predictor.scorer
    if not isinstance(model, Hybrid):
        raise InputError("only the model hybrid can learn further documents; train this one again")
    if not len(examples):
        return predictor
    prints = fingerprints(examples.texts)
    examples = examples.subset(np.sort(len(prints) - 1 - np.unique(prints[::-1], return_index=True)[1]))
    if (kept := predictor.training.kept) is not None:
        return _train_again(predictor, model, kept, examples, run)
    rejections = Rejections.of(examples, predictor.rejections)
    if predictor.mapping is None:
        return replace(_move_weights(predictor, model, examples), rejections=rejections)
    mapping = predictor.mapping
    learned = _move_weights(predictor, model, _in_old_labels(mapping, examples))
    added = mapping.zero_shot
    if len(mapping.added):
        signs = examples.labels.astype(np.float32) - (examples.rejected > examples.labels).astype(np.float32)
        added = added or for_added_labels(mapping.added_labels, model.vocabulary, model.tfidf.idf)
        added = with_feedback(added, examples.texts, signs[:, mapping.added])
    mapping = TaxonomyMapping(learned.scorer, mapping.taxonomy, mapping.targets, added)
    return replace(learned, mapping=mapping, rejections=rejections)


def _train_again(predictor: Predictor, model: Hybrid, kept: Examples, examples: Examples, run: Run) -> Predictor:
    if predictor.mapping is not None:
        kept = _relabelled(kept, predictor.mapping.forward, model.taxonomy, predictor.taxonomy)
    stay = ~np.isin(fingerprints(kept.texts), fingerprints(examples.texts))
    examples = kept.subset(np.flatnonzero(stay)).followed_by(examples)
    if model.shared.encoder is not None and not model.config.finetune:
        examples.cache["encoder"] = model.shared.encoder
    learned = Trainer(predictor.taxonomy, model.config, run).fit(examples, None)
    learned.training.text_columns = predictor.training.text_columns
    return learned


def _move_weights(predictor: Predictor, model: Hybrid, examples: Examples) -> Predictor:
    training, taxonomy, prints = predictor.training, model.taxonomy, fingerprints(examples.texts)
    is_correction, counted, gone = predictor.has_seen(examples.texts), examples, empty_rows(0, len(taxonomy))
    if (neighbors := model.neighbors) is not None:
        gone = neighbors.assigned[np.flatnonzero(np.isin(neighbors.fingerprints, prints))]
    else:  # the labels that the corrections replace are not known
        counted = examples.subset(np.flatnonzero(~is_correction))
    closed = counted.labels.getnnz(0) - reach(gone, taxonomy.parents).getnnz(0)
    documents, support = training.documents + len(counted) - gone.shape[0], training.support + closed
    scorer = learn_experts(model, examples, is_correction, documents)
    context, assigned = ContextFeatures(taxonomy, support, documents, scorer.floor), predictor.assigned
    if assigned is not None and (written := assigned.assigned) is not None:
        change = counted.assigned.getnnz(0) - gone.getnnz(0)
        shares = updated_shares(written.shares, training.support, closed, change)
        assigned = replace(
            assigned, context=context, assigned=AssignedFeatures(taxonomy, written.support + change, shares)
        )
    seen, learned = np.union1d(training.fingerprints, prints), training.learned + len(examples)
    summary = replace(training, documents=documents, support=support, fingerprints=seen, learned=learned)
    return Predictor(scorer, replace(predictor.closed, context=context), assigned, summary)


def _in_old_labels(mapping: TaxonomyMapping, examples: Examples) -> Examples:
    """An added label stands for its nearest ancestors that the model has."""
    old = _relabelled(examples, mapping.backward, mapping.taxonomy, mapping.scorer.taxonomy)
    above = reach(examples.assigned.multiply(mapping.is_new).tocsr(), mapping.taxonomy.parents) @ mapping.backward
    return replace(old, labels=reach(old.labels + above, mapping.scorer.taxonomy.parents))


def _relabelled(examples: Examples, moves: sp.csr_matrix, source: Taxonomy, taxonomy: Taxonomy) -> Examples:
    """The documents of one version of a taxonomy in another, to which `moves` maps each label."""
    assigned = (examples.assigned @ moves).sorted_indices()
    rejected, labels = (examples.rejected @ moves) > assigned, reach(assigned, taxonomy.parents)
    limits = np.where(examples.limits >= source.depth, taxonomy.depth, examples.limits.clip(max=taxonomy.depth))
    return replace(examples, labels=labels, assigned=assigned, rejected=rejected, limits=limits.astype(np.int32))
