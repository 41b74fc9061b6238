"""Teaching a zero-shot scorer which labels some texts have, and which they do not."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import WeightedRows, row_arrays
from hiergraph.experts.zero_shot.scorer import Terms, ZeroShotScorer

# What feedback should add to the logit of a text's label, and take from that of a rejected one.
_TARGET = 7.0
# A label is left alone if all its logits are already this close to their targets.
_TOLERANCE = 1
# The ridge penalty, beside cosines of at most 1.
_RIDGE = 0.2
# Smaller coefficients are dropped, to keep the scorer sparse.
_LEAST_COEFFICIENT = 0.05
# The most texts in one regression. Its time grows with the cube of this number.
_BATCH_TEXTS = 1000


def with_feedback(scorer: ZeroShotScorer, texts: Sequence[str], signs: sp.csr_matrix) -> ZeroShotScorer:
    """A copy that raises or lowers labels for some texts, and for texts like them.

    Args:
        scorer: The scorer. Its earlier feedback is undone where the new feedback differs.
        texts: The texts.
        signs: `[texts, labels]`, with 1 for a label that a text has and -1 for a rejected one.
    """
    for start in range(0, len(texts), _BATCH_TEXTS):
        rows = slice(start, start + _BATCH_TEXTS)
        scorer = _with_batch(scorer, scorer.terms.matrix(texts[rows]), signs[rows])
    return scorer


def with_feedback_of(scorer: ZeroShotScorer, other: ZeroShotScorer, same_label: np.ndarray) -> ZeroShotScorer:
    """A copy with another scorer's feedback. `same_label[i, j]` says that the other's label i is this one's label j."""
    feedback = other.feedback @ sp.csr_matrix(same_label, dtype=np.float32)
    return _replace_feedback(scorer, feedback, _same_terms(scorer.terms, other.terms) @ other.feedback_terms)


def _with_batch(scorer: ZeroShotScorer, terms: sp.csr_matrix, signs: sp.csr_matrix) -> ZeroShotScorer:
    """Fit a kernel ridge regression to what the scorer's feedback so far lacks of the targets, and add it."""
    residuals = sp.csr_matrix(_TARGET * signs - terms @ scorer.feedback_terms @ scorer.feedback)
    labels = np.unique(residuals.indices[np.abs(residuals.data) > _TOLERANCE])
    if not len(labels):
        return scorer
    gram = (terms @ terms.T).toarray() + _RIDGE * np.eye(terms.shape[0])
    coefficients = np.linalg.solve(gram, residuals[:, labels].toarray())
    kept = sp.coo_matrix(coefficients * (np.abs(coefficients) > _LEAST_COEFFICIENT), dtype=np.float32)
    feedback = sp.csr_matrix((kept.data, (kept.row, labels[kept.col])), residuals.shape)
    is_used = feedback.getnnz(1) > 0
    return _replace_feedback(
        scorer,
        feedback=sp.vstack([scorer.feedback, feedback[is_used]], "csr"),
        feedback_terms=sp.hstack([scorer.feedback_terms, terms[is_used].T], "csr"),
    )


def _same_terms(ours: Terms, theirs: Terms) -> sp.csr_matrix:
    """`[our terms, their terms]`, with 1 where the two are the same word or subword."""
    word_ids = ours.vocabulary.table.find(theirs.vocabulary.table.keys)
    subword_ids = ours.subwords.table.find(theirs.subwords.table.keys)
    our_ids = np.append(word_ids, np.where(subword_ids < 0, -1, subword_ids + len(ours.tfidf.idf)))
    their_ids = np.flatnonzero(our_ids >= 0)
    ones = np.ones(len(their_ids), np.float32)
    return sp.csr_matrix((ones, (our_ids[their_ids], their_ids)), (ours.size, theirs.size))


def _replace_feedback(scorer: ZeroShotScorer, feedback: sp.csr_matrix, feedback_terms: sp.csr_matrix) -> ZeroShotScorer:
    """A copy with other feedback: `[texts, labels]` of coefficients, and `[terms, texts]` of those texts' terms."""
    arrays = row_arrays("feedback", WeightedRows.of(feedback))
    return scorer.changed(arrays | row_arrays("feedback_terms", WeightedRows.of(feedback_terms)))
