"""Read a folder with one text file for each document."""

from collections.abc import Iterator
from pathlib import Path

from hiergraph.errors import InputError, Problems, warn_count
from hiergraph.io.files import ending, read_lines
from hiergraph.io.records import MAX_DOCUMENT_BYTES, Row

_TEXTS, _LABEL_LISTS = (".txt", ".text", ".md"), (".key", ".tsv")


def read_text_folder(folder: Path, problems: Problems) -> Iterator[Row]:
    """Yield a row for each text file under the folder.

    The labels of `x.txt` are in `x.key` or `x.tsv`, one a line. Without those, its subfolders form one label path.
    """
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    files = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    lists = {_base(path): path for path in files if ending(path) in _LABEL_LISTS}
    texts = [path for path in files if ending(path) in _TEXTS]
    if not texts:
        raise InputError(f"{folder}: the folder holds no .txt files")
    others = len(files) - len(texts) - len(lists.keys() & set(map(_base, texts)))
    warn_count(others, "file", f"skipped {{}} with no ending such as .txt in {folder}")
    for path in texts:
        place = path.relative_to(folder)
        try:
            labels = [" > ".join(place.parent.parts)]
            if _base(path) in lists:
                labels = [line.split("\t")[0] for line in read_lines(lists[_base(path)])]
            yield Row(place.as_posix(), ("id", "text", "labels"), (place.as_posix(), _text(path), labels))
        except InputError as error:
            problems.add("", error)


def _base(path: Path) -> Path:
    return path.parent / Path(path.name.removesuffix(".gz")).stem


def _text(path: Path) -> str:
    """Read a text file, stopping just past the size limit so that the caller can report it."""
    lines, size = [], 0
    for line in read_lines(path):
        lines.append(line)
        if (size := size + len(line)) > MAX_DOCUMENT_BYTES:
            break
    return "".join(lines)
