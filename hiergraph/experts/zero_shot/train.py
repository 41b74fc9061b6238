"""Training the zero-shot expert. Of the labels of its documents, it reads only the rejected ones."""

from typing import cast

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.experts.expert import Lesson, TrainingData
from hiergraph.experts.zero_shot.build import from_texts
from hiergraph.experts.zero_shot.feedback import with_feedback
from hiergraph.experts.zero_shot.model import ZeroShotExpert
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer
from hiergraph.text.sampling import MOST_UNLABELLED, sample_rows

# Building a scorer takes every label's score for every text. A large taxonomy gets fewer texts, to stay within this.
_MOST_SCORES = 2 * 10**8


def fit(data: TrainingData) -> ZeroShotExpert:
    """Build the scorer once for all folds, and teach it this fold's rejected labels."""
    if "zero_shot" not in data.common.experts:
        data.common.experts["zero_shot"] = ZeroShotExpert(_build_scorer(data))
    built = cast("ZeroShotExpert", data.common.experts["zero_shot"])
    return ZeroShotExpert(_with_rejected(built.scorer, data.corpus))


def learn(expert: ZeroShotExpert, lesson: Lesson) -> ZeroShotExpert:
    """Teach the expert further rejected labels. Accepted ones are for the other experts."""
    return ZeroShotExpert(_with_rejected(expert.scorer, lesson.corpus))


def _build_scorer(data: TrainingData) -> ZeroShotScorer:
    """A scorer from a sample of all the texts, labelled or not."""
    shared = data.shared
    texts = data.common.all_texts or [*data.common.unlabelled, *data.corpus.texts]
    most = min(MOST_UNLABELLED, _MOST_SCORES // len(shared.taxonomy))
    sample = [texts[row] for row in sample_rows(texts, most)]
    frozen_encoder = shared.encoder if shared.encoder and not shared.encoder.trainable else None
    return from_texts(shared.taxonomy, sample, shared.config.max_tokens, frozen_encoder)


def _with_rejected(scorer: ZeroShotScorer, corpus: Corpus) -> ZeroShotScorer:
    """A scorer that lowers the rejected labels of some records, and no longer lowers any of their other labels."""
    rejected = corpus.matrices.rejected
    if not rejected.nnz and not scorer.feedback.nnz:
        return scorer
    return with_feedback(scorer, corpus.texts, -rejected.astype(np.float32))
