"""Read SKOS concepts or OWL classes from RDF, and write SKOS."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rdflib import DCTERMS, OWL, RDF, RDFS, SKOS, Graph, Literal, Namespace, URIRef

from hiergraph.errors import InputError, Problems, warn_count
from hiergraph.io.files import created
from hiergraph.io.records import Label, Name
from hiergraph.io.taxonomies.concepts import Concept, labels_of_concepts
from hiergraph.io.taxonomies.languages import language_tag
from hiergraph.io.taxonomies.rdf import Statements, id_of, uri_of

_XL, _OBO = Namespace("http://www.w3.org/2008/05/skos-xl#"), Namespace("http://purl.obolibrary.org/obo/")
_OBO_IN_OWL = Namespace("http://www.geneontology.org/formats/oboInOwl#")
_NAMES: list[Any] = [("preferred", "prefLabel"), ("alternative", "altLabel"), ("hidden", "hiddenLabel")]
_SYNONYMS = [_OBO_IN_OWL[f"has{kind}Synonym"] for kind in ("Exact", "Narrow", "Broad", "Related")]
_NOTES = (SKOS.definition, SKOS.scopeNote, _OBO.IAO_0000115, _OBO_IN_OWL.hasDefinition)
_REPLACED_BY = (DCTERMS.isReplacedBy, _OBO.IAO_0100001, _OBO_IN_OWL.replacedBy)
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def labels_of_rdf(graph: Statements, language: str | None, problems: Problems) -> Iterator[Label]:
    """Read a label for each SKOS concept or, where named classes are more, for each of those."""
    said = graph.by_predicate
    concepts, classes = _concepts(graph, problems), _classes(graph)
    if not concepts and not classes:
        raise InputError(f"{problems.source}: this RDF has no SKOS concepts and no OWL classes")
    # A vocabulary may declare more kinds of concept than it has concepts, but those kinds have no hierarchy.
    is_skos = bool(concepts) and (len(concepts) >= len(classes) or any(concepts.values()))
    parents, problems.form = (concepts, "SKOS") if is_skos else (classes, "OWL classes")
    deprecated = [id for id, flags in said[OWL.deprecated].items() if {"true", "1"} & {*map(str.lower, flags)}]
    deprecated += [id for id in parents if OWL.DeprecatedClass in graph.of(id, RDF.type, RDFS.subClassOf)]
    retired = {id: list(map(id_of, graph.of(id, *_REPLACED_BY))) for id in deprecated if is_skos or id in parents}

    def concept(id: str) -> Concept:
        names = [_name(each, kind) for kind, link in _NAMES for each in _texts(graph, id, SKOS[link], _XL[link])]
        if not any(name.kind == "preferred" for name in names):
            names += [_name(each, "preferred") for each in graph.of(id, RDFS.label)]
        names += [_name(each, "alternative") for each in graph.of(id, *_SYNONYMS)]
        notes = [_name(each, "preferred") for each in _texts(graph, id, *_NOTES)]
        notations, related = map(str, graph.of(id, SKOS.notation)), map(id_of, graph.of(id, SKOS.related))
        return Concept(id, parents.get(id, ()), names, list(notations), list(related), notes)

    return labels_of_concepts(list(map(concept, sorted({*parents, *retired}))), retired, language, problems.source)


def _concepts(graph: Statements, problems: Problems) -> dict[str, list[str]]:
    """The parents of each SKOS concept."""
    said, kinds = graph.by_predicate, [str(SKOS.Concept)]
    for kind in kinds:  # grows by the subclasses
        kinds += [id for id, above in said[RDFS.subClassOf].items() if kind in map(id_of, above) and id not in kinds]
    ids = {id for id, own in said[RDF.type].items() if not set(kinds).isdisjoint(map(id_of, own))}
    edges = [(id_of(other), id) for id, other in _links(graph, "broader")]
    edges += [(id, id_of(other)) for id, other in _links(graph, "narrower")]
    # An extract of a vocabulary links to concepts that it does not have, and says nothing else of them.
    described = {id for link in (SKOS.prefLabel, _XL.prefLabel, RDFS.label) for id in said[link]}
    containers = {SKOS.ConceptScheme, SKOS.Collection}
    ids |= {id for edge in edges for id in edge if id in described and containers.isdisjoint(graph.of(id, RDF.type))}
    if not described or not any(child in ids for _, child in edges):
        ids |= {child for _, child in edges}
    parents: dict[str, list[str]] = {id: [] for id in ids}
    for parent, child in edges:
        parents.get(child, []).append(parent)
    outside = sorted({child for _, child in edges} - ids)
    undefined = f"that the file does not define, such as {''.join(outside[:1])}"
    warn_count(len(outside), "narrower concept", f"{problems.source}: left out {{}} {undefined}")
    return parents


def _links(graph: Statements, name: str) -> list[tuple[str, Any]]:
    """The statements with `skos:broader` or `skos:narrower`, or with a kind of it such as ISO 25964's."""
    said, kinds = graph.by_predicate, re.compile(rf".*[#/]{name}(Generic|Partitive|Instantial)")
    declared = [URIRef(id) for id, above in said[RDFS.subPropertyOf].items() if SKOS[name] in above]
    links = [SKOS[name], *declared, *filter(kinds.fullmatch, list(said))]
    if not said[SKOS.broader] and not said[SKOS.narrower]:
        links.append(SKOS[f"{name}Transitive"])
    return [(id, other) for link in links for id, others in said[link].items() for other in others]


def _classes(graph: Statements) -> dict[str, list[str]]:
    """The named superclasses of each named class."""
    said = graph.by_predicate
    ids = {id for id, kinds in said[RDF.type].items() if OWL.Class in kinds or RDFS.Class in kinds}
    ids = {id for id in (*ids, *said[RDFS.subClassOf]) if id not in graph.unnamed and not _is_built_in(id)}
    above = {id: [id_of(each) for each in graph.of(id, RDFS.subClassOf) if isinstance(each, URIRef)] for id in ids}
    return {id: [each for each in own if each != id and not _is_built_in(each)] for id, own in above.items()}


def _is_built_in(id: str) -> bool:
    return id in (str(OWL.Thing), str(OWL.Nothing)) or id.startswith(str(RDFS))


def _texts(graph: Statements, id: str, *links: URIRef) -> list[Any]:
    """The literals under these predicates. SKOS-XL and some notes keep theirs in a node of its own."""
    nodes = graph.of(id, *links)
    return [
        text
        for each in nodes
        for text in ([each] if isinstance(each, Literal) else graph.of(id_of(each), _XL.literalForm, RDF.value))
    ]


def _name(literal: Any, kind: Any) -> Name:
    return Name(str(literal), (getattr(literal, "language", None) or "").lower(), kind)


def write_skos(labels: Iterable[Label], path: Path, language: str | None, syntax: str) -> None:
    """Write labels as one SKOS concept scheme, tagging as `language` the names that have no language."""
    graph, scheme, links = Graph(), URIRef("urn:x-hiergraph:scheme"), {kind: SKOS[link] for kind, link in _NAMES}
    graph.add((scheme, RDF.type, SKOS.ConceptScheme))
    for label in labels:
        facts: list[Any] = [(RDF.type, SKOS.Concept), (SKOS.inScheme, scheme)]
        facts += [(links[kind], Literal(text, tag or None)) for text, tag, kind in _all_names(label, language)]
        facts += [(SKOS.notation, Literal(label.notation))] if label.notation else []
        facts += [(SKOS.definition, Literal(label.description))] if label.description else []
        facts += [(SKOS.related, uri_of(other)) for other in label.related]
        facts += [(SKOS.broader, uri_of(parent)) for parent in label.parents] or [(SKOS.topConceptOf, scheme)]
        graph.addN((uri_of(label.id), link, value, graph) for link, value in facts)
    text = graph.serialize(format=syntax)
    if syntax == "xml":
        text, count = _NOT_IN_XML.subn("\ufffd", text)
        warn_count(count, "control character", f"{path.name}: replaced {{}} that XML cannot hold")
    with created(path) as file:
        file.write(text)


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
