"""Writing results as JSON Lines or as a table."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from hiergraph.errors import InputError
from hiergraph.io.documents.layouts import Layout, Result
from hiergraph.io.files import Source, check_writable, created, ending, naming, replacing, resolved
from hiergraph.io.tables.jsonl import write_jsonl
from hiergraph.io.tables.table import WRITTEN_TABLES, write_table

_OPEN_DESCRIPTOR = re.compile(r"-|/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


def check_output(target: Source | None, *inputs: Source | None, marc: bool = False) -> None:
    """Refuse, before the work starts, a target that is a folder, an input or a file inside an input.

    `marc` says that the job can write MARC records.
    """
    if target is None or _is_stream(target):
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"{target}: this is a folder; name a file to write")
    if ending(path) in (".xls", ".xlsm", ".ods", ".parquet", *[".mrc"] * (not marc)) or path.name.lower().endswith(
        ".xlsx.gz"
    ):
        raise InputError(f"{target}: cannot write this format; use .xlsx or .csv")
    for source in (Path("/dev/stdin" if str(each) == "-" else each) for each in inputs if each is not None):
        if not (path.exists() and source.exists()):
            continue
        if path.samefile(source) or resolved(path).is_relative_to(resolved(source)):
            raise InputError(f"{target}: writing here would replace the input {source}")
    check_writable(target)


def write_results(rows: Iterable[Result], target: Source | None, layout: Layout) -> None:
    """Write results to standard output or a file. A file takes the old one's place only once it is whole."""
    if target is None or str(target) == "-":
        with naming("standard output"):
            write_jsonl(layout.objects(rows), sys.stdout)
            sys.stdout.flush()
    elif _is_stream(target):
        with naming(target), created(Path(target), mode="at") as file:  # the shell may have opened a log to append to
            write_jsonl(layout.objects(rows), file)
    else:
        with replacing(target) as fresh:
            if ending(fresh) in WRITTEN_TABLES:
                write_table(layout.table(rows), fresh)
            else:
                with created(fresh) as file:
                    write_jsonl(layout.objects(rows), file)


def _is_stream(target: Source) -> bool:
    """Whether a target is a pipe, a device or an open descriptor. Those are written to, and never replaced."""
    path = Path(target)
    return bool(_OPEN_DESCRIPTOR.fullmatch(str(target))) or path.is_fifo() or path.is_char_device()
