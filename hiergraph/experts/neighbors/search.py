"""Finding the documents that are most like a text.

The search is approximate. Postings of the text's heaviest terms and rarest labels give a shortlist of documents,
and only those are compared with the text exactly.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import Rows, WeightedRows, row_numbers
from hiergraph.linalg import keep_best
from hiergraph.native import inner_kernel, kernel, prefetch

# The number of documents that are found for a text.
NEIGHBORS = 30
# A term's weight is stored in one byte, in which this stands for 1.
FULL_WEIGHT = 255
# The index lists at most this many documents for a term or a label, so a search takes as long in any corpus.
POSTINGS = 128
# The number of a text's heaviest terms whose postings are read.
_SEARCHED_TERMS = 28
# The number of a text's rarest known labels whose postings are read.
_SEARCHED_LABELS = 8
# The number of documents that are compared exactly. It exceeds `NEIGHBORS`, since postings rank only roughly.
_SHORTLIST = 48
# With known labels, the cosine of the texts is multiplied by 1 plus this times the cosine of the labels.
_LABEL_GAIN = 2.0
# This share of the labels' cosine is added, so that a document with like labels counts without a word in common.
_LABEL_SHARE = 0.1
# Added to each label's idf, so that a label which every document has keeps some weight.
_LEAST_IDF = 0.01
# The size of a cache line in bytes.
_CACHE_LINE = 64
# The number of a row's first entries that are prefetched: as many terms as a document keeps.
_PREFETCHED_ENTRIES = 96


class DocumentIndex(NamedTuple):
    """Documents by their terms and by their labels.

    Attributes:
        terms: The heaviest terms of each document.
        by_term: The documents in which each term is heaviest.
        labels: The labels of each document, closed, as their idf at unit length.
        by_label: The documents in which each label is heaviest.
        label_idf: The idf of each label.
    """

    terms: WeightedRows
    by_term: WeightedRows
    labels: WeightedRows
    by_label: WeightedRows
    label_idf: np.ndarray

    @classmethod
    def build(cls, terms: WeightedRows, num_terms: int, closed: sp.csr_matrix) -> DocumentIndex:
        """Index any number of documents, from their `heaviest_terms` and their labels with all ancestors."""
        num_documents, num_labels = closed.shape
        idf = (np.log((num_documents + 1) / (closed.getnnz(0) + 1)) + _LEAST_IDF).astype(np.float32)
        labels = Rows.of(closed)
        rows = row_numbers(labels.offsets)
        weights = idf[labels.indices]
        lengths = np.sqrt(np.bincount(rows, weights**2))
        weighted_labels = WeightedRows(labels.offsets, labels.indices, (weights / lengths[rows]).astype(np.float32))
        return cls(
            terms=terms,
            by_term=_postings(terms, num_terms),
            labels=weighted_labels,
            by_label=_postings(weighted_labels, num_labels),
            label_idf=idf,
        )


def heaviest_terms(matrix: sp.csr_matrix, most: int) -> WeightedRows:
    """The `most` heaviest terms of each row, at unit length, in bytes where `FULL_WEIGHT` stands for 1."""
    terms = WeightedRows(*heaviest(WeightedRows.of(matrix), most))
    rows = row_numbers(terms.offsets)
    lengths = np.sqrt(np.bincount(rows, terms.values**2)).clip(min=1e-9).astype(np.float32)
    return terms._replace(values=np.rint(FULL_WEIGHT * terms.values / lengths[rows]).clip(min=1).astype(np.uint8))


def _postings(documents: WeightedRows, num_keys: int) -> WeightedRows:
    """For each term or label, the `POSTINGS` documents in which it is heaviest."""
    by_key = WeightedRows.of(documents.to_matrix(num_keys).tocsc())
    return WeightedRows(*heaviest(by_key, POSTINGS))


@kernel
def heaviest(rows: WeightedRows, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `most` heaviest entries of each row, as the offsets, indices and values of `WeightedRows`."""
    offsets = np.zeros(len(rows.offsets), np.int64)
    offsets[1:] = np.cumsum(np.minimum(rows.offsets[1:] - rows.offsets[:-1], most))
    indices = np.empty(offsets[-1], np.int32)
    values = np.empty(offsets[-1], rows.values.dtype)
    for row in range(len(offsets) - 1):
        kept_indices = indices[offsets[row] : offsets[row + 1]]
        kept_values = values[offsets[row] : offsets[row + 1]]
        count = 0
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            count = keep_best(kept_indices, kept_values, count, rows.indices[at], rows.values[at])
    return offsets, indices, values


class _Scratch(NamedTuple):
    """Working memory for one text at a time.

    Attributes:
        term_weights: The text's weight for every term. They are bytes, so that the array stays in the cache.
        label_weights: Its weight for every label.
        rough_scores: Each document's score by the postings alone.
        reached: The documents that have such a score.
        best: A list for `keep_best`, which holds in turn the terms to search, the labels, and the shortlist.
        best_scores: Their scores.
    """

    term_weights: np.ndarray
    label_weights: np.ndarray
    rough_scores: np.ndarray
    reached: np.ndarray
    best: np.ndarray
    best_scores: np.ndarray


@kernel
def nearest(index: DocumentIndex, texts: WeightedRows, known: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each text's `NEIGHBORS` nearest documents, nearest first, as the offsets, documents and similarities of rows."""
    num_texts = len(texts.offsets) - 1
    num_documents = len(index.terms.offsets) - 1
    offsets = np.zeros(num_texts + 1, np.int64)
    neighbors = np.empty(num_texts * NEIGHBORS, np.int32)
    similarities = np.empty(num_texts * NEIGHBORS, np.float32)
    scratch = _Scratch(
        term_weights=np.zeros(len(index.by_term.offsets), np.uint8),
        label_weights=np.zeros(len(index.label_idf), np.float32),
        rough_scores=np.zeros(num_documents, np.float32),
        reached=np.empty(num_documents + 1, np.uint32),
        best=np.empty(_SHORTLIST, np.int32),
        best_scores=np.empty(_SHORTLIST, np.float32),
    )
    for text in range(num_texts):
        terms = texts.indices[texts.offsets[text] : texts.offsets[text + 1]]
        values = texts.values[texts.offsets[text] : texts.offsets[text + 1]]
        labels = known.indices[known.offsets[text] : known.offsets[text + 1]]
        num_reached, term_unit = _search_terms(index.by_term, terms, values, scratch)
        num_reached = _search_labels(index.by_label, index.label_idf, labels, scratch, num_reached)
        shortlist = _shortlist(scratch, num_reached)
        _prefetch_rows(index.terms, shortlist)
        place = slice(offsets[text], offsets[text] + NEIGHBORS)
        kept = 0
        for document in shortlist:
            similarity = term_unit * _product(index.terms, document, scratch.term_weights)
            if len(labels):
                by_labels = _product(index.labels, document, scratch.label_weights)
                similarity = np.float32(similarity * (1 + _LABEL_GAIN * by_labels) + _LABEL_SHARE * by_labels)
            kept = keep_best(neighbors[place], similarities[place], kept, document, similarity)
        scratch.term_weights[terms] = 0
        scratch.label_weights[labels] = 0
        offsets[text + 1] = offsets[text] + kept
    return offsets, neighbors[: offsets[-1]], similarities[: offsets[-1]]


@kernel
def _search_terms(
    by_term: WeightedRows, terms: np.ndarray, values: np.ndarray, scratch: _Scratch
) -> tuple[int, np.float32]:
    """Fill in `term_weights`, and score the documents in the postings of the heaviest terms.

    Returns:
        The number of documents reached, and the factor that turns a product with `term_weights` into a cosine.
    """
    scale = np.float32(1 / (np.sqrt(np.square(values).sum()) + 1e-9) / FULL_WEIGHT)
    unit = values.max() / np.float32(FULL_WEIGHT) if len(terms) else np.float32(1)
    searched = scratch.best[:_SEARCHED_TERMS]
    count = 0
    for at in range(len(terms)):
        scratch.term_weights[terms[at]] = np.uint8(values[at] / unit + np.float32(0.5))
        count = keep_best(searched, scratch.best_scores, count, terms[at], values[at] * scale)
    _prefetch_rows(by_term, searched[:count])
    return _add_postings(by_term, searched[:count], scratch, 0), unit * scale


@kernel
def _search_labels(
    by_label: WeightedRows, idf: np.ndarray, labels: np.ndarray, scratch: _Scratch, num_reached: int
) -> int:
    """Fill in `label_weights`, and score the documents in the postings of the rarest labels.

    Returns:
        The number of documents reached so far.
    """
    scale = np.float32(1 / (np.sqrt(np.square(idf[labels]).sum()) + 1e-9))
    searched = scratch.best[:_SEARCHED_LABELS]
    count = 0
    for label in labels:
        scratch.label_weights[label] = idf[label] * scale
        count = keep_best(searched, scratch.best_scores, count, label, scratch.label_weights[label] * _LABEL_SHARE)
    return _add_postings(by_label, searched[:count], scratch, num_reached)


@kernel
def _shortlist(scratch: _Scratch, num_reached: int) -> np.ndarray:
    """The documents with the best rough scores. It clears those scores for the next text."""
    count = 0
    for document in scratch.reached[:num_reached]:
        count = keep_best(scratch.best, scratch.best_scores, count, document, scratch.rough_scores[document])
        scratch.rough_scores[document] = 0
    return scratch.best[:count]


@inner_kernel
def _add_postings(postings: WeightedRows, keys: np.ndarray, scratch: _Scratch, num_reached: int) -> int:
    """Add each key's postings to `rough_scores`, weighted by `best_scores`. Gives the new length of `reached`."""
    for number, key in enumerate(keys):
        weight = scratch.best_scores[number]
        for at in range(np.uint64(postings.offsets[key]), np.uint64(postings.offsets[key + 1])):
            document = np.uint32(postings.indices[at])
            # Every document is written and only a new one is counted, which spares a branch.
            scratch.reached[num_reached] = document
            num_reached += int(scratch.rough_scores[document] == 0)
            scratch.rough_scores[document] += weight * postings.values[at] + np.float32(1e-12)
    return num_reached


@inner_kernel
def _prefetch_rows(rows: WeightedRows, wanted: np.ndarray) -> None:
    """Start to load the beginning of some rows, which lie far apart."""
    for row in wanted:
        prefetch(rows.offsets, np.int64(row))
    for row in wanted:
        for ahead in range(0, _PREFETCHED_ENTRIES, _CACHE_LINE // 4):  # an index has four bytes
            prefetch(rows.indices, rows.offsets[row] + ahead)
        prefetch(rows.values, rows.offsets[row])
        prefetch(rows.values, rows.offsets[row] + _CACHE_LINE)


@inner_kernel
def _product(rows: WeightedRows, row: int, weights: np.ndarray) -> np.float32:
    """The product of a sparse row with a dense vector."""
    total = np.float32(0)
    for at in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
        total += np.float32(weights[np.uint32(rows.indices[at])]) * np.float32(rows.values[at])
    return total
