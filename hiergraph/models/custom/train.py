"""Training a user's `Model`."""

import inspect

import numpy as np
import scipy.sparse as sp

from hiergraph.corpus import Corpus
from hiergraph.errors import InputError, warn_count
from hiergraph.models.custom.model import CustomConfig, CustomScorer
from hiergraph.scoring.known_cells import unknown_cells
from hiergraph.scoring.model import Model
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.features import CorpusWords
from hiergraph.text.tokens import WHOLE_TEXT

# The vocabulary has the words of at least this many documents, and at most this many words.
_FEWEST_DOCUMENTS = 2
_MOST_WORDS = 100_000


def fit_custom(taxonomy: Taxonomy, config: CustomConfig, corpus: Corpus, device: str, seed: int) -> CustomScorer:
    """Fit a fresh instance, and the vocabulary that `audit` and `update` need beside it."""
    model = config.build(taxonomy, device)
    model.seed = seed
    texts = list(corpus.texts)
    labels = corpus.matrices.closed
    unknown = unknown_cells(taxonomy, labels + corpus.matrices.rejected, corpus.matrices.limits)
    if "unknown" in inspect.signature(model.fit).parameters:
        model.fit(texts, labels.copy(), unknown=unknown)  # type: ignore[call-arg]
    else:
        _fit_on_complete(model, config.name, texts, labels, unknown)
    words = CorpusWords.fit(corpus.texts, _FEWEST_DOCUMENTS, _MOST_WORDS, WHOLE_TEXT, labels=taxonomy)
    return CustomScorer(taxonomy, config, words.vocabulary, words.tfidf, model)


def _fit_on_complete(model: Model, name: str, texts: list[str], labels: sp.csr_matrix, unknown: sp.csr_matrix) -> None:
    """Fit a model that takes every missing label for false, on the documents that have no unknown label."""
    complete = np.flatnonzero(unknown.getnnz(1) == 0)
    advice = f"to learn from incomplete ones, {name}.fit must take the keyword `unknown`"
    if not len(complete):
        raise InputError(f"no document to train on has complete labels; {advice}")
    warn_count(len(texts) - len(complete), "document", f"left out {{}} with incomplete labels; {advice}")
    model.fit([texts[row] for row in complete], labels[complete])
