"""Adding documents and corrections to a trained model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import empty_rows
from hiergraph.corpus import Corpus
from hiergraph.corpus.container import LabelMatrices
from hiergraph.errors import InputError
from hiergraph.experts.expert import CommonInputs
from hiergraph.experts.zero_shot.build import for_added_labels
from hiergraph.experts.zero_shot.feedback import with_feedback
from hiergraph.inference.assigned import AssignedFeatures
from hiergraph.inference.context import ContextFeatures
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.predictor import Predictor
from hiergraph.inference.rejections import Rejections
from hiergraph.models.hybrid.learn import learn as learn_experts
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.taxonomy import Taxonomy, reach
from hiergraph.text.fingerprints import fingerprints
from hiergraph.training.run import Run
from hiergraph.training.shares import updated_shares
from hiergraph.training.trainer import Trainer


def learn(predictor: Predictor, corpus: Corpus, run: Run) -> Predictor:
    """A copy of a model that has also learned some documents. Each replaces any earlier one with its text.

    A model that has kept all its training documents is trained again. Any other moves its weights.
    """
    model = predictor.scorer
    if not isinstance(model, Hybrid):
        raise InputError("only the model hybrid can learn further documents; train this one again")
    if not len(corpus):
        return predictor
    prints = fingerprints(corpus.texts)
    corpus = corpus.subset(np.sort(len(prints) - 1 - np.unique(prints[::-1], return_index=True)[1]))
    if (kept := predictor.training.kept) is not None:
        return _train_again(predictor, model, kept, corpus, run)
    rejections = Rejections.of(corpus, predictor.rejections)
    if predictor.mapping is None:
        return replace(_move_weights(predictor, model, corpus), rejections=rejections)
    mapping = predictor.mapping
    learned = _move_weights(predictor, model, _in_old_labels(mapping, corpus))
    added = mapping.zero_shot
    if len(mapping.added):
        signs = corpus.matrices.closed.astype(np.float32) - (corpus.matrices.rejected > corpus.matrices.closed).astype(
            np.float32
        )
        added = added or for_added_labels(mapping.added_labels, model.vocabulary, model.tfidf.idf)
        added = with_feedback(added, corpus.texts, signs[:, mapping.added])
    mapping = TaxonomyMapping(learned.scorer, mapping.taxonomy, mapping.targets, added)
    return replace(learned, mapping=mapping, rejections=rejections)


def _train_again(predictor: Predictor, model: Hybrid, kept: Corpus, corpus: Corpus, run: Run) -> Predictor:
    if predictor.mapping is not None:
        kept = _relabelled(kept, predictor.mapping.forward, model.taxonomy, predictor.taxonomy)
    stay = ~np.isin(fingerprints(kept.texts), fingerprints(corpus.texts))
    corpus = Corpus.concatenate([kept.subset(np.flatnonzero(stay)), corpus])
    common = CommonInputs(predictor.training.kept_unlabelled)
    if model.shared.encoder is not None and not model.config.finetune:
        common.encoder = model.shared.encoder
    learned = Trainer(predictor.taxonomy, model.config, run).fit(corpus, None, common=common)
    learned.training.text_columns = predictor.training.text_columns
    return learned


def _move_weights(predictor: Predictor, model: Hybrid, corpus: Corpus) -> Predictor:
    training, taxonomy, prints = predictor.training, model.taxonomy, fingerprints(corpus.texts)
    is_correction, counted, gone = predictor.has_seen(corpus.texts), corpus, empty_rows(0, len(taxonomy))
    if (neighbors := model.neighbors) is not None:
        gone = neighbors.assigned[np.flatnonzero(np.isin(neighbors.fingerprints, prints))]
    else:  # the labels that the corrections replace are not known
        counted = corpus.subset(np.flatnonzero(~is_correction))
    closed = counted.matrices.closed.getnnz(0) - reach(gone, taxonomy.parents).getnnz(0)
    documents, support = training.documents + len(counted) - gone.shape[0], training.support + closed
    scorer = learn_experts(model, corpus, is_correction, documents)
    context, assigned = ContextFeatures(taxonomy, support, documents, scorer.floor), predictor.assigned
    if assigned is not None and (written := assigned.assigned) is not None:
        change = counted.matrices.assigned.getnnz(0) - gone.getnnz(0)
        shares = updated_shares(written.shares, training.support, closed, change)
        assigned = replace(
            assigned, context=context, assigned=AssignedFeatures(taxonomy, written.support + change, shares)
        )
    seen, learned = np.union1d(training.fingerprints, prints), training.learned + len(corpus)
    summary = replace(training, documents=documents, support=support, fingerprints=seen, learned=learned)
    return Predictor(scorer, replace(predictor.closed, context=context), assigned, summary)


def _in_old_labels(mapping: TaxonomyMapping, corpus: Corpus) -> Corpus:
    """An added label stands for its nearest ancestors that the model has."""
    old = _relabelled(corpus, mapping.backward, mapping.taxonomy, mapping.scorer.taxonomy)
    above = (
        reach(corpus.matrices.assigned.multiply(mapping.is_new).tocsr(), mapping.taxonomy.parents) @ mapping.backward
    )
    return old.with_matrices(
        old.taxonomy, old.matrices._replace(closed=reach(old.matrices.closed + above, old.taxonomy.parents))
    )


def _relabelled(corpus: Corpus, moves: sp.csr_matrix, source: Taxonomy, taxonomy: Taxonomy) -> Corpus:
    """The documents of one version of a taxonomy in another, to which `moves` maps each label."""
    assigned = (corpus.matrices.assigned @ moves).sorted_indices()
    rejected, labels = (corpus.matrices.rejected @ moves) > assigned, reach(assigned, taxonomy.parents)
    limits = np.where(
        corpus.matrices.limits >= source.depth, taxonomy.depth, corpus.matrices.limits.clip(max=taxonomy.depth)
    )
    return corpus.with_matrices(taxonomy, LabelMatrices(assigned, labels, rejected, limits.astype(np.int32)))
