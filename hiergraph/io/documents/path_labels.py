"""Take apart the labels of documents that have no taxonomy but their paths."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hiergraph.errors import InputError, Problems
from hiergraph.io.records import Cell, Document, Levels
from hiergraph.io.tables.cells import plain, split_cell


def split_paths(documents: Sequence[Document], problems: Problems) -> None:
    """Make each of the documents' labels one path.

    A comma in the middle of `A > B, C > D` may part two paths, or belong to a name. The other paths decide.
    """
    for document in documents:
        document.labels = [path for label in document.labels for path in _listed(label)]
    steps = [[plain(step) for step in path.split(">")] for path in {path for each in documents for path in each.labels}]
    tops, lasts = {path[0] for path in steps}, {path[-1] for path in steps}
    uses = Counter(step for path in steps for step in path)

    def parted(path: str) -> list[str]:
        found, names = [""], path.split(">")
        for at, name in enumerate(names):
            cuts = [place for place, character in enumerate(name[:1000]) if character == "," and at]
            cut = next((place for place in cuts if plain(name[place + 1 :]) in tops), None)
            if cut is None and cuts and at < len(names) - 1 and plain(name) not in lasts:
                cut = next((place for place in cuts if plain(name[:place]) in uses), None)
                if cut is None and uses[plain(name)] == 1 and not name.rpartition(",")[2].strip()[:1].islower():
                    raise InputError(f"{path[:200]!r} may be one path or two; put ; between paths, or pass --taxonomy")
            found[-1] += ">" * bool(at) + name[:cut]
            found += [] if cut is None else [name[cut + 1 :].lstrip()]
        return [each.strip() for each in found]

    for document in documents:
        try:
            document.labels = [
                each for path in document.labels for each in (parted(path) if type(path) is Cell else [path])
            ]
        except InputError as error:
            problems.add(document.where, error)
    problems.check()


def _listed(label: str) -> Iterator[str]:
    if isinstance(label, Levels) and any(">" in cell for cell in label.cells):
        yield from (path for cell in label.cells for path in _listed(cell))
    elif type(label) is Cell and (paths := split_cell(label)) != [label]:
        yield from paths  # between other separators, a comma belongs to a name
    else:
        yield label if type(label) is Cell else str(label)
