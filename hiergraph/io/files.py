"""Opening users' files, and replacing them atomically."""

import errno
import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from hiergraph.errors import InputError
from hiergraph.io.records import MAX_DOCUMENT_BYTES

Source = str | os.PathLike[str]

# JSON may spell one byte of text as six characters.
_LONGEST_LINE = 7 * MAX_DOCUMENT_BYTES
_UNDECODED = re.compile("[\0\udc80-\udcff]")


def ending(path: Source) -> str:
    """The file's ending in lower case, without any `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def cache_folder() -> Path:
    """Where downloads and encoded texts are kept."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("HIERGRAPH_CACHE") or user_cache_path("hiergraph"))


def check_readable(path: Source) -> None:
    if ending(path) in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: cannot read this kind of spreadsheet; save it as .xlsx or .csv")


@contextmanager
def opened(path: Source, mode: str = "rb", **options: str) -> Iterator[IO]:
    """Open a file, gzipped or not, for reading; `-` is standard input."""
    try:
        if str(path) == "-":
            with open(sys.stdin.fileno(), mode, closefd=False, **options) as file:  # type: ignore[call-overload]
                yield file
        else:
            with _opener(path)(path, mode, **options) as file:
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is cut off or damaged ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def created(path: Path, encoding: str = "utf-8", mode: str = "wt") -> IO[str]:
    """Open a text file for writing, gzipped if its name says so."""
    return _opener(path)(path, mode, encoding=encoding, errors="backslashreplace", newline="")


def read_lines(path: Source) -> Iterator[str]:
    """The lines of a UTF-8 file, with their line ends."""
    number, longest = 0, -1 if ending(path) == ".json" else _LONGEST_LINE  # JSON may have all its rows on one line
    # Undecodable bytes are let through, so that the message can name their line.
    with opened(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, longest), ""), 1):
                if ("\0" in line or not line.isascii()) and _UNDECODED.search(line):
                    raise InputError(f"{path}: line {number}: not UTF-8 text; save the file with the UTF-8 encoding")
                if len(line) == longest:
                    raise InputError(f"{path}: line {number}: too long; the limit is 10 MB a document")
                yield line
        except EOFError:
            raise InputError(f"{path}: line {number + 1}: the gzip file is cut off here") from None


@contextmanager
def replacing(target: Source) -> Iterator[Path]:
    """Yield the path of a file, or a new folder, that takes the target's place and mode if the block succeeds."""
    target = Path(target).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        fresh = Path(scratch, target.name)
        yield fresh
        for path in filter(Path.is_file, [fresh, *fresh.rglob("*")]):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, fresh)
        try:
            fresh.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            shutil.copyfile(fresh, target)  # a file that is mounted into a container cannot be renamed over


def _opener(path: Source) -> Callable[..., IO]:
    return gzip.open if str(path).lower().endswith(".gz") else open


def check_writable(target: Source) -> None:
    """Fail now, rather than after the work, where the target's folder cannot be made or written."""
    folder = next(parent for parent in Path(target).resolve().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{target}: cannot write in {folder}: {error.strerror}") from None
