"""Functions that take a trained tagger."""

from hiergraph.review.evaluation import evaluate

__all__ = ["evaluate"]
