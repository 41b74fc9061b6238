"""Writing results as JSON Lines or as a table."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from hiergraph.errors import InputError
from hiergraph.io.files import Source, check_writable, created, ending, replacing
from hiergraph.io.tables.jsonl import write_jsonl
from hiergraph.io.tables.table import WRITTEN_TABLES, write_table

Result = Mapping[str, Any]
_OPEN_DESCRIPTOR = re.compile(r"-|/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


@dataclass
class Layout:
    """How results of one kind look as a table."""

    header: Sequence[str]
    cells: Callable[[Result], Sequence[Any]]


def answer_layout(name_of: Callable[[str], str]) -> Layout:
    """The table of answers: a row for each document, with the chosen labels and then the runners-up."""

    def cells(answer: Result) -> list[Any]:
        scores, chosen, row = answer["scores"], set(answer["labels"]), [answer["id"]]
        for ids in (answer["labels"], [id for id in scores if id not in chosen]):
            row += [" | ".join(parts) for parts in (ids, map(name_of, ids), (f"{scores[id]:.3f}" for id in ids))]
        return row

    return Layout(["id", "labels", "names", "scores", "other_labels", "other_names", "other_scores"], cells)


def check_output(target: Source | None, *inputs: Source | None) -> None:
    """Refuse, before the work starts, a target that is a folder, an input or a file inside an input."""
    if target is None or _is_stream(target):
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"{target}: this is a folder; name a file to write")
    if ending(path) in (".xls", ".xlsm", ".ods", ".parquet") or path.name.lower().endswith(".xlsx.gz"):
        raise InputError(f"{target}: cannot write this format; use .xlsx or .csv")
    for source in (Path("/dev/stdin" if str(each) == "-" else each) for each in inputs if each is not None):
        if not (path.exists() and source.exists()):
            continue
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{target}: writing here would replace the input {source}")
    check_writable(target)


def write_results(rows: Iterable[Result], target: Source | None, layout: Layout) -> None:
    """Write results to standard output or a file. A file takes the old one's place only once it is whole."""
    if target is None or str(target) == "-":
        write_jsonl(rows, sys.stdout)
    elif _is_stream(target):
        with created(Path(target), mode="at") as file:  # the shell may have opened a log to append to
            write_jsonl(rows, file)
    else:
        with replacing(target) as fresh:
            if ending(fresh) in WRITTEN_TABLES:
                write_table(chain([layout.header], map(layout.cells, rows)), fresh)
            else:
                with created(fresh) as file:
                    write_jsonl(rows, file)


def _is_stream(target: Source) -> bool:
    """Whether a target is a pipe, a device or an open descriptor. Those are written to, and never replaced."""
    path = Path(target)
    return bool(_OPEN_DESCRIPTOR.fullmatch(str(target))) or path.is_fifo() or path.is_char_device()
