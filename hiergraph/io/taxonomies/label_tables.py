"""Convert between labels and tables: with id and parent columns, one column a level, or a column of paths."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from hiergraph.errors import Problems
from hiergraph.io.records import MAX_LABELS, Label, Row
from hiergraph.io.tables.cells import as_text, find_column, heading, join_cell, plain, split_cell
from hiergraph.io.taxonomies.paths import LabelPath, labels_of_paths

WANTED = "expected the columns id, parent and name, or one column a level, such as Level 1 and Level 2"
IDS = ("id", "uniqueid", "labelid", "categoryid", "conceptid", "termid", "identifier", "uri", "code", "notation")
PARENTS = ("parent", "parentid", "parents", "parentids", "parentcode", "parenturi", "parentname", "broader")
NAMES = ("name", "label", "preflabel", "title", "term", "labelname", "categoryname", "category", "description")
ALIASES = ("aliases", "alias", "altlabels", "altlabel", "synonyms")
_CHILDREN = ("child", "childid")
_PATHS = ("path", "paths", "fullpath", "categorypath", "breadcrumb")
_LEVEL = re.compile(r"(?:tier|level|lvl|l|category|cat|categorylevel)(\d+)(?:name)?|((?:sub)*)category")
# What exports put in the parent column of the top level. Each is an id where a label has it.
_NO_PARENT = {"", "0", "-1", "-", "root", "none", "null", "nan", "na", "n/a"}


def header_score(headings: list[str]) -> int:
    """Rate a row as the header of a taxonomy table, with 0 for a row that cannot be one."""
    known = {*IDS, *_CHILDREN, *NAMES}.intersection(headings)
    shape = len(_level_columns(headings)) + len({*_PATHS, *(PARENTS if known else ())}.intersection(headings))
    return shape and shape + len(known)


def labels_of_table(rows: Iterable[Row], problems: Problems) -> Iterable[Label]:
    """Turn a table's rows into labels. A parent column takes precedence over level columns."""
    # Leaves room for a row for each of a label's parents.
    rows = list(islice(rows, 4 * MAX_LABELS + 1))
    if len(rows) > 4 * MAX_LABELS:
        problems.add("", f"too many rows; the limit is {MAX_LABELS:,} labels")
    problems.check()
    headings = [heading(name) for name in rows[0].header] if rows else []

    def column(*names: str) -> list[str]:
        place = find_column(headings, names)
        return ["" if place is None else as_text(row.values[place]).strip() for row in rows]

    def with_notations(labels: Iterable[Label]) -> Iterable[Label]:
        if "notation" not in headings or find_column(headings, IDS) == headings.index("notation"):
            return labels
        notations: dict[str, str] = {}
        for id, notation, row in zip(column(*IDS), column("notation"), rows, strict=True):
            if id and notation and notations.setdefault(id, notation) != notation:
                problems.add(row.where, f"the id {id!r} has two notations, {notations[id]!r} and {notation!r}")
        problems.check()
        return (replace(label, notation=notations.get(label.id, "")) for label in labels)

    if find_column(headings, PARENTS) is not None:
        ids = column(*IDS, *_CHILDREN, *NAMES)
        parts = zip(ids, column(*NAMES), column(*PARENTS), column(*ALIASES), rows, strict=True)
        labels = [Label(id, name, (above,), tuple(split_cell(more)), row.where) for id, name, above, more, row in parts]
        return with_notations(link_parents(labels, only_edges=find_column(headings, _CHILDREN) is not None))
    if levels := _level_columns(headings):
        return with_notations(labels_of_paths(_level_paths(rows, levels, column(*IDS), problems), problems))
    triples = zip(column(*_PATHS), column(*IDS), rows, strict=True)
    return with_notations(
        labels_of_paths((LabelPath.parse(path, id, row.where) for path, id, row in triples), problems)
    )


def link_parents(labels: list[Label], only_edges: bool = False) -> Iterator[Label]:
    """Resolve parents that are written as names or lists into ids.

    With `only_edges`, a parent that has no row of its own becomes a top-level label.
    """
    ids = {label.id for label in labels}
    spelled: dict[str, set[str]] = {}
    if any(parent and parent not in ids for label in labels for parent in label.parents):
        for label in labels:
            for name in (label.id, label.name, f"{label.id}.0"):  # pandas writes whole numbers beside blanks so
                spelled.setdefault(plain(name), set()).add(label.id)

    def resolve(cell: str) -> list[str]:
        if cell in ids or not cell:
            return [cell] if cell else []
        if len(found := spelled.get(plain(cell), ())) == 1:
            return list(found)
        parts = split_cell(cell)
        parts = [part.strip() for part in cell.split(",")] if parts == [cell] else parts
        if parts != [cell] and (linked := {id for part in parts for id in resolve(part)}) <= ids:
            return list(linked)
        return [] if cell.lower() in _NO_PARENT else [cell]

    for label in labels:
        parents = tuple(id for cell in label.parents for id in resolve(cell))
        yield from (Label(parent, where=label.where) for parent in parents if only_edges and parent not in ids)
        yield replace(label, parents=parents)


def table_of_labels(labels: Iterable[Label]) -> Iterator[list[str]]:
    """Yield a header, and then a row for each parent of each label. A top-level label gets one row."""
    labels = list(labels)
    width = 5 if any(label.notation for label in labels) else 4
    yield ["id", "parent", "name", "aliases", "notation"][:width]
    for label in labels:
        aliases = join_cell(label.aliases)
        yield from ([label.id, parent, label.name, aliases, label.notation][:width] for parent in label.parents or [""])


def _level_columns(headings: list[str]) -> list[int]:
    matches = [(match, place) for place, each in enumerate(headings) if (match := _LEVEL.fullmatch(each))]
    numbered = [(int(match[1]), place) for match, place in matches if match[1]]
    levels = sorted(numbered or [(len(match[2]), place) for match, place in matches])
    return [place for _, place in levels] if numbered or len(levels) > 1 else []


def _level_paths(rows: list[Row], levels: list[int], ids: list[str], problems: Problems) -> Iterator[LabelPath]:
    """Yield each row's path. Blank cells on the left repeat the row above, as under merged cells."""
    above: list[str] = []
    for row, id in zip(rows, ids, strict=True):
        names = [as_text(row.values[place]).strip() for place in levels]
        filled = [depth for depth, name in enumerate(names) if name]
        if not filled or filled[0] > len(above):
            problems.add(row.where, f"no name under {row.header[levels[len(above) if filled else 0]]!r}")
        else:
            above = above[: filled[0]] + names[filled[0] : filled[-1] + 1]
            yield LabelPath.of(above, id, row.where)
