"""Read MeSH: tree files, which have `Heading;A01.111` on each line, and descriptor XML."""

import re
from collections.abc import Iterable

from hiergraph.errors import Problems, warn, warn_count
from hiergraph.io.files import Source
from hiergraph.io.records import Label
from hiergraph.io.xml_files import elements

LINE = re.compile(r"(.+);\s*([A-Z]\d\d(?:\.\d+)*)")


def read_mesh(lines: Iterable[str], problems: Problems) -> list[Label]:
    """Read a label for each MeSH heading, with its tree numbers as aliases."""
    problems.form = "a MeSH tree file"
    rows: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(lines, 1):
        if match := LINE.fullmatch(line.strip()):
            if (known := rows.setdefault(match[2], (match[1].strip(), f"line {number}")))[0] != match[1].strip():
                problems.add(f"line {number}", f"{match[2]} has two headings, {known[0]!r} and {match[1]!r}")
        elif line.strip() and rows:  # else it is a title
            problems.add(f"line {number}", "expected a heading, a semicolon and a tree number")
    edges = []
    for place, (name, where) in rows.items():
        if (above := place.rpartition(".")[0]) in rows:
            edges.append((rows[above][0], name))
        elif above:
            problems.add(where, f"{name!r} has the parent {above}, which no heading has")
    problems.check()
    labels = [Label(name, aliases=(place,), where=where) for place, (name, where) in rows.items()]
    return labels + _without_cycles(edges, problems)


def read_descriptors(path: Source, problems: Problems) -> list[Label]:
    """Read a label for each descriptor, with its entry terms and tree numbers as aliases."""
    problems.form, labels, owners = "MeSH descriptors", list[Label](), dict[str, str]()
    for record in elements(path, "DescriptorRecord"):
        id, name = (record.findtext(each, "").strip() for each in ("DescriptorUI", "DescriptorName/String"))
        places = [each.text.strip() for each in record.iterfind("TreeNumberList/TreeNumber") if each.text]
        terms = record.iterfind("ConceptList/Concept/TermList/Term")
        entries = [each.findtext("String", "").strip() for each in terms if each.get("IsPermutedTermYN") != "Y"]
        note = record.findtext("ConceptList/Concept[@PreferredConceptYN='Y']/ScopeNote", "").strip()
        labels.append(
            Label(id, name, (), (*filter(None, entries), *places), f"descriptor {len(labels) + 1}", description=note)
        )
        owners |= dict.fromkeys(places, id)
    above = {place: place.rpartition(".")[0] for place in owners if "." in place}
    absent = sorted(set(above.values()) - owners.keys())
    undefined = f"that the file does not define, such as {''.join(absent[:1])}"
    warn_count(len(absent), "parent", f"{path}: left out {{}} {undefined}")
    edges = [(owners[parent], owners[place]) for place, parent in above.items() if parent in owners]
    return labels + _without_cycles(edges, problems)


def _without_cycles(edges: list[tuple[str, str]], problems: Problems) -> list[Label]:
    """One heading can stand above another in one tree and under it in the next. The first edge in the file stays."""
    import networkx as nx

    knots = {name: at for at, knot in enumerate(nx.strongly_connected_components(nx.DiGraph(edges))) for name in knot}
    knotted, dropped = nx.DiGraph(), []
    for parent, child in (edge for edge in dict.fromkeys(edges) if knots[edge[0]] == knots[edge[1]]):
        knotted.add_nodes_from([parent, child])
        if nx.has_path(knotted, child, parent):
            dropped.append((parent, child))
            warn(f"{problems.source}: dropped the edge {parent} > {child}, which would close a cycle")
        else:
            knotted.add_edge(parent, child)
    return [Label(child, parents=(parent,)) for parent, child in edges if (parent, child) not in dropped]
