"""The default model, which joins several experts."""

from hiergraph.experts.config import HybridConfig

__all__ = ["HybridConfig"]
