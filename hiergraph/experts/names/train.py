"""Training the names expert: indexing the names, and counting how often a match of each is right."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import CheckedArrays, Rows, WeightedRows, cells, row_arrays, row_numbers
from hiergraph.batching import budget_slices
from hiergraph.corpus import Corpus
from hiergraph.experts.expert import Lesson, TrainingData
from hiergraph.experts.names.matching import locate
from hiergraph.experts.names.model import NamesExpert
from hiergraph.native import threaded
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Vocabulary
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
    """Index the names, and count their matches in the training texts."""
    expert = index_names(data.shared.taxonomy, data.shared.featurizer.vocabulary, data.features.words)
    return _with_matches(expert, data.corpus)


def learn(expert: NamesExpert, lesson: Lesson) -> NamesExpert:
    """Take in the new words, and count the matches in the texts that are new."""
    vocabulary = lesson.shared.featurizer.vocabulary
    added = expert.similar.find(Spans.of(vocabulary.words[len(expert.vocabulary) :]))
    arrays = expert.arrays | row_arrays("known_words", WeightedRows.join([expert.of_known_words, added]))
    grown = NamesExpert(expert.taxonomy, vocabulary, CheckedArrays(arrays))
    return _with_matches(grown, lesson.corpus.subset(np.flatnonzero(~lesson.is_correction)))


def index_names(taxonomy: Taxonomy, vocabulary: Vocabulary, documents: sp.csr_matrix) -> NamesExpert:
    """Index every name of every label. `documents` has the words of some texts, which tell how rare a name is."""
    names = _distinct_names(taxonomy)
    word_ids = {word: id for id, word in enumerate(sorted(set(chain.from_iterable(name.words for name in names))))}
    similar = SimilarWords.fit(Spans.of(list(word_ids)))
    known_words = similar.find(Spans.of(vocabulary.words))
    words = Rows.from_lists([sorted(word_ids[word] for word in name.words) for name in names])
    weights = _rarity(words, known_words, documents, len(word_ids))[words.indices]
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
    return NamesExpert(taxonomy, vocabulary, CheckedArrays(arrays))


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


def _with_matches(expert: NamesExpert, corpus: Corpus) -> NamesExpert:
    """Count, for each name, the texts that match it, and those of them that have its label in each reading."""
    owners, levels = expert.tables.owners, expert.taxonomy.levels

    def count(some: slice) -> np.ndarray:
        matches = locate(expert.matcher, expert.name_words(corpus.texts[some]))
        rows, labels = row_numbers(matches.offsets), owners[matches.names]
        weights = matches.closeness**4 * (levels[labels] <= corpus.matrices.limits[some][rows])
        right = [
            True,
            *(
                cells(truth[some].sorted_indices(), rows, labels)
                for truth in (corpus.matrices.closed, corpus.matrices.assigned)
            ),
        ]
        return np.array([np.bincount(matches.names, weights * each, len(owners)) for each in right], np.float32)

    counts = sum(threaded(count, budget_slices(map(len, corpus.texts), 2_000_000, 5000)), expert.arrays["matches"])
    return NamesExpert(expert.taxonomy, expert.vocabulary, CheckedArrays(expert.arrays | {"matches": counts}))
