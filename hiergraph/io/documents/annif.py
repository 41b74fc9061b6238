"""Read Annif's corpus of short texts: a text, a tab, and URIs between angle brackets. It has no header or quoting."""

import re
from collections.abc import Iterable, Iterator

from hiergraph.errors import Problems
from hiergraph.io.documents.columns import Columns
from hiergraph.io.records import Row
from hiergraph.io.tables.cells import heading

_URIS = re.compile(r"(?:\s*<[^\s<>]+>|\s*https?://\S+(?!\S))+\s*")


def is_corpus(lines: list[str], columns: Columns) -> bool:
    """Whether a file's first lines are of this form, and not a table of URIs under a header."""
    rows = [line.rstrip("\r\n").split("\t") for line in lines if "\t" in line and line.strip()]
    labelled = [cells for cells in rows if len(cells) == 2 and _URIS.fullmatch(cells[1])]
    has_header = any(columns.score(list(map(heading, cells))) for cells in rows[:3] if cells not in labelled)
    return (
        bool(labelled) and not has_header and len(labelled) + sum(not cells[1].strip() for cells in rows) == len(rows)
    )


def read_corpus(lines: Iterable[str], problems: Problems) -> Iterator[Row]:
    """Yield a row for each line."""
    problems.form = "Annif's corpus"
    for number, line in enumerate(lines, 1):
        text, tab, subjects = line.rstrip("\r\n").partition("\t")
        if tab and line.strip() and (not subjects.strip() or _URIS.fullmatch(subjects)):
            yield Row(f"line {number}", ("text", "subjects"), (text, re.findall(r"[^\s<>]+", subjects)))
        elif line.strip():
            problems.add(f"line {number}", "expected a text, a tab, and URIs such as <http://example.org/c1>")
