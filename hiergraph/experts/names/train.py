"""Training the names expert: indexing the names, and counting how often a match of each is right."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import CheckedArrays, Rows, WeightedRows, cells, row_arrays, row_numbers
from hiergraph.batching import budget_slices
from hiergraph.experts.expert import TrainingData
from hiergraph.experts.names.matching import locate
from hiergraph.experts.names.model import NamesExpert
from hiergraph.native import threaded
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.names import all_spellings
from hiergraph.text.subwords import SimilarWords
from hiergraph.text.tokens import Spans, tokenize_each

# A longer name is a description, of which these many words are matched.
_MOST_WORDS = 12
# A word of a name counts as present in a training text from this similarity.
_PRESENT = 0.7


class _Name(NamedTuple):
    """A name as its label, its position among `all_spellings` of that label, and its distinct words."""

    owner: int
    spelling: int
    is_preferred: bool
    words: frozenset[str]


def fit(data: TrainingData) -> NamesExpert:
    """Index every name of every label."""
    names = _distinct_names(data.shared.taxonomy)
    word_ids = {word: id for id, word in enumerate(sorted(set(chain.from_iterable(name.words for name in names))))}
    similar = SimilarWords.fit(Spans.of(list(word_ids)))
    known_words = similar.find(Spans.of(data.shared.featurizer.vocabulary.words))
    words = Rows.from_lists([sorted(word_ids[word] for word in name.words) for name in names])
    weights = _rarity(words, known_words, data.features.words, len(word_ids))[words.indices]
    heaviest_first = np.lexsort((-weights, row_numbers(words.offsets)))
    owners_of = Counter(name.words for name in names)
    arrays = {
        "ngrams.keys": similar.table.keys,
        "ngrams.sizes": similar.sizes,
        **row_arrays("ngrams.words", similar.postings),
        **row_arrays("known_words", known_words),
        **row_arrays("words", WeightedRows(words.offsets, words.indices[heaviest_first], weights[heaviest_first])),
        "owners": np.array([name.owner for name in names], np.int32),
        "spellings": np.array([name.spelling for name in names], np.int32),
        "is_preferred": np.array([name.is_preferred for name in names], bool),
        "ambiguity": np.array([owners_of[name.words] for name in names], np.int32),
        "matches": np.zeros((3, len(names)), np.float32),
    }
    arrays["matches"] = _count_matches(NamesExpert(data.shared, CheckedArrays(arrays)), data)
    return NamesExpert(data.shared, CheckedArrays(arrays))


def _distinct_names(taxonomy: Taxonomy) -> list[_Name]:
    spelled = [
        (owner, number, is_preferred, text)
        for owner, label in enumerate(taxonomy)
        for number, (text, is_preferred) in enumerate(all_spellings(label).items())
    ]
    names: dict[tuple[int, frozenset[str]], _Name] = {}
    for (owner, number, is_preferred, _), tokens in zip(
        spelled, tokenize_each([each[3] for each in spelled]), strict=True
    ):
        # Numbers in a name are mostly its notation.
        words = frozenset([token for token in tokens if not token.isdecimal()][:_MOST_WORDS])
        if words and (is_preferred or (owner, words) not in names):
            names[owner, words] = _Name(owner, number, is_preferred, words)
    return list(names.values())


def _rarity(names: Rows, known_words: WeightedRows, documents: sp.csr_matrix, num_words: int) -> np.ndarray:
    """The weight of each word of the names: mostly its idf in the training texts, and partly that among the names."""
    forms = known_words.to_matrix(num_words) >= _PRESENT
    in_texts = ((documents[:, : forms.shape[0]] != 0) @ forms).getnnz(0)
    in_names = np.bincount(names.indices, minlength=num_words)
    idf = 0.7 * np.log((documents.shape[0] + 1) / (in_texts + 1)) + 0.3 * np.log(len(names.offsets) / in_names)
    return idf.clip(min=0.01).astype(np.float32)


def _count_matches(expert: NamesExpert, data: TrainingData) -> np.ndarray:
    """For each name, the training texts that match it, and those of them that have its label in each reading."""
    examples, owners, levels = data.examples, expert.tables.owners, data.shared.taxonomy.levels

    def count(some: slice) -> np.ndarray:
        matches = locate(expert.matcher, expert.name_words(examples.texts[some]))
        rows, labels = row_numbers(matches.offsets), owners[matches.names]
        weights = matches.closeness**4 * (levels[labels] <= examples.limits[some][rows])
        right = [
            True,
            *(cells(truth[some].sorted_indices(), rows, labels) for truth in (examples.labels, examples.assigned)),
        ]
        return np.array([np.bincount(matches.names, weights * each, len(owners)) for each in right], np.float32)

    return np.sum(threaded(count, budget_slices(map(len, examples.texts), 2_000_000, 5000)), 0)
