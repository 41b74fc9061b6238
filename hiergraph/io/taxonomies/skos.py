"""Read and write SKOS in Turtle, N-Triples and RDF/XML."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from xml.sax import SAXException

from rdflib import DCTERMS, OWL, RDF, RDFS, SKOS, Graph, Literal, URIRef
from rdflib.exceptions import Error as RdfError

from hiergraph.errors import InputError
from hiergraph.io.files import Source, created, ending, opened, read_lines
from hiergraph.io.records import Label, Name
from hiergraph.io.taxonomies.languages import language_tag, same_language
from hiergraph.io.taxonomies.retired import current_labels

# Stands before ids that are no URIs, and is the base of relative ones, so that no id depends on where a file lies.
_LOCAL = "file:///label/"
_URI = re.compile(r'(https?://|urn:)[^\s<>"{}|\\^`]+')
_NAMES: list[Any] = [("preferred", SKOS.prefLabel), ("alternative", SKOS.altLabel), ("hidden", SKOS.hiddenLabel)]
_SYNTAXES = {".ttl": "turtle", ".nt": "nt", ".rdf": "xml", ".xml": "xml", ".owl": "xml"}


class _Statements(Graph):
    """A graph that groups triples by predicate and skips rdflib's indexes, which halves the time of reading."""

    def __init__(self) -> None:
        super().__init__()
        self.by_predicate: dict[Any, dict[str, list[Any]]] = defaultdict(dict)

    def add(self, triple: Any) -> "_Statements":
        self.by_predicate[triple[1]].setdefault(_id(triple[0]), []).append(triple[2])
        return self

    def of(self, subject: str, *predicates: URIRef) -> list[Any]:
        return [each for predicate in predicates for each in self.by_predicate[predicate].get(subject, ())]


def read_skos(path: Source, language: str | None) -> Iterator[Label]:
    """Read a label for each concept of a SKOS file that is not deprecated.

    Names are in `language`: by default English if the file has it, or else its commonest language.
    """
    graph = _parse(path)
    said = graph.by_predicate
    concepts = {id for id, kinds in said[RDF.type].items() if SKOS.Concept in kinds}
    concepts |= {id for link in (SKOS.broader, SKOS.narrower) for id in said[link] if id in said[SKOS.prefLabel]}
    deprecated = [id for id, flags in said[OWL.deprecated].items() if {"true", "1"} & {*map(str.lower, flags)}]
    retired = {id: [_id(heir) for heir in graph.of(id, DCTERMS.isReplacedBy)] for id in deprecated}
    parents = {id: [_id(parent) for parent in graph.of(id, SKOS.broader)] for id in sorted({*concepts, *retired})}
    for id in concepts:
        for child in graph.of(id, SKOS.narrower):
            parents.get(_id(child), []).append(id)
    languages = Counter(_language(name) for id in parents for name in graph.of(id, SKOS.prefLabel))
    wanted = language_tag(language or "en")
    if not any(same_language(each, wanted) for each in languages):
        if language and languages.keys() - {""}:
            raise InputError(
                f"{path}: no label is in {language!r}; the file has {', '.join(sorted(filter(None, languages)))}"
            )
        wanted = max(sorted(languages), key=languages.__getitem__, default="")

    def preference(name: Any) -> tuple[bool, bool, int, str]:
        return (
            _language(name) != wanted,
            not same_language(_language(name), wanted),
            -languages[_language(name)],
            str(name),
        )

    def term(id: str) -> Label:
        name = min(graph.of(id, SKOS.prefLabel) or graph.of(id, RDFS.label), key=preference, default="")
        others = graph.of(id, SKOS.altLabel, SKOS.hiddenLabel)
        aliases = [each for each in others if not _language(each) or same_language(_language(each), wanted)]
        notations = graph.of(id, SKOS.notation)
        return Label(
            id, str(name), tuple(parents[id]), tuple(map(str, aliases + notations)), id,
            notation=min(map(str, notations), default=""),
            names=tuple(Name(str(each), _language(each), kind) for kind, link in _NAMES for each in graph.of(id, link)),
            related=tuple(map(_id, graph.of(id, SKOS.related))),
        )  # fmt: skip

    return current_labels({id: term(id) for id in parents}, retired, path)


def write_skos(labels: Iterable[Label], path: Path, language: str | None) -> None:
    """Write labels as one SKOS concept scheme, tagging as `language` the names that have no language."""
    graph, scheme, links = Graph(), URIRef("urn:x-hiergraph:scheme"), dict(_NAMES)
    graph.add((scheme, RDF.type, SKOS.ConceptScheme))
    for label in labels:
        facts: list[Any] = [(RDF.type, SKOS.Concept), (SKOS.inScheme, scheme)]
        facts += [(links[kind], Literal(text, tag or None)) for text, tag, kind in _all_names(label, language)]
        facts += [(SKOS.notation, Literal(label.notation))] if label.notation else []
        facts += [(SKOS.related, _uri(other)) for other in label.related]
        facts += [(SKOS.broader, _uri(parent)) for parent in label.parents] or [(SKOS.topConceptOf, scheme)]
        graph.addN((_uri(label.id), link, value, graph) for link, value in facts)
    with created(path) as file:
        file.write(graph.serialize(format=_SYNTAXES[ending(path)]))


def _all_names(label: Label, language: str | None) -> list[Name]:
    """List a label's `names`, with its name and its aliases where those are not among them."""
    tag = language_tag(language or "")
    preferred = {name.language: name.text for name in label.names if name.kind == "preferred"}
    own_tag = "" if tag in preferred else tag  # SKOS allows one preferred name in a language
    names = [Name(text, had or (own_tag if kind == "preferred" else tag), kind) for text, had, kind in label.names]
    if not label.names or label.name not in (label.id, *(name.text for name in names if name.kind == "preferred")):
        names.append(Name(label.name, own_tag))
    written = {label.notation, *(name.text for name in names)}
    return names + [Name(alias, tag, "alternative") for alias in label.aliases if alias not in written]


def _parse(path: Source) -> _Statements:
    graph, syntax = _Statements(), _SYNTAXES[ending(path)]
    with opened(path) as file:  # XML states its own encoding
        content = file.read() if syntax == "xml" else "".join(read_lines(path))
    try:
        graph.parse(data=content, format=syntax, publicID=_LOCAL)
    except (SyntaxError, SAXException, RdfError, ValueError, IndexError, AssertionError) as error:
        cause = " ".join(str(error).partition(" at ^")[0].split())[:200]
        raise InputError(f"{path}: not valid {'RDF/XML' if syntax == 'xml' else 'Turtle'}: {cause}") from None
    return graph


def _language(name: Any) -> str:
    return (getattr(name, "language", None) or "").lower()


def _id(node: Any) -> str:
    return unquote(node[len(_LOCAL) :]) if node.startswith(_LOCAL) else str(node)


def _uri(id: str) -> URIRef:
    return URIRef(id if _URI.fullmatch(id) else _LOCAL + quote(id, safe=""))
