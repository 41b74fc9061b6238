"""Finding the missing and the doubtful labels in a labelled corpus."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypedDict

import numpy as np
import scipy.sparse as sp

from hiergraph.arguments import as_labelled
from hiergraph.corpus import Corpus
from hiergraph.decision.tasks import down_to, most_specific
from hiergraph.errors import InputError, counted, warn
from hiergraph.models.protocol import Examples, Query
from hiergraph.tagger import Tagger
from hiergraph.taxonomy import reach
from hiergraph.training.fitted import Fitted, fingerprints, weigh
from hiergraph.training.splits import folds as split_into_folds

# The share of assigned labels that are taken to be slips, before the text is read.
_SLIP_RATE = 0.03
_LEAST_DOUBT, _LEAST_MISSING = 0.02, 0.5
_AT_ONCE = 2000


class Finding(TypedDict):
    """A label that a document lacks or should not have, and the probability that this is so."""

    id: str | int
    label: str
    kind: Literal["missing", "doubtful"]
    score: float


def audit(tagger: Tagger, corpus: Corpus, *, folds: int = 5) -> list[Finding]:
    """The missing and the doubtful labels, surest first.

    Args:
        tagger: A trained tagger. It judges the documents that it was not trained on.
        corpus: Labelled documents. A label that a document has `rejected` is never missing.
        folds: The other documents are split into this many parts. Each part is judged by a model with the
            tagger's settings that is trained on the rest of the corpus.
    """
    if not isinstance(folds, int) or folds < 2:
        raise InputError(f"folds must be a whole number of 2 or more, got {folds!r}")
    taxonomy = tagger._trained().taxonomy
    examples, findings = as_labelled(taxonomy, corpus), list[Finding]()
    rejected = taxonomy.encode(corpus.rejected, close=False)
    for judge, unseen in _judges(tagger, examples, folds):
        for rows in np.array_split(unseen, len(unseen) // _AT_ONCE + 1):
            part = examples.subset(rows)
            for kind, found in (
                ("missing", _missing(judge, part, rejected[rows])),
                ("doubtful", _doubtful(judge, part)),
            ):
                findings += [
                    {"id": corpus.ids[rows[row]], "label": taxonomy.ids[column], "kind": kind, "score": score}  # type: ignore[typeddict-item]
                    for row, column, score in zip(found.row, found.col, found.data.round(8).tolist(), strict=True)
                ]
    return sorted(findings, key=lambda finding: -finding["score"])


def _judges(tagger: Tagger, examples: Examples, folds: int) -> Iterator[tuple[Fitted, np.ndarray]]:
    """Models, each with the rows that it has not seen."""
    fitted, marks = tagger._trained(), fingerprints(examples.texts)
    seen, labelled = np.isin(marks, fitted.seen), examples.labels.getnnz(1) > 0
    if not seen.all():
        yield fitted, np.flatnonzero(~seen)
    if not seen.any():
        return
    parts = [
        part for part in split_into_folds(marks.tolist(), folds, np.random.default_rng(tagger.seed)) if seen[part].any()
    ]
    if not parts or not all(labelled[~part].any() for part in parts):
        raise InputError(
            "the model was trained on these documents, and they are too few to train another; add the rest"
        )
    if labelled.sum() < fitted.stage.documents / 2:
        warn(f"the judges learn from {counted(labelled.sum(), 'document')} only; the whole training corpus does better")
    recipe = tagger._recipe()
    for number, part in enumerate(parts, 1):
        recipe.run.say(f"training judge {number} of {len(parts)}, for documents that the model has seen")
        yield recipe.quiet().fit(examples.subset(np.flatnonzero(~part & labelled)), None), np.flatnonzero(part & seen)


def _missing(judge: Fitted, examples: Examples, rejected: sp.csr_matrix) -> sp.coo_matrix:
    """Tagging from nothing, because completion takes it for granted that something is missing."""
    query = replace(Query.given(sp.csr_matrix(rejected.shape, dtype=bool)), rejected=rejected, width=0)
    scores = down_to(judge.taxonomy, judge.decide(examples.texts, query).score_matrix(), examples.limits)
    return sp.coo_matrix(scores.multiply((scores >= _LEAST_MISSING) > examples.labels))


def _doubtful(judge: Fitted, examples: Examples) -> sp.coo_matrix:
    """Weighs a slip to any label against the label's own chance, from the text and beside the other labels."""
    taxonomy = judge.taxonomy
    ends = most_specific(taxonomy, examples.labels).tocoo()
    if not ends.nnz:
        return ends
    own = sp.csr_matrix((ends.data, ends.col, np.arange(ends.nnz + 1)), (ends.nnz, len(taxonomy)))
    others = reach(ends.tocsr()[ends.row] > own, taxonomy.parents)
    alone = _log_chances(
        judge, examples.texts, sp.csr_matrix(ends.shape, dtype=bool), examples.labels, ends.row, ends.col
    )
    texts, probed = [examples.texts[row] for row in ends.row], reach(own, taxonomy.parents)
    beside = _log_chances(judge, texts, others, probed, np.arange(ends.nnz), ends.col)
    doubt = 1 / (1 + np.exp((alone + beside) / 2) * len(taxonomy) * (1 - _SLIP_RATE) / _SLIP_RATE)
    kept = doubt >= _LEAST_DOUBT
    return sp.coo_matrix((doubt[kept], (ends.row[kept], ends.col[kept])), ends.shape)


def _log_chances(
    judge: Fitted, texts: list[str], known: sp.csr_matrix, probed: sp.csr_matrix, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """From the model's own logit: calibration has too few examples to order the least likely labels."""
    query = replace(Query.given(known), probed=probed, width=0)
    if judge.revision:
        scores = judge.decide(texts, query).score_matrix()
    else:
        evidence = weigh(judge.model, texts, query)
        chances = 1 / (1 + np.exp(-evidence.features[:, 0].astype(np.float64)))
        scores = sp.csr_matrix((chances, evidence.columns, evidence.offsets), known.shape)
    return np.log(np.asarray(scores[rows, columns]).ravel().clip(min=1e-12))
