"""Documents with their labels."""

from hiergraph.corpus.container import Corpus, LabelMatrices

__all__ = ["Corpus", "LabelMatrices"]
