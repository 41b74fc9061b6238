"""Training a user's `Model`."""

from hiergraph.models.custom.model import MAX_TOKENS, CustomConfig, CustomScorer
from hiergraph.scoring.query import Examples
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.features import CorpusWords


def fit_custom(taxonomy: Taxonomy, config: CustomConfig, examples: Examples, device: str, seed: int) -> CustomScorer:
    """Fit a fresh instance, and the vocabulary that `audit` and `update` need beside it."""
    model = config.build(taxonomy, device)
    model.seed = seed
    model.fit(list(examples.texts), examples.labels.copy())
    words = CorpusWords.fit(examples.texts, 2, 100_000, MAX_TOKENS)
    return CustomScorer(taxonomy, config, words.vocabulary, words.tfidf, model)
