"""Finding the training documents that are most like a text."""

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.linalg import keep_best
from hiergraph.native import inner_kernel, kernel, prefetch

NEIGHBORS = 30
# A term's weight is stored as a whole number up to this, which stands for 1.
FULL_WEIGHT = 255
# The search asks with a text's heaviest terms and its rarest known labels, and reads so many documents for each.
_ASKED_TERMS, _ASKED_LABELS, POSTINGS = 28, 8, 128
# So many of the documents found are then compared exactly.
_SHORTLIST = 48
# With known labels, the similarity is `text * (1 + _LABEL_GAIN * labels) + _LABEL_SHARE * labels` of the two cosines.
_LABEL_GAIN, _LABEL_SHARE = 2.0, 0.1


class DocumentIndex(NamedTuple):
    """The training documents by their terms and by their labels.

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


@kernel
def heaviest(rows: WeightedRows, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `WeightedRows` with only the `most` heaviest entries of each row."""
    offsets = np.zeros(len(rows.offsets), np.int64)
    offsets[1:] = np.cumsum(np.minimum(rows.offsets[1:] - rows.offsets[:-1], most))
    indices, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], rows.values.dtype)
    for row in range(len(offsets) - 1):
        own, count = slice(offsets[row], offsets[row + 1]), 0
        kept_indices, kept_values = indices[own], values[own]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            count = keep_best(kept_indices, kept_values, count, rows.indices[at], rows.values[at])
    return offsets, indices, values


@kernel
def nearest(index: DocumentIndex, texts: WeightedRows, known: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `WeightedRows` with each text's `NEIGHBORS` nearest documents and their similarities."""
    count, documents = len(texts.offsets) - 1, len(index.terms.offsets) - 1
    offsets = np.zeros(count + 1, np.int64)
    found, similarities = np.empty(count * NEIGHBORS, np.int32), np.empty(count * NEIGHBORS, np.float32)
    term_weights, label_weights = (
        np.zeros(len(index.by_term.offsets), np.uint8),  # bytes, so that it stays in the cache
        np.zeros(len(index.label_idf), np.float32),
    )
    partial, touched = np.zeros(documents, np.float32), np.empty(documents + 1, np.uint32)
    items, weights = np.empty(_SHORTLIST, np.int32), np.empty(_SHORTLIST, np.float32)
    for text in range(count):
        own, labels = (
            slice(texts.offsets[text], texts.offsets[text + 1]),
            known.indices[known.offsets[text] : known.offsets[text + 1]],
        )
        terms, values, asked = texts.indices[own], texts.values[own], 0
        scale = np.float32(1 / (np.sqrt(np.square(values).sum()) + 1e-9) / FULL_WEIGHT)
        unit = values.max() / np.float32(FULL_WEIGHT) if len(terms) else np.float32(1)
        for at in range(len(terms)):
            term_weights[terms[at]] = np.uint8(values[at] / unit + np.float32(0.5))
            asked = keep_best(items[:_ASKED_TERMS], weights, asked, terms[at], values[at] * scale)
        unit *= scale
        _prefetch_rows(index.by_term, items[:asked])
        reached = _add_postings(index.by_term, items[:asked], weights, partial, touched, 0)
        scale, asked = np.float32(1 / (np.sqrt(np.square(index.label_idf[labels]).sum()) + 1e-9)), 0
        for label in labels:
            label_weights[label] = index.label_idf[label] * scale
            asked = keep_best(items[:_ASKED_LABELS], weights, asked, label, label_weights[label] * _LABEL_SHARE)
        reached, listed, kept = _add_postings(index.by_label, items[:asked], weights, partial, touched, reached), 0, 0
        for document in touched[:reached]:
            listed = keep_best(items, weights, listed, document, partial[document])
            partial[document] = 0
        place = slice(offsets[text], offsets[text] + NEIGHBORS)
        _prefetch_rows(index.terms, items[:listed])
        for document in items[:listed]:
            similarity = unit * _product(index.terms, document, term_weights)
            if len(labels):
                by_labels = _product(index.labels, document, label_weights)
                similarity = np.float32(similarity * (1 + _LABEL_GAIN * by_labels) + _LABEL_SHARE * by_labels)
            kept = keep_best(found[place], similarities[place], kept, document, similarity)
        term_weights[terms], label_weights[labels] = 0, 0
        offsets[text + 1] = offsets[text] + kept
    return offsets, found[: offsets[-1]], similarities[: offsets[-1]]


@inner_kernel
def _prefetch_rows(rows: WeightedRows, wanted: np.ndarray) -> None:
    """Start to load the beginning of some rows, which lie far apart."""
    for row in wanted:
        prefetch(rows.offsets, np.int64(row))
    for row in wanted:
        for ahead in range(0, 96, 16):
            prefetch(rows.indices, rows.offsets[row] + ahead)
        prefetch(rows.values, rows.offsets[row])
        prefetch(rows.values, rows.offsets[row] + 64)


@inner_kernel
def _add_postings(
    postings: WeightedRows, keys: np.ndarray, weights: np.ndarray, partial: np.ndarray, touched: np.ndarray, count: int
) -> int:
    """Add each key's weighted postings to `partial`, and list the documents that are new. Gives the list's length."""
    for number, key in enumerate(keys):
        for at in range(np.uint64(postings.offsets[key]), np.uint64(postings.offsets[key + 1])):
            touched[count] = document = np.uint32(postings.indices[at])
            count += int(partial[document] == 0)
            partial[document] += weights[number] * postings.values[at] + np.float32(1e-12)
    return count


@inner_kernel
def _product(rows: WeightedRows, row: int, weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
        total += np.float32(weights[np.uint32(rows.indices[at])]) * np.float32(rows.values[at])
    return total
