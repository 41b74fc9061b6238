"""The default model."""

from hiergraph.models.hybrid.config import HybridConfig
from hiergraph.models.hybrid.model import Hybrid

__all__ = ["Hybrid", "HybridConfig"]
