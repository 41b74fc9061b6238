"""The words that `hvhmc` and `hector` learn embeddings for."""

from collections.abc import Sequence

from hiergraph.corpus import Corpus
from hiergraph.models.hector import HectorConfig
from hiergraph.models.hvhmc import HvhmcConfig
from hiergraph.text.features import CorpusWords

# A word needs this many documents to get an embedding.
_FEWEST_DOCUMENTS = 3


def fit_words(corpus: Corpus, unlabelled: Sequence[str], config: HectorConfig | HvhmcConfig) -> CorpusWords:
    """Learn the vocabulary of a corpus and some unlabelled texts. The corpus's texts come first in the result."""
    return CorpusWords.fit(
        [*corpus.texts, *unlabelled],
        min_count=_FEWEST_DOCUMENTS,
        max_words=config.max_words,
        max_tokens=config.max_tokens,
        labels=corpus.taxonomy,
    )
