"""Labels from a taxonomy file of any format."""

import csv

from hiergraph.errors import InputError
from hiergraph.io.adjacency import read_adjacency
from hiergraph.io.files import Source, ending, read_lines
from hiergraph.io.records import Label


def read_labels(path: Source) -> list[Label]:
    if ending(path) == ".taxonomy":
        return read_adjacency(path)
    rows = csv.DictReader(read_lines(path), delimiter="\t")
    if not {"id", "parent"} <= set(rows.fieldnames or ()):
        raise InputError(f"{path}: expected the columns id, parent and name")
    return [
        Label(row["id"], row.get("name") or "", (row["parent"],) if row["parent"] else (), where=f"row {rows.line_num}")
        for row in rows
    ]
