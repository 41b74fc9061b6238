"""Take the labels out of a row's cells, as the file spells them."""

from collections.abc import Iterable
from typing import Any

from hiergraph.errors import InputError
from hiergraph.io.records import Cell, Heading, Levels
from hiergraph.io.tables.cells import as_text


def labels_of_cells(values: Iterable[Any], are_levels: bool = False) -> list[str]:
    """List the labels in some cells. With `are_levels`, the cells spell one path."""
    labels = [label for value in values for label in _labels(value)]
    if not (are_levels and labels[1:]):
        return labels
    path = Levels(" > ".join(labels))
    path.cells = labels
    return [path]


def _labels(value: Any) -> list[str]:
    if isinstance(value, str):
        return [Cell(value.strip())] if value.strip() else []
    labels: list[str] = []
    for item in value if isinstance(value, list | tuple | set) else [value]:
        if isinstance(item, Heading):
            labels.append(item)
            continue
        if isinstance(item, dict):
            item = next((item[key] for key in ("id", "uri", "name", "label") if key in item), item)
        if isinstance(item, dict | bool):
            raise InputError(f"expected a label, got {str(item)[:60]}")
        labels.append(" > ".join(filter(None, map(as_text, item))) if isinstance(item, list | tuple) else as_text(item))
    return [label for label in labels if label.strip()]
