"""Read taxonomies from JSON, either nested or as records with parents."""

from collections.abc import Iterable, Iterator
from typing import Any

from hiergraph.errors import InputError
from hiergraph.io.records import MAX_LEVELS, Label
from hiergraph.io.tables.cells import as_text, heading
from hiergraph.io.taxonomies.label_tables import ALIASES, IDS, NAMES, PARENTS, link_parents

_CHILDREN = ("children", "narrower", "subcategories", "categories", "labels", "nodes", "taxonomy")


def labels_of_json(value: Any) -> Iterable[Label]:
    """Turn parsed JSON into labels.

    A node is a name, a record such as `{"name", "children"}`, or an object that maps names to what is under them.
    """
    if isinstance(value, dict) and all(_is_names(each) for each in value.values()):
        below = {name for names in value.values() for name in names}
        if not below.isdisjoint(value):  # each key lists its children, and names are ids
            tops = [Label(key) for key in value if key.casefold() != "root"]
            ids = {label.id for label in tops}
            return tops + [Label(name, parents=(key,) * (key in ids)) for key, names in value.items() for name in names]
    return link_parents(list(_walk(value, None, ())))


def _walk(node: Any, parent: str | None, path: tuple[str, ...], key: str = "") -> Iterator[Label]:
    """Yield the labels at and under a node. `key` is the name or id under which an enclosing object holds it."""
    if len(path) > MAX_LEVELS:
        raise InputError(f"{path[0]!r} is nested too deeply; the limit is {MAX_LEVELS} levels")
    fields = {heading(name): each for name, each in node.items()} if isinstance(node, dict) else {}
    id, name = (_field(fields, names) for names in (IDS, NAMES))
    children = next((fields[each] for each in _CHILDREN if isinstance(fields.get(each), list | dict)), None)
    if id or name or key:
        is_record = bool(id or name) or "children" in fields
        id, name = id or (key if name else ""), name or key
        if parent is None and (name or id).casefold() == "root":
            yield from _walk(children if is_record else node, None, path)
            return
        path = (*path, name or id)
        id, parents = id or " > ".join(path), (*([parent] if parent else ()), *_items(fields, PARENTS) * is_record)
        yield Label(id, name, parents, _items(fields, ALIASES) * is_record, " > ".join(path))
        yield from _walk(children if is_record else node, id, path)
    elif children is not None and (parent is None or len(fields) == 1) and _is_wrapper(fields):
        yield from _walk(children, parent, path)
    elif isinstance(node, dict):
        for each, below in node.items():
            yield from _walk(below, parent, path, each.strip())
    elif isinstance(node, list):
        for each in node:
            yield from _walk(each, parent, path)
    elif as_text(node).strip():
        yield from _walk(None, parent, path, as_text(node).strip())


def _field(fields: dict[str, Any], names: Iterable[str]) -> str:
    return next((str(fields[name]).strip() for name in names if isinstance(fields.get(name), str | int)), "")


def _items(fields: dict[str, Any], names: Iterable[str]) -> tuple[str, ...]:
    value: Any = next((fields[name] for name in names if fields.get(name) is not None), [])
    return tuple(map(as_text, value if isinstance(value, list) else [value]))


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_wrapper(fields: dict[str, Any]) -> bool:
    """Tell whether an object only wraps the labels, as `{"version": 2, "categories": [...]}` does."""
    return sum(isinstance(each, list | dict) for each in fields.values()) == 1
