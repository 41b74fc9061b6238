"""The models, behind one protocol. Users reach them through `Tagger(model=..., config=...)`."""

from hiergraph.errors import InputError, nearest
from hiergraph.models.hector import Hector, HectorConfig
from hiergraph.models.hvhmc import Hvhmc, HvhmcConfig
from hiergraph.models.hybrid import Hybrid, HybridConfig
from hiergraph.models.protocol import Model

__all__ = ["HectorConfig", "HvhmcConfig", "HybridConfig"]

MODELS: dict[str, type[Model]] = {"hybrid": Hybrid, "hvhmc": Hvhmc, "hector": Hector}


def model_type(name: str) -> type[Model]:
    if str(name).lower() not in MODELS:
        raise InputError(f"unknown model {name!r}{nearest(str(name), MODELS)}; the models are {', '.join(MODELS)}")
    return MODELS[name.lower()]
