"""Writing results as JSON Lines or as a table."""

import sys
from collections.abc import Iterable
from pathlib import Path

from hiergraph.errors import InputError
from hiergraph.io.documents.layouts import Layout, Result
from hiergraph.io.files import Source, created, ending, naming
from hiergraph.io.outputs import claim_file, is_stream, writing
from hiergraph.io.tables.jsonl import write_jsonl
from hiergraph.io.tables.table import WRITTEN_TABLES, write_table


def claim_results(
    target: Path | None, command: str, inputs: Iterable[Source | None], overwrite: bool, marc: bool = False
) -> Source | None:
    """`claim_file` for results, which also refuses a format that is not written. `marc` allows MARC records."""
    if target is None:
        return None
    unwritten = (".xls", ".xlsm", ".ods", ".parquet", *([] if marc else [".mrc"]))
    if ending(target) in unwritten or target.name.lower().endswith(".xlsx.gz"):
        raise InputError(f"{target}: cannot write this format; use .xlsx or .csv")
    return claim_file(target, command, inputs, overwrite)


def write_results(rows: Iterable[Result], target: Source | None, layout: Layout) -> None:
    """Write results to standard output or a file. A file takes the old one's place only once it is whole."""
    if target is None or str(target) == "-":
        with naming("standard output"):
            write_jsonl(layout.objects(rows), sys.stdout)
            sys.stdout.flush()
    elif is_stream(target):
        with naming(target), created(Path(target), mode="at") as file:  # the shell may have opened a log to append to
            write_jsonl(layout.objects(rows), file)
    else:
        with writing(target) as fresh:
            if ending(fresh) in WRITTEN_TABLES:
                write_table(layout.table(rows), fresh)
            else:
                with created(fresh) as file:
                    write_jsonl(layout.objects(rows), file)
