"""Read Annif's vocabulary, which has `<URI>`, a name and perhaps a notation on each line, between tabs."""

import re
from collections.abc import Iterable

from hiergraph.errors import Problems
from hiergraph.io.records import Label

LINE = re.compile(r'"?<?([a-z][a-z0-9+.-]*:[^\s<>"]+)>?"?\t([^\t]*)(?:\t([^\t]*))?')


def read_annif(lines: Iterable[str], problems: Problems) -> list[Label]:
    """Read a label for each line."""
    problems.form, labels = "Annif's vocabulary", []
    for number, line in enumerate(map(str.strip, lines), 1):
        if match := LINE.fullmatch(line):
            labels.append(Label(match[1], match[2].strip(), where=f"line {number}", notation=(match[3] or "").strip()))
        elif line and (labels or "\t" in line):  # else it is a title
            problems.add(f"line {number}", "expected a URI, a tab and a name")
    problems.check()
    return labels
