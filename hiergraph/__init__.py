"""Tag text with labels from a taxonomy, and complete partly labelled documents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hiergraph.corpus import Corpus
    from hiergraph.errors import InputError
    from hiergraph.scoring.model import Model, register_model
    from hiergraph.tagger import Tagger
    from hiergraph.taxonomy import Taxonomy

__all__ = ["Corpus", "InputError", "Model", "Tagger", "Taxonomy", "register_model"]

_MODULES = {
    "Corpus": "corpus",
    "InputError": "errors",
    "Model": "scoring.model",
    "register_model": "scoring.model",
    "Tagger": "tagger",
    "Taxonomy": "taxonomy",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without torch.
    if name not in _MODULES:
        raise AttributeError(f"module 'hiergraph' has no attribute {name!r}")
    return getattr(import_module(f"hiergraph.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
