"""Read a file that maps old labels to new ones."""

from hiergraph.errors import Problems
from hiergraph.io.files import Source, ending, read_lines
from hiergraph.io.tables.cells import as_text, find_column, heading
from hiergraph.io.tables.jsonl import parse_json
from hiergraph.io.tables.table import WORKBOOKS, NoHeaderError, read_table

_OLD = ("old", "oldid", "oldlabel", "from", "source", "id")
_NEW = ("new", "newid", "newlabel", "to", "target", "replacedby", "replacement")
_WANTED = "expected two columns, old and new"


def read_label_map(path: Source) -> dict[str, str]:
    """Read a mapping from old labels to new ones.

    The file is a table with the columns old and new, two columns without a header, or one JSON object.
    An empty new label says that the old one is removed.
    """
    problems, mapping = Problems(str(path)), dict[str, str]()
    for where, old, new in _pairs(path, problems):
        if not old or new is None:
            problems.add(where, "expected an old label, and a new or an empty one")
        elif mapping.setdefault(old, new) != new:
            problems.add(where, f"{old!r} is mapped to both {mapping[old]!r} and {new!r}")
    problems.check()
    return mapping


def _pairs(path: Source, problems: Problems) -> list[tuple[str, str, str | None]]:
    if ending(path) == ".json":
        value = parse_json("".join(read_lines(path)), path)
        if not isinstance(value, dict):
            problems.add("", 'expected an object such as {"old id": "new id"}')
            return []
        return [(old, old, as_text(new) if isinstance(new, str | int | None) else None) for old, new in value.items()]

    def score(headings: list[str]) -> int:
        return all(find_column(headings, names) is not None for names in (_OLD, _NEW))

    try:
        rows = list(read_table(path, score, _WANTED, problems))
    except NoHeaderError:
        if ending(path) in WORKBOOKS:
            raise
        lines = list(read_lines(path))
        separator = next((each for line in lines for each in "\t;," if each in line), "")
        if not separator:
            raise
        rows = list(read_table(path, score, _WANTED, problems, [f"old{separator}new\n", *lines]))
        rows = [row._replace(where=f"row {int(row.where.split()[1]) - 1}") for row in rows]
    places = [find_column(list(map(heading, rows[0].header)), names) or 0 for names in (_OLD, _NEW)] if rows else []
    return [(row.where, row.values[places[0]].strip(), row.values[places[1]].strip()) for row in rows]
