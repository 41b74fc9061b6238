"""How an updated model of format 1 scores its added labels: by their names alone."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from hiergraph.arrays import Rows, WeightedRows, row_numbers
from hiergraph.taxonomy import Taxonomy, last_column
from hiergraph.text import Vocabulary
from hiergraph.text.names import FULL_RARITY, NameMatcher, TokenizedNames, stem, stems_in_texts, stems_of_words
from hiergraph.text.vocabulary import read_words

# The step to a label whose whole, rare name is in the text, and that which siblings share where it is absent.
_NAMED, _UNNAMED = 0.75, 0.1


class NewLabels:
    """Scores the step from a new label's parents by how much of its name a text has. Rare words count most.

    Args:
        taxonomy: The newer taxonomy.
        columns: Its new labels.
        vocabulary: The model's words.
        idf: Their inverse document frequencies.
    """

    def __init__(self, taxonomy: Taxonomy, columns: np.ndarray, vocabulary: Vocabulary, idf: np.ndarray) -> None:
        names = TokenizedNames.of(taxonomy[taxonomy.ids[column]] for column in columns)
        stem_ids = names.number_stems()
        forms = {form for word in chain.from_iterable(names.words) for form in (word, stem(word), f"{word}s")}
        self.vocabulary = vocabulary.with_public_words(forms)
        self.stem_ids = stem_ids
        self.word_stems = stems_of_words(self.vocabulary.words, stem_ids)
        known_stems = self.word_stems[: len(vocabulary)]
        # A word that the model has never seen is as rare as any. The last place takes the words of no name.
        rarity = np.full(len(stem_ids) + 1, max(idf.max() - 1, FULL_RARITY / 2))
        np.minimum.at(rarity, known_stems, (idf[: len(vocabulary)] - 1).clip(min=1e-9))
        stems = Rows.from_lists([sorted({stem_ids[stem(word)] for word in words}) for words in names.words])
        self.matcher = NameMatcher(WeightedRows(*stems, rarity[stems.indices]), len(stem_ids), min_share=0)
        totals = np.bincount(row_numbers(stems.offsets), rarity[stems.indices], len(names.owners))
        self.owners, self.named = np.array(names.owners, int), _NAMED * np.minimum(2 * totals / FULL_RARITY, 1)
        siblings = np.append(np.diff(taxonomy.children.indptr), (taxonomy.levels == 1).sum())
        self.unnamed = _UNNAMED / siblings[last_column(taxonomy.parents)[columns]]

    def steps(self, texts: Sequence[str]) -> np.ndarray:
        """The steps as log-probabilities, `[texts, new labels]`."""
        offsets, names, shares = self.matcher.match(self._stems_in(texts))
        steps = np.tile(self.unnamed, (len(texts), 1))
        np.maximum.at(steps, (row_numbers(offsets), self.owners[names]), self.named[names] * shares**3)
        return np.log(steps, dtype=np.float32)

    def _stems_in(self, texts: Sequence[str]) -> WeightedRows:
        """The stem of each known token. That of a hidden word comes from its spelling in the text."""
        tokens, unknown = read_words(self.vocabulary, texts, self.vocabulary.max_tokens)
        stems = stems_in_texts(tokens, self.word_stems)
        positions = np.flatnonzero(~self.vocabulary.is_readable(tokens.ids))
        hidden = np.flatnonzero(tokens.ids[positions] >= 0)
        stems.indices[positions[hidden]] = stems_of_words(list(map(unknown.word, hidden.tolist())), self.stem_ids)[:-1]
        return stems
