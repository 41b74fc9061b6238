"""Read OBO ontologies, as stanzas and as OBO Graphs JSON."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from hiergraph.errors import InputError, Problems
from hiergraph.io.records import Label
from hiergraph.io.taxonomies.retired import current_labels

_FOUNDRY = "http://purl.obolibrary.org/obo/"
_QUOTED, _BEFORE_COMMENT = re.compile(r'"((?:[^"\\]|\\.)*)"'), re.compile(r"(?:[^!\\]|\\.|(?<=\w)!(?=\w|$))*")
_MODIFIERS = re.compile(r"\s\{[^{}]*=[^{}]*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


def read_obo(lines: Iterable[str], problems: Problems) -> Iterator[Label]:
    """Read a label for each term that is not obsolete. Stanzas with one id are one term.

    Parents are `is_a`. Synonyms, `alt_id`s and the term's OBO Foundry URI are aliases.
    """
    problems.form = "OBO"
    terms: dict[str, dict[str, list[str]]] = {}
    for number, tags in _term_stanzas(lines, problems):
        if not any(tags.get("id", ())):
            problems.add(f"line {number}", "not valid OBO: this term has no id")
        for tag, values in tags.items():
            terms.setdefault(tags.get("id", [""])[0], {}).setdefault(tag, []).extend(values)
    problems.check()

    def label(id: str, tags: dict[str, list[str]]) -> Label:
        name, *other_names = tags.get("name", [""])
        aliases = (*other_names, *tags.get("synonym", ()), *tags.get("alt_id", ()), _FOUNDRY + id.replace(":", "_"))
        return Label(id, name, tuple(tags.get("is_a", ())), aliases, id, description="\n".join(tags.get("def", ())))

    retired = {id: tags.get("replaced_by", ()) for id, tags in terms.items() if "true" in tags.get("is_obsolete", ())}
    return current_labels([label(*pair) for pair in terms.items()], retired, problems.source)


def labels_of_obo_graphs(value: dict[str, Any], problems: Problems) -> Iterator[Label]:
    """Read a label for each class that is not deprecated. Ids are as in the same ontology's stanzas."""
    problems.form = "OBO Graphs"
    labels, retired, parents = [], {}, dict[str, list[str]]()
    try:
        for edge in (edge for graph in value["graphs"] for edge in graph.get("edges", ()) if edge["pred"] == "is_a"):
            parents.setdefault(_short(edge["sub"]), []).append(_short(edge["obj"]))
        for node in (node for graph in value["graphs"] for node in graph.get("nodes", ())):
            id, meta = _short(node["id"]), node.get("meta") or {}
            if node.get("type", "CLASS") != "CLASS":
                continue
            aliases = (*(str(each["val"]) for each in meta.get("synonyms", ())), node["id"])
            definition = str(meta.get("definition", {}).get("val", ""))
            labels.append(
                Label(id, str(node.get("lbl") or ""), tuple(parents.get(id, ())), aliases, id, description=definition)
            )
            if meta.get("deprecated"):
                facts = meta.get("basicPropertyValues", ())
                retired[id] = [_short(each["val"]) for each in facts if each["pred"].endswith("IAO_0100001")]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{problems.source}: not valid OBO Graphs JSON ({type(error).__name__}: {error})") from None
    return current_labels(labels, retired, problems.source)


def _short(uri: str) -> str:
    return uri.removeprefix(_FOUNDRY).replace("_", ":", 1) if uri.startswith(_FOUNDRY) else uri


def _term_stanzas(lines: Iterable[str], problems: Problems) -> list[tuple[int, dict[str, list[str]]]]:
    """The first line and the values by tag of each `[Term]`."""
    stanzas: list[tuple[int, dict[str, list[str]]]] = []
    tags: dict[str, list[str]] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("["):
            tags = {}
            stanzas += [(number, tags)] if line.lower().startswith("[term]") else []
        elif line and not line.startswith("!"):
            tag, colon, value = line.partition(":")
            if not colon:
                problems.add(f"line {number}", "not valid OBO: expected a tag, a colon and a value")
            tags.setdefault(tag.strip(), []).append(_value(tag.strip(), value.strip()))
    return stanzas


def _value(tag: str, text: str) -> str:
    if tag in ("synonym", "def") and (quoted := _QUOTED.match(text)):
        text = quoted[1]
    else:
        before = _BEFORE_COMMENT.match(text) if tag == "name" else None
        text = _MODIFIERS.sub("", (before[0] if before else text.partition("!")[0]).strip()).strip()
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)
