"""Read OBO ontologies."""

import re
from collections.abc import Iterator
from io import StringIO

import obonet

from hiergraph.errors import InputError
from hiergraph.io.files import Source, read_lines
from hiergraph.io.records import Label
from hiergraph.io.taxonomies.retired import current_labels

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


def read_obo(path: Source) -> Iterator[Label]:
    """Read a label for each term of an OBO file that is not obsolete.

    Parents are `is_a`. Synonyms, `alt_id`s and the term's OBO Foundry URI are aliases.
    """
    # obonet finds stanzas only between empty lines, and warns where a file names no ontology.
    text = "".join("\n" + line if line.startswith("[") else line for line in read_lines(path) if line.strip())
    try:
        graph = obonet.read_obo(StringIO("ontology: taxonomy\n" + text), ignore_obsolete=False)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path}: not valid OBO: {' '.join(str(error).split())}") from None
    terms, retired = {}, {}
    for id, tags in graph.nodes(data=True):
        if not tags and graph.in_degree(id):  # only named by another term
            continue
        synonyms = [match[1].replace('\\"', '"') for each in tags.get("synonym", ()) if (match := _QUOTED.match(each))]
        aliases = (*synonyms, *tags.get("alt_id", ()), f"http://purl.obolibrary.org/obo/{id.replace(':', '_')}")
        parents = tuple(parent for _, parent, kind in graph.out_edges(id, keys=True) if kind == "is_a")
        terms[id] = Label(id, tags.get("name", ""), parents, aliases, id)
        if tags.get("is_obsolete") == "true":
            retired[id] = tags.get("replaced_by", ())
    return current_labels(terms, retired, path)
