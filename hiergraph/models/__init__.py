"""The built-in models' settings, and the base class for your own. Use them through `Tagger(model=..., config=...)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hiergraph.models.hector import HectorConfig
    from hiergraph.models.hvhmc import HvhmcConfig
    from hiergraph.models.hybrid import HybridConfig
    from hiergraph.scoring.model import Model, register_model

__all__ = ["HectorConfig", "HvhmcConfig", "HybridConfig", "Model", "register_model"]

_MODULES = {
    "HectorConfig": "models.hector",
    "HvhmcConfig": "models.hvhmc",
    "HybridConfig": "models.hybrid",
    "Model": "scoring.model",
    "register_model": "scoring.model",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, because `nn` and `experts`, which the models build on, import `models.settings`.
    if name not in _MODULES:
        raise AttributeError(f"module 'hiergraph.models' has no attribute {name!r}")
    return getattr(import_module(f"hiergraph.{_MODULES[name]}"), name)
