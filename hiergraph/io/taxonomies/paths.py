"""Read taxonomies that are written as paths, such as `A > B > C`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hiergraph.errors import Problems, warn
from hiergraph.io.records import MAX_LEVELS, Label
from hiergraph.io.tables.cells import plain
from hiergraph.io.taxonomies.totals import is_total

_WITH_ID = re.compile(r"([^\s>]+)(?:\s+[-:]\s+|\s*\t\s*)(.+)|(\d+)[,;]\s*(.+)")


class LabelPath(NamedTuple):
    """A path from the top of a taxonomy to a label.

    Attributes:
        names: The names from the top down.
        written: For each name, the path up to it as the file spells it.
        id: The id of the last label, or empty.
        where: The path's place in the file, for error messages.
    """

    names: list[str]
    written: list[str]
    id: str
    where: str

    @classmethod
    def parse(cls, text: str, id: str = "", where: str = "") -> "LabelPath":
        # Where a path puts spaces around its separator, a bare > is part of a name, as in "Screens >50 inch".
        parts = re.split(r"(\s+>\s+)" if " > " in text else r"(\s*>\s*)", text.strip(" \t\n>"), maxsplit=MAX_LEVELS)
        return cls(parts[::2], ["".join(parts[:end]) for end in range(1, len(parts) + 1, 2)], id, where)

    @classmethod
    def of(cls, names: list[str], id: str = "", where: str = "") -> "LabelPath":
        return cls(names, [" > ".join(names[:end]) for end in range(1, len(names) + 1)], id, where)


def labels_of_paths(paths: Iterable[LabelPath], problems: Problems) -> Iterator[Label]:
    """Yield every label on the paths once. A label without an id takes its path, as first written."""
    keyed = [(tuple(map(plain, path.names)), path) for path in paths]
    ids: dict[tuple[str, ...], str] = {}
    for key, path in keyed:
        if not all(key):
            problems.add(path.where, f"the path {path.written[-1]!r} has an empty step")
        if path.id and ids.setdefault(key, path.id) != path.id:
            problems.add(path.where, f"the path {path.written[-1]!r} has two ids, {ids[key]!r} and {path.id!r}")
    problems.check()
    done = set()
    for key, path in keyed:
        for depth, name in enumerate(path.names, 1):
            if key[:depth] not in done:
                done.add(key[:depth])
                id = ids.setdefault(key[:depth], path.written[depth - 1])
                yield Label(id, name, (ids[key[: depth - 1]],) if depth > 1 else (), where=path.where)


def read_paths(lines: Iterable[str], problems: Problems) -> Iterator[Label]:
    """Read labels from one path a line, with or without leading ids. Lines that start with `#` are skipped."""
    problems.form = "a list of names or paths"
    rows = [(f"line {n}", line.rstrip()) for n, line in enumerate(lines, 1) if line.strip() and line[0] != "#"]
    if rows[1:] and is_total([rows[-1][1].strip()]):
        where, line = rows.pop()
        warn(f"{problems.source}: left out {where}, {line!r}, as a spreadsheet's total; move it up if it is a label")
    if not any(">" in line for _, line in rows) and len({len(line) - len(line.lstrip()) for _, line in rows}) > 1:
        problems.add("", "indenting gives no parents; write each label's whole path, as in A > B > C")
    matches = [_WITH_ID.fullmatch(line.strip()) for _, line in rows]
    # Only ids differ from line to line. A name like "Food - fresh" comes back in its children's paths.
    if len({match[1] or match[3] for match in matches if match}) <= len(rows) / 2:
        return labels_of_paths((LabelPath.parse(line, where=where) for where, line in rows), problems)
    paths = []
    for (where, line), match in zip(rows, matches, strict=True):
        if match:
            paths.append(LabelPath.parse(match[2] or match[4], match[1] or match[3], where))
        elif paths or ">" in line:  # else it is a title
            problems.add(where, "this path has no leading id, as the others have")
    return labels_of_paths(paths, problems)
