"""Parents as tables and JSON records write them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hiergraph.errors import InputError
from hiergraph.io.records import Label
from hiergraph.io.tables.cells import heading, plain, split_cell
from hiergraph.io.taxonomies.options import ALIASES, DESCRIPTIONS

# What exports put in the parent column of the top level. Each is an id where a label has it.
_NO_PARENT = {"", "0", "-1", "-", "root", "none", "null", "nan", "na", "n/a", "http://www.w3.org/2002/07/owl#thing"}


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
        yield replace(
            label, parents=tuple(parent for parent in parents if parent != label.id)
        )  # as top labels may have


def check_no_parents(columns: dict[str, list[str]], ids: Sequence[str], names: Sequence[str]) -> None:
    """Refuse to take labels for a flat list where an unknown column names other labels, as parents would."""
    labels = {*ids, *names}
    for name, cells in columns.items():
        rows = zip(cells, ids, names, strict=True)
        others = [cell for cell, *own in rows if cell.lower() not in _NO_PARENT and cell not in own]
        is_known = heading(name) in ("level", "depth", "notation", "related", *ALIASES, *DESCRIPTIONS)
        if (
            others
            and not is_known
            and len(others) < len(cells)
            and sum(cell in labels for cell in others) > 0.9 * len(others)
        ):
            raise InputError(f"{name!r} may hold parents; say so with --parent-column, or else --hierarchy flat")
