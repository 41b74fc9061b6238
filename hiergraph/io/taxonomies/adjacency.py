"""Read the `.taxonomy` files of research datasets, in which each line is a parent and then its children."""

from collections.abc import Iterable, Iterator

from hiergraph.io.records import Label


def read_adjacency(lines: Iterable[str]) -> Iterator[Label]:
    """Yield the labels of an adjacency list.

    Tabs separate the labels, or spaces in a file with no tab. `Root` heads the top level and is no label.
    """
    lines = list(lines)
    separator = "\t" if any("\t" in line.strip() for line in lines) else None
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if cells and not cells[0].startswith("#"):
            parents = () if cells[0].casefold() == "root" else (cells[0],)
            yield from (Label(parent, where=f"line {number}") for parent in parents)
            yield from (Label(child, parents=parents, where=f"line {number}") for child in cells[1:])
