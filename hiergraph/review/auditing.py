"""Finding the missing and the doubtful labels in a labelled corpus."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypedDict

import numpy as np
import scipy.sparse as sp

from hiergraph.arguments import as_labelled
from hiergraph.corpus import Corpus
from hiergraph.decision.tasks import down_to
from hiergraph.errors import InputError, counted, warn
from hiergraph.models.protocol import Examples, Query
from hiergraph.review.doubts import Suspects, examine, slip_chances
from hiergraph.review.precedents import Precedents
from hiergraph.tagger import Tagger
from hiergraph.training.fitted import Fitted, fingerprints
from hiergraph.training.splits import folds as split_into_folds

_LEAST_DOUBT, _LEAST_MISSING = 0.02, 0.5
_AT_ONCE = 1000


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
    examples, rejected = as_labelled(taxonomy, corpus), taxonomy.encode(corpus.rejected, close=False)
    precedents = Precedents(taxonomy, examples, tagger._trained().model.vocabulary)
    generator, findings, examined = np.random.default_rng(tagger.seed), list[Finding](), []

    def note(kind: Literal["missing", "doubtful"], rows: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
        findings.extend(
            {"id": corpus.ids[row], "label": taxonomy.ids[column], "kind": kind, "score": score}
            for row, column, score in zip(rows, columns, scores.round(8).tolist(), strict=True)
        )

    for judge, unseen in _judges(tagger, examples, folds):
        for rows in np.array_split(unseen, len(unseen) // _AT_ONCE + 1):
            found = _missing(judge, examples.subset(rows), rejected[rows])
            note("missing", rows[found.row], found.col, found.data)
            if len(labelled := rows[examples.labels[rows].getnnz(1) > 0]):
                examined.append(examine(judge, examples, precedents, labelled, generator))
    if examined:
        suspects = Suspects.join(examined)
        doubts = slip_chances(suspects)
        listed = ~suspects.planted & (doubts >= _LEAST_DOUBT)
        note("doubtful", suspects.rows[listed], suspects.labels[listed], doubts[listed])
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
