"""How people spell headings, values and lists."""

import ast
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

LIST_SEPARATOR = re.compile(r"([;|\n\t]+)")


def heading(name: object) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def plain(name: str) -> str:
    """A label's name without its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_text(value: Any) -> str:
    """Spreadsheets and frames hold whole numbers as fractions."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None or value != value else str(value)


def find_column(headings: list[str], names: Iterable[str]) -> int | None:
    """The place of the first of `names` that the headings have."""
    return next((headings.index(name) for name in names if name in headings), None)


def listed(cell: str) -> list[str] | None:
    """The items of a cell that holds a list as JSON, Python or numpy print one."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    items = re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,\s][^,]*""", cell[1:-1])
    try:
        return [ast.literal_eval(item) if item[0] in "'\"" else item.strip() for item in items]
    except (SyntaxError, ValueError):
        return None


def split_cell(cell: str) -> list[str]:
    """The items of a cell, where no taxonomy can say whether a separator is part of a name."""
    items = listed(cell.strip())
    return [item.strip() for item in (LIST_SEPARATOR.split(cell)[::2] if items is None else items) if item.strip()]
