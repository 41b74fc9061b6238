"""The built-in models' settings, and the base class for your own. Use them through `Tagger(model=..., config=...)`."""

from hiergraph.models.hector import HectorConfig
from hiergraph.models.hvhmc import HvhmcConfig
from hiergraph.models.hybrid import HybridConfig
from hiergraph.scoring.model import Model, register_model

__all__ = ["HectorConfig", "HvhmcConfig", "HybridConfig", "Model", "register_model"]
