"""Finding records among a model's own. This needs no training code, so the service can check a lesson at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.corpus import Corpus
from hiergraph.errors import InputError
from hiergraph.inference.predictor import Predictor
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.models.record_terms import record_terms
from hiergraph.records.lesson import Lesson
from hiergraph.records.matching import Matcher
from hiergraph.records.table import IdKind, rows_by_hash
from hiergraph.text.fingerprints import name_hashes

# From this `shared_weight` two texts under one id are one record, even where both files count their ids from 1.
_MUCH_THE_SAME = 0.8


class Refusal(NamedTuple):
    """A lesson that is ambiguous, and why."""

    lesson: Lesson
    cause: InputError


def learning_model(predictor: Predictor) -> Hybrid:
    """A predictor's model, once it is known to be one that can learn."""
    if not isinstance(predictor.scorer, Hybrid):
        raise InputError("only the model hybrid can learn or forget documents; train this one again")
    return predictor.scorer


def matcher_for(predictor: Predictor, lessons: Sequence[Lesson]) -> Matcher:
    """A matcher of these lessons to a model's records, which compares texts by the model's terms."""
    model = learning_model(predictor)

    def likeness(former: int | str, text: str) -> float:
        terms = model.read([text]).terms
        if isinstance(former, str):
            return shared_weight(record_terms(model, [former]), terms)
        return shared_weight(predictor.records.terms[former], terms)

    return Matcher(predictor.records, predictor.private, lessons, likeness)


def refusals(predictor: Predictor, lessons: Sequence[Lesson]) -> list[Refusal]:
    """The lessons that are ambiguous, each after the others before it."""
    matcher = matcher_for(predictor, lessons)
    refused = []
    for lesson in lessons:
        try:
            matcher.apply(lesson)
        except InputError as error:
            refused.append(Refusal(lesson, error))
    return refused


def has_learned(predictor: Predictor, corpus: Corpus) -> np.ndarray:
    """A mask of the records whose texts a model has learned, or which it has under their ids with much the same."""
    table = predictor.records
    is_learned = predictor.has_seen(corpus.texts)
    hashes = name_hashes(corpus.ids)
    rows_by_id = rows_by_hash(table.id_hashes, table.is_counted & (table.id_kinds != IdKind.ROW_NUMBER), hashes)
    namesakes = np.flatnonzero(np.array(corpus.has_own_id, bool) & ~is_learned & np.isin(hashes, list(rows_by_id)))
    if len(namesakes):
        terms = predictor.scorer.read([corpus.texts[row] for row in namesakes]).terms
        for row, own in zip(namesakes, terms, strict=True):
            likenesses = (shared_weight(table.terms[each], own) for each in rows_by_id[hashes[row]])
            is_learned[row] = max(likenesses) >= _MUCH_THE_SAME
    return is_learned


def shared_weight(first: sp.csr_matrix, second: sp.csr_matrix) -> float:
    """The share of one row's squared weights that lies on terms of the other, for the row where it is higher.

    So a title is like the record that has gained an abstract, and like the one that has lost it.
    """
    shares = [0.0]
    for own, other in ((first, second), (second, first)):
        squares = own.data.astype(np.float64) ** 2
        if squares.any():
            shares.append(squares[np.isin(own.indices, other.indices)].sum() / squares.sum())
    return max(shares)
