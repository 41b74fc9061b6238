"""Teaching a model that `update` has moved to a newer taxonomy than its weights were trained on."""

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.corpus.container import LabelMatrices
from hiergraph.experts.zero_shot.build import for_added_labels
from hiergraph.experts.zero_shot.feedback import with_feedback
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.predictor import implied_labels
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import reach


def in_trained_labels(corpus: Corpus, mapping: TaxonomyMapping | None) -> Corpus:
    """The records in the taxonomy that the weights were trained on. An added label stands for its ancestors there."""
    if mapping is None:
        return corpus
    trained = mapping.scorer.taxonomy
    given = corpus.matrices
    assigned = (given.assigned @ mapping.backward).sorted_indices()
    is_complete = given.limits >= corpus.taxonomy.depth
    matrices = LabelMatrices(
        assigned=assigned,
        closed=reach(assigned + given.assigned @ implied_labels(mapping), trained.parents),
        rejected=((given.rejected @ mapping.backward) > assigned).sorted_indices(),
        limits=np.where(is_complete, trained.depth, given.limits.clip(max=trained.depth)).astype(np.int32),
    )
    return corpus.with_matrices(trained, matrices)


def teach_added_labels(mapping: TaxonomyMapping, scorer: Scorer, corpus: Corpus) -> TaxonomyMapping:
    """The mapping for a model with moved weights, whose added labels have learned the same records."""
    added = mapping.zero_shot
    if len(mapping.added):
        closed = corpus.matrices.closed
        signs = closed.astype(np.float32) - (corpus.matrices.rejected > closed).astype(np.float32)
        added = added or for_added_labels(mapping.added_labels, scorer.vocabulary, scorer.tfidf.idf)
        added = with_feedback(added, corpus.texts, signs[:, mapping.added])
    return TaxonomyMapping(scorer, mapping.taxonomy, mapping.targets, added)
