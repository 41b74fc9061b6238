"""Training the neighbors expert: keeping each document's heaviest terms, its labels, its id and its fingerprint."""

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import CheckedArrays, Rows, WeightedRows, json_array, row_arrays, row_numbers
from hiergraph.experts.expert import Lesson, SharedParts, TrainingData
from hiergraph.experts.neighbors.model import NeighborsExpert
from hiergraph.experts.neighbors.search import FULL_WEIGHT, heaviest
from hiergraph.text.fingerprints import fingerprints

_KEPT_TERMS = 96


def fit(data: TrainingData) -> NeighborsExpert:
    """Index the training documents."""
    corpus = data.corpus
    terms = _heaviest_terms(data.features.terms)
    return _expert(data.shared, terms, corpus.matrices.assigned, corpus.ids, fingerprints(corpus.texts))


def learn(expert: NeighborsExpert, lesson: Lesson) -> NeighborsExpert:
    """Add the documents, each in place of any former one with its text."""
    corpus, prints = lesson.corpus, fingerprints(lesson.corpus.texts)
    kept = np.flatnonzero(~np.isin(expert.fingerprints, prints))
    former = expert.terms._replace(indices=lesson.term_ids[expert.terms.indices])
    former = WeightedRows.of(former.to_matrix(lesson.shared.featurizer.num_terms)[kept])
    return _expert(
        lesson.shared,
        WeightedRows.join([former, _heaviest_terms(lesson.features.terms)]),
        sp.vstack([expert.assigned[kept], corpus.matrices.assigned], "csr"),
        [*(expert.ids[row] for row in kept), *corpus.ids],
        np.append(expert.fingerprints[kept], prints),
    )


def _heaviest_terms(matrix: sp.csr_matrix) -> WeightedRows:
    terms = WeightedRows(*heaviest(WeightedRows.of(matrix), _KEPT_TERMS))
    rows = row_numbers(terms.offsets)
    lengths = np.sqrt(np.bincount(rows, terms.values**2)).clip(min=1e-9).astype(np.float32)
    return terms._replace(values=np.rint(FULL_WEIGHT * terms.values / lengths[rows]).clip(min=1).astype(np.uint8))


def _expert(
    shared: SharedParts, terms: WeightedRows, labels: sp.csr_matrix, ids: list[str | int], prints: np.ndarray
) -> NeighborsExpert:
    arrays = row_arrays("terms", terms) | row_arrays("labels", Rows.of(labels))
    return NeighborsExpert(shared, CheckedArrays(arrays | {"ids": json_array(ids), "fingerprints": prints}))
