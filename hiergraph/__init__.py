"""Tag text with labels from a taxonomy, and complete partly labelled documents."""

from typing import TYPE_CHECKING

from hiergraph.lazy import lazy_getattr

if TYPE_CHECKING:
    from hiergraph.corpus import Corpus
    from hiergraph.errors import InputError
    from hiergraph.scoring.model import Model, register_model
    from hiergraph.tagger import Tagger
    from hiergraph.taxonomy import Taxonomy

__all__ = ["Corpus", "InputError", "Model", "Tagger", "Taxonomy", "register_model"]

_HOMES = {
    "Corpus": "hiergraph.corpus",
    "InputError": "hiergraph.errors",
    "Model": "hiergraph.scoring.model",
    "register_model": "hiergraph.scoring.model",
    "Tagger": "hiergraph.tagger",
    "Taxonomy": "hiergraph.taxonomy",
}
# Loaded on first use, so that the command line starts without torch.
__getattr__ = lazy_getattr(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
