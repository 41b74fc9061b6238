"""Read SKOS concepts as plain JSON objects: JSKOS, and IPTC's NewsCodes."""

from collections.abc import Iterator
from typing import Any

from hiergraph.errors import InputError, Problems
from hiergraph.io.records import Label, Name
from hiergraph.io.taxonomies.concepts import Concept, labels_of_concepts
from hiergraph.io.taxonomies.languages import language_tag

_NAMES: list[Any] = [("preferred", "prefLabel"), ("alternative", "altLabel"), ("hidden", "hiddenLabel")]
_CONTAINERS = ("conceptSet", "concepts", "topConcepts")


def concept_objects(value: Any) -> list[Any]:
    """The concepts of a list or of a scheme, if that is what some JSON holds."""
    if isinstance(value, dict):
        value = next((value[key] for key in _CONTAINERS if key in value), [value])
    objects = value if isinstance(value, list) else []
    return (
        objects
        if any(isinstance(each, dict) and "uri" in each and isinstance(each.get("prefLabel"), dict) for each in objects)
        else []
    )


def labels_of_jskos(objects: list[Any], language: str | None, problems: Problems) -> Iterator[Label]:
    """Read a label for each concept that is not deprecated. `narrower` may hold whole concepts."""
    problems.form = "JSKOS"
    found: dict[str, dict[str, Any]] = {}
    parents: dict[str, list[str]] = {}
    for number, each in enumerate(objects := list(objects), 1):  # grows by the nested concepts
        if not isinstance(each, dict) or not isinstance(each.get("uri"), str):
            raise InputError(f"{problems.source}: concept {number} has no uri")
        if any(kind.endswith("ConceptScheme") for kind in _uris(each.get("type"))):
            continue
        found[each["uri"]] = found.get(each["uri"], {}) | each
        parents.setdefault(each["uri"], []).extend(_uris(each.get("broader")))
        for child in _uris(each.get("narrower")):
            parents.setdefault(child, []).append(each["uri"])
        objects += [
            child for child in _listed(each.get("narrower")) if isinstance(child, dict) and "prefLabel" in child
        ]

    def concept(uri: str, fields: dict[str, Any]) -> Concept:
        names = [name for kind, key in _NAMES for name in _names(fields.get(key), kind)]
        notes = [note for key in ("definition", "scopeNote") for note in _names(fields.get(key), "preferred")]
        notations = list(map(str, _listed(fields.get("notation") or fields.get("qcode"))))
        return Concept(uri, parents[uri], names, notations, _uris(fields.get("related")), notes)

    retired = {
        uri: _uris(fields.get("replacedBy")) for uri, fields in found.items() if fields.get("deprecated") is True
    }
    return labels_of_concepts([concept(*pair) for pair in found.items()], retired, language, problems.source)


def _listed(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if each is not None]


def _uris(value: Any) -> list[str]:
    return [str(each.get("uri") if isinstance(each, dict) else each) for each in _listed(value)]


def _names(by_language: Any, kind: Any) -> list[Name]:
    pairs = by_language.items() if isinstance(by_language, dict) else [("", by_language)]
    return [Name(str(text), language_tag(tag), kind) for tag, texts in pairs if tag != "-" for text in _listed(texts)]
