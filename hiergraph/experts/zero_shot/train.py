"""Building a zero-shot scorer from a taxonomy and from texts, whose labels it never reads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, cast

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import CheckedArrays, WeightedRows, json_array, prefixed, row_arrays
from hiergraph.batching import budget_slices
from hiergraph.experts.expert import Lesson, TrainingData
from hiergraph.experts.names.model import NamesExpert
from hiergraph.experts.names.train import index_names
from hiergraph.experts.zero_shot.model import ZeroShotExpert, softmax_of_best
from hiergraph.experts.zero_shot.scorer import LATENT_WORDS, Terms, ZeroShotScorer, added_taxonomy
from hiergraph.linalg import unit_rows
from hiergraph.native import threaded
from hiergraph.scoring.dense import MOST_CELLS
from hiergraph.taxonomy import Label, Taxonomy
from hiergraph.text import Tfidf, Vocabulary
from hiergraph.text.features import CorpusWords
from hiergraph.text.latent import latent_word_vectors
from hiergraph.text.names import all_spellings
from hiergraph.text.subwords import Subwords
from hiergraph.text.tfidf import inverse_frequency
from hiergraph.text.tokens import text_chunks, tokenize_each

if TYPE_CHECKING:
    from hiergraph.nn.encoder import Encoder

# The weights are those of one softmax regression over the validation documents of seven corpora, rounded.
# These are for the similarity to the names, to the description, to the parents' names and to the children's.
_SIMILARITY_WEIGHTS = (1.6, 3.0, 1.1, 0.4)
_MATCH_WEIGHTS = {"log_score": 1.3, "earliness": 0.6, "log_ambiguity": -0.6, "share": 1.1, "closeness": -1.4}
_LEAF, _LOG_CHILDREN, _HEADING = 0.8, 0.2, -2.0
# A name that is like most texts says little.
_HUB = -4.5
# For the products with the centroid of a label's texts, and with an encoder's vector of its name.
_LATENT, _ENCODED_CENTROID, _ENCODED_NAME, _ENCODED_HUB = 4.0, 8.0, 10.0, -0.8
# The size of the latent space, and the fewest texts that it is made from.
_DIM, _FEWEST_TEXTS = 64, 100
_MOST_TEXTS, _MOST_SCORES, _MOST_WORDS, _MOST_SUBWORDS = 5000, 2 * 10**8, 100_000, 300_000
# What feedback is to add to the logit of a text's labels, and to take from that of its rejected ones.
_FEEDBACK, _RIDGE, _MOST_FEEDBACK = 7.0, 0.2, 1000


def fit(data: TrainingData) -> ZeroShotExpert:
    """Build the scorer once for all folds, and let it heed the rejected labels."""
    shared, corpus = data.shared, data.corpus
    if "zero_shot" not in data.common.experts:
        most = min(_MOST_TEXTS, _MOST_SCORES // len(shared.taxonomy))
        texts = list(dict.fromkeys(data.common.all_texts or [*data.common.unlabelled, *corpus.texts]))
        texts = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:most]]
        encoder = shared.encoder if shared.encoder and not shared.encoder.trainable else None
        scorer = from_texts(shared.taxonomy, texts, shared.config.max_tokens, encoder)
        data.common.experts["zero_shot"] = ZeroShotExpert(scorer)
    built = cast("ZeroShotExpert", data.common.experts["zero_shot"])
    return ZeroShotExpert(_with_rejected(built.scorer, corpus.texts, corpus.matrices.rejected))


def learn(expert: ZeroShotExpert, lesson: Lesson) -> ZeroShotExpert:
    """Heed further rejected labels. Accepted ones are for the other experts."""
    return ZeroShotExpert(_with_rejected(expert.scorer, lesson.corpus.texts, lesson.corpus.matrices.rejected))


def from_texts(taxonomy: Taxonomy, texts: list[str], max_tokens: int, encoder: Encoder | None) -> ZeroShotScorer:
    """A scorer whose word weights and centroids come from some texts. Where those are few, the labels stand in."""
    described = [f"{_names(label)} ; {label.description}" for label in taxonomy]
    documents = texts if len(texts) >= _FEWEST_TEXTS else texts + described
    words = CorpusWords.fit(documents, 2, _MOST_WORDS, max_tokens, list(set(chain(*tokenize_each(described)))))
    scorer = _from_names(taxonomy, words.vocabulary, words.matrix).changed({"biases": _biases(taxonomy)})
    if len(texts) >= _FEWEST_TEXTS:
        terms = sp.vstack([scorer.terms.transform(chunk)[0] for chunk in text_chunks(texts)], "csr")
        hubs = np.asarray((terms @ scorer.name_terms).sqrt().mean(0)).ravel()
        scorer = scorer.changed({"biases": scorer.biases + np.float32(_HUB) * hubs, **_latent_space(terms, scorer)})
    encoded = None
    if encoder is not None:
        names, encoded = encoder.embed(taxonomy.names, are_names=True), encoder.embed(texts) if texts else None
        hubs = np.zeros_like(scorer.biases) if encoded is None else names @ encoded.mean(0)
        weight = np.float32(_ENCODED_NAME * (1 + _breadth(texts, taxonomy)) / 2)
        scorer = scorer.changed(
            {"encoded": weight * names, "biases": scorer.biases + weight * (_ENCODED_HUB * hubs - 0.1)}
        )
    return _with_centroids(scorer, texts, terms, encoded) if len(texts) >= _FEWEST_TEXTS else scorer


def for_added_labels(labels: Sequence[Label], vocabulary: Vocabulary, idf: np.ndarray) -> ZeroShotScorer:
    """A scorer for labels that a model has not had, with that model's word weights. Its columns are in their order."""
    taxonomy = added_taxonomy(labels)
    described = tokenize_each([f"{_names(label)} ; {label.description}" for label in taxonomy])
    grown = vocabulary.with_public_words(chain.from_iterable(described))
    # Texts in which each word is as frequent as its idf says.
    size = int(np.clip(np.exp(idf.max() - 1), 100, 2000))
    counts = np.pad((size * np.exp(1 - idf[: len(vocabulary)])).astype(int), (0, len(grown) - len(vocabulary)))
    rows = np.random.default_rng(0).integers(size, size=counts.sum())
    cells = (np.ones(len(rows), bool), (rows, np.repeat(np.arange(len(grown)), counts)))
    return _from_names(taxonomy, grown, sp.csr_matrix(cells, (size, max(len(grown), 1))))


def with_feedback(scorer: ZeroShotScorer, texts: Sequence[str], signs: sp.csr_matrix) -> ZeroShotScorer:
    """Raise the labels that texts have (1) and lower the rejected ones (-1), for those texts and ones like them.

    It is a kernel ridge regression on what earlier feedback leaves to be done, so later feedback undoes earlier.
    """
    for start in range(0, len(texts), _MOST_FEEDBACK):
        rows = slice(start, start + _MOST_FEEDBACK)
        terms = sp.vstack([scorer.terms.transform(chunk)[0] for chunk in text_chunks(texts[rows])], "csr")
        missing = sp.csr_matrix(_FEEDBACK * signs[rows] - terms @ scorer.feedback_terms @ scorer.feedback)
        if len(labels := np.unique(missing.indices[np.abs(missing.data) > 1])):
            gram = (terms @ terms.T).toarray() + _RIDGE * np.eye(terms.shape[0])
            duals = np.linalg.solve(gram, missing[:, labels].toarray())
            own = sp.coo_matrix(duals * (np.abs(duals) > 0.05), dtype=np.float32)
            feedback = sp.csr_matrix((own.data, (own.row, labels[own.col])), missing.shape)
            used = feedback.getnnz(1) > 0
            by_term = sp.hstack([scorer.feedback_terms, terms[used].T], "csr")
            arrays = row_arrays("feedback", WeightedRows.of(sp.vstack([scorer.feedback, feedback[used]], "csr")))
            scorer = scorer.changed(arrays | row_arrays("feedback_terms", WeightedRows.of(by_term)))
    return scorer


def with_feedback_of(scorer: ZeroShotScorer, other: ZeroShotScorer, same_label: np.ndarray) -> ZeroShotScorer:
    """Take over another scorer's feedback. `same_label[i, j]` says that its label i is this one's label j."""
    ours, theirs = scorer.terms, other.terms
    words, subwords = (
        own.table.find(old.table.keys)
        for own, old in ((ours.vocabulary, theirs.vocabulary), (ours.subwords, theirs.subwords))
    )
    ids = np.append(words, np.where(subwords < 0, -1, subwords + len(ours.tfidf.idf)))
    kept = np.flatnonzero(ids >= 0)
    moves = sp.csr_matrix((np.ones(len(kept), np.float32), (ids[kept], kept)), (ours.size, theirs.size))
    feedback = WeightedRows.of(other.feedback @ sp.csr_matrix(same_label, dtype=np.float32))
    return scorer.changed(
        row_arrays("feedback", feedback) | row_arrays("feedback_terms", WeightedRows.of(moves @ other.feedback_terms))
    )


def _with_rejected(scorer: ZeroShotScorer, texts: Sequence[str], rejected: sp.csr_matrix) -> ZeroShotScorer:
    if not rejected.nnz and not scorer.feedback.nnz:
        return scorer
    return with_feedback(scorer, texts, -rejected.astype(np.float32))


def _from_names(taxonomy: Taxonomy, vocabulary: Vocabulary, documents: sp.csr_matrix) -> ZeroShotScorer:
    """A scorer of names and descriptions alone. `documents` has the words of some texts."""
    frequencies, count, labels = documents.getnnz(0), documents.shape[0], len(taxonomy)
    # A word that only a name has must keep its subwords.
    subwords = Subwords.fit(vocabulary, frequencies[: len(vocabulary)].clip(min=0.1), count, _MOST_SUBWORDS)
    terms = Terms(vocabulary, Tfidf(inverse_frequency(frequencies, count)), subwords)

    def by_term(texts: list[str]) -> WeightedRows:
        return WeightedRows.of(sp.vstack([terms.transform(chunk)[0] for chunk in text_chunks(texts)]).tocsc())

    arrays = {
        "words": json_array(vocabulary.to_json()),
        "idf": terms.tfidf.idf,
        **prefixed("subwords", subwords.to_arrays()),
        **prefixed("names", index_names(taxonomy, vocabulary, documents).to_arrays()),
        **row_arrays("name_terms", by_term(list(map(_names, taxonomy)))),
        **row_arrays("description_terms", by_term([label.description for label in taxonomy])),
        "similarity_weights": np.array(_SIMILARITY_WEIGHTS, np.float32),
        "match_weights": np.array([_MATCH_WEIGHTS.get(name, 0) for name in NamesExpert.feature_names], np.float32),
        "biases": np.zeros(labels, np.float32),
        "word_vectors": np.zeros((0, 0), np.float32),
        "centre": np.zeros(0, np.float32),
        **dict.fromkeys(("centroids", "encoded"), np.zeros((labels, 0), np.float32)),
        **row_arrays("feedback", WeightedRows.of(sp.csr_matrix((0, labels), dtype=np.float32))),
        **row_arrays("feedback_terms", WeightedRows.of(sp.csr_matrix((terms.size, 0), dtype=np.float32))),
    }
    return ZeroShotScorer(taxonomy, vocabulary.max_tokens, CheckedArrays(arrays))


def _names(label: Label) -> str:
    return " ; ".join(all_spellings(label))


def _biases(taxonomy: Taxonomy) -> np.ndarray:
    """Where most labels have further names or related labels, one that has none is likely to be a mere heading."""
    children = np.diff(taxonomy.children.indptr)
    is_bare = np.array(
        [not label.related and all(name.kind == "preferred" for name in label.names) for label in taxonomy]
    )
    biases = _LEAF * (children == 0) + _LOG_CHILDREN * np.log1p(children) + _HEADING * is_bare * (is_bare.mean() < 0.5)
    return biases.astype(np.float32)


def _breadth(texts: Sequence[str], taxonomy: Taxonomy) -> float:
    """From 0 to 1, by the texts that a label can expect. Related words find broad topics, and blur specific terms."""
    return min(float(np.log1p(len(texts) / len(taxonomy))) / 4, 1)


def _latent_space(terms: sp.csr_matrix, scorer: ZeroShotScorer) -> dict[str, np.ndarray]:
    """Latent semantic analysis of the commonest words: words that stand in the same texts get like vectors."""
    words = terms[:, : min(len(scorer.terms.tfidf.idf), LATENT_WORDS)]
    vectors = latent_word_vectors(words, _DIM)
    centroids = np.zeros((len(scorer.taxonomy), vectors.shape[1]), np.float32)
    return {"word_vectors": vectors, "centre": (words @ vectors).mean(0), "centroids": centroids}


def _with_centroids(
    scorer: ZeroShotScorer, texts: list[str], terms: sp.csr_matrix, encoded: np.ndarray | None
) -> ZeroShotScorer:
    """Score the texts, and pull each label towards those that it got."""

    def guess(rows: slice) -> sp.csr_matrix:
        return softmax_of_best(2 * scorer.logits(texts[rows], None if encoded is None else encoded[rows]), 5, 6.0)

    labels = len(scorer.taxonomy)
    guesses = sp.vstack(threaded(guess, budget_slices(map(len, texts), 500_000, max(MOST_CELLS // labels, 1))), "csr")

    def centroids(vectors: np.ndarray) -> np.ndarray:
        sums = guesses.T @ vectors
        return (_breadth(texts, scorer.taxonomy) * sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 0.5)).astype(
            np.float32
        )

    arrays = {"centroids": np.float32(_LATENT) * centroids(scorer.latent(terms))}
    if encoded is not None:
        centre = encoded.mean(0)
        pulls = np.float32(_ENCODED_CENTROID) * centroids(unit_rows(encoded - centre))
        arrays |= {"encoded": scorer.encoded + pulls, "biases": scorer.biases - pulls @ centre}
    return scorer.changed(arrays)
