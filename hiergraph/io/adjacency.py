"""The research `.taxonomy` form: each line is a parent, then its children."""

from hiergraph.io.files import Source, read_lines
from hiergraph.io.records import Label


def read_adjacency(path: Source, separator: str | None = "\t") -> list[Label]:
    """`Root` heads the line of the top level and is no label. A separator of None is any white space."""
    labels = []
    for number, line in enumerate(read_lines(path), 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if not cells:
            continue
        parents = () if cells[0].casefold() == "root" else (cells[0],)
        labels += [Label(parent, where=f"line {number}") for parent in parents]
        labels += [Label(child, parents=parents, where=f"line {number}") for child in cells[1:]]
    return labels
