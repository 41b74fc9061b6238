"""Read documents that are whole files: one text or PDF, or a folder of them. A folder may also be one Parquet table."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hiergraph.errors import InputError, Problems, warn, warn_count
from hiergraph.io.files import Source, encoded, ending, opened, read_lines
from hiergraph.io.records import MAX_DOCUMENT_BYTES, Row
from hiergraph.io.tables.frames import read_parquet_parts

_TEXTS, _LABEL_LISTS = (".txt", ".text", ".md"), (".key", ".tsv")


def read_one_text(path: Source, problems: Problems) -> Iterator[Row]:
    """Yield the one row of a text file or a PDF."""
    problems.form = "one document"
    yield Row("", ("id", "text"), (Path(path).name, _text(path)))


def read_folder(folder: Path, encoding: str | None, problems: Problems) -> Iterator[Row]:
    """Yield a row for each text file or PDF under the folder, or else the rows of its Parquet files.

    The labels of `x.txt` are in `x.key` or `x.tsv`, one a line. Without those, its subfolders form one label path.
    """
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    files = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    lists = {_base(path): path for path in files if ending(path) in _LABEL_LISTS}
    extracted = {_base(path) for path in files if ending(path) in _TEXTS}
    texts = [
        path for path in files if ending(path) in _TEXTS or (ending(path) == ".pdf" and _base(path) not in extracted)
    ]
    parts = [path for path in files if ending(path) == ".parquet"]
    if parts and len(parts) >= len([path for path in texts if path.stem.lower() != "readme"]):
        others = sum(path not in parts and not path.name.startswith("_") for path in files)  # such as Spark's _SUCCESS
        warn_count(others, "file", f"skipped {{}} with no ending .parquet in {folder}")
        problems.form = "Parquet parts"
        yield from read_parquet_parts(folder, parts)
        return
    if not texts:
        raise InputError(f"{folder}: the folder holds no .txt, .pdf or .parquet files")
    problems.form, others = "a folder of texts", len(files) - len(texts) - len(lists.keys() & set(map(_base, texts)))
    warn_count(others, "file", f"skipped {{}} with no ending such as .txt, or beside a text of that name, in {folder}")
    for path in texts:
        place = path.relative_to(folder)
        try:
            labels = [" > ".join(place.parent.parts)]
            if _base(path) in lists:
                labels = [line.split("\t")[0] for line in read_lines(encoded(lists[_base(path)], encoding))]
            text = _text(encoded(path, encoding))
        except _NoTextError as error:
            warn(f"skipped 1 file: {error}")
        except InputError as error:
            problems.add("", error)
        else:
            yield Row(place.as_posix(), ("id", "text", "labels"), (place.as_posix(), text, labels))


class _NoTextError(InputError):
    """A PDF is scanned, locked or damaged."""


def _base(path: Path) -> Path:
    return path.parent / Path(path.name.removesuffix(".gz")).stem


def _text(path: Source) -> str:
    """Read a text file or a PDF, stopping just past the size limit so that the caller can report it."""
    pieces, size = [], 0
    for piece in _pages(path) if ending(path) == ".pdf" else read_lines(path):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_DOCUMENT_BYTES:
            break
    if ending(path) == ".pdf" and not any(map(str.strip, pieces)):
        raise _NoTextError(f"{path}: this PDF has no text; a scan needs OCR first")
    return "".join(pieces)


def _pages(path: Source) -> Iterable[str]:
    import pypdfium2

    try:
        with opened(path) as file, pypdfium2.PdfDocument(file.read()) as document:
            for page in document:
                # PDFium marks a hyphen at the end of a line, and leaves out the line break.
                yield re.sub("[\x02\ufffe]", "", page.get_textpage().get_text_bounded()).replace("\r\n", "\n") + "\n"
    except pypdfium2.PdfiumError as error:
        raise _NoTextError(f"{path}: this PDF is locked or damaged ({error})") from None
