"""Teaching a trained `hybrid` further documents, without those that it was trained on."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import empty_rows
from hiergraph.corpus import Corpus
from hiergraph.errors import InputError
from hiergraph.experts.expert import Lesson
from hiergraph.experts.neighbors.search import FULL_WEIGHT
from hiergraph.experts.registry import EXPERTS
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.scoring.query import Query
from hiergraph.text.fingerprints import fingerprints

# Besides the new documents' neighbors, so many former ones are replayed: the fewest, and for each new document.
_FEWEST_REPLAYED, _REPLAYED_EACH = 2000, 10
# The length of a document's heaviest terms, which the neighbors expert stores at unit length.
_TERMS_LENGTH = 1.3


def learn(model: Hybrid, corpus: Corpus, is_correction: np.ndarray, documents: int) -> Hybrid:
    """A copy of the model in which every expert has learned the examples. `documents` counts them and all before."""
    featurizer, term_ids = model.shared.featurizer.extended(corpus.texts, documents)
    shared = replace(model.shared, featurizer=featurizer)
    terms, labels = _replayed(model, corpus)
    terms = sp.csr_matrix((terms.data, term_ids[terms.indices], terms.indptr), (terms.shape[0], featurizer.num_terms))
    features = featurizer.transform_corpus(corpus.texts)
    lesson = Lesson(shared, corpus, features, is_correction, term_ids, terms, labels)
    experts = {}
    for name, expert in model.experts.items():
        if (path := EXPERTS[name].learn) is None:
            raise InputError(f"the expert {name} cannot learn further documents; train the model again")
        experts[name] = resolve_name(path)(expert, lesson)
    return Hybrid(shared, experts)


def _replayed(model: Hybrid, corpus: Corpus) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """The terms and labels of the former documents that the examples could harm, and of a sample of the rest."""
    expert, width = model.neighbors, model.shared.featurizer.num_terms
    if expert is None:
        return sp.csr_matrix((0, width), dtype=np.float32), empty_rows(0, len(model.taxonomy))
    features = model.shared.featurizer.transform_corpus(corpus.texts)
    near = expert.nearest(features, Query.given(empty_rows(*corpus.matrices.closed.shape))).indices
    sample = np.random.default_rng(len(expert.ids)).permutation(len(expert.ids))
    rows = np.union1d(near, sample[: max(_FEWEST_REPLAYED, _REPLAYED_EACH * len(corpus))])
    rows = rows[~np.isin(expert.fingerprints[rows], fingerprints(corpus.texts))]
    terms = expert.terms.to_matrix(width)[rows].astype(np.float32)
    return terms * np.float32(_TERMS_LENGTH / FULL_WEIGHT), expert.assigned[rows]
