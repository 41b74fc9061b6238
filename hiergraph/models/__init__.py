"""The built-in models' settings, and the base class for your own. Use them through `Tagger(model=..., config=...)`."""

from typing import TYPE_CHECKING

from hiergraph.lazy import lazy_getattr

if TYPE_CHECKING:
    from hiergraph.models.hector import HectorConfig
    from hiergraph.models.hvhmc import HvhmcConfig
    from hiergraph.models.hybrid import HybridConfig
    from hiergraph.scoring.model import Model, register_model

__all__ = ["HectorConfig", "HvhmcConfig", "HybridConfig", "Model", "register_model"]

_HOMES = {
    "HectorConfig": "hiergraph.models.hector",
    "HvhmcConfig": "hiergraph.models.hvhmc",
    "HybridConfig": "hiergraph.models.hybrid",
    "Model": "hiergraph.scoring.model",
    "register_model": "hiergraph.scoring.model",
}
# Loaded on first use, because `nn` and `experts`, which the models build on, import `models.settings`.
__getattr__ = lazy_getattr(__name__, _HOMES)
