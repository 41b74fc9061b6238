"""Tell whether a file that ends in .txt or .md is one text, or holds a document on each line."""

import csv
import re
from collections import Counter

from hiergraph.io.documents.columns import Columns
from hiergraph.io.tables.cells import heading

# How a JSON object or a list of them starts, which a citation such as [1] does not.
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
# Only the start of a line is looked at, since the csv module refuses very long cells.
_CHARACTERS_SEEN = 10_000


def is_prose(top: list[str], columns: Columns) -> bool:
    """Whether a file that starts with these lines is one text, and neither JSON nor a table."""
    lines = [line.strip(" \r\n")[:_CHARACTERS_SEEN] for line in top if line.strip()]
    if not lines or columns.text or columns.id or columns.labels or _JSON.match("".join(lines[:3])):
        return False
    first = lines[0].strip('"').casefold()
    return (
        first != "text"
        and first not in map(str.casefold, columns.trained_text)
        and not any(_is_table(lines, separator, columns) for separator in "\t,;|")
    )


def _is_table(lines: list[str], separator: str, columns: Columns) -> bool:
    """Whether a line is a header of two known columns, or most lines have the same number of cells."""
    rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
    if any(columns.score(list(map(heading, cells))) > 1 for cells in rows):
        return True
    # In prose a space follows each comma, and a tab only indents.
    tight = [
        line.lstrip() if separator == "\t" else line.replace(f"{separator} ", " ").strip(separator) for line in lines
    ]
    [(separators, count)] = Counter(line.count(separator) for line in tight).most_common(1)
    return separators > 0 and count > 1 and 2 * count > len(lines)
