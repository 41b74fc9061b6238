"""From texts to tokens, TF-IDF features and word vectors."""

from hiergraph.text.tfidf import Tfidf
from hiergraph.text.tokens import tokenize
from hiergraph.text.vocabulary import Tokens, Vocabulary

__all__ = ["Tfidf", "Tokens", "Vocabulary", "tokenize"]
