"""Matching lessons to a model's records. This needs no training code, so the service can check a lesson at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.errors import InputError
from hiergraph.inference.predictor import Predictor
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.records.lesson import Lesson
from hiergraph.records.matching import Matcher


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
        terms = model.shared.featurizer.transform([text]).terms
        if isinstance(former, str):
            return shared_weight(model.record_terms([former]), terms)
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
