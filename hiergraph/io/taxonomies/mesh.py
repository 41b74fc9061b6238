"""Read MeSH tree files, which have `Heading;A01.111` on each line."""

import re
from collections.abc import Iterable

from hiergraph.errors import Problems, warn
from hiergraph.io.records import Label

LINE = re.compile(r"(.+);\s*([A-Z]\d\d(?:\.\d+)*)")


def read_mesh(lines: Iterable[str], problems: Problems) -> list[Label]:
    """Read a label for each MeSH heading, with its tree numbers as aliases."""
    import networkx as nx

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
    # One heading can stand above another in one tree and under it in the next. The first edge in the file stays.
    knots = {name: at for at, knot in enumerate(nx.strongly_connected_components(nx.DiGraph(edges))) for name in knot}
    knotted, dropped = nx.DiGraph(), []
    for parent, child in (edge for edge in dict.fromkeys(edges) if knots[edge[0]] == knots[edge[1]]):
        knotted.add_nodes_from([parent, child])
        if nx.has_path(knotted, child, parent):
            dropped.append((parent, child))
            warn(f"{problems.source}: dropped the edge {parent} > {child}, which would close a cycle")
        else:
            knotted.add_edge(parent, child)
    labels = [Label(name, aliases=(place,), where=where) for place, (name, where) in rows.items()]
    return labels + [Label(child, parents=(parent,)) for parent, child in edges if (parent, child) not in dropped]
