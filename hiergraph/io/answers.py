"""Writing results."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hiergraph.errors import InputError
from hiergraph.io.files import Source, check_writable, replacing
from hiergraph.io.jsonl import write_jsonl


def check_output(target: Source | None, *inputs: Source | None) -> None:
    """Refuse, before the work starts, a target that is a folder, an input or a file inside an input."""
    if target is None:
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"{target}: this is a folder; name a file to write")
    for source in (Path(each) for each in inputs if each is not None and Path(each).exists()):
        if path.exists() and (path.samefile(source) or path.resolve().is_relative_to(source.resolve())):
            raise InputError(f"{target}: writing here would replace the input {source}")
    check_writable(target)


def write_answers(rows: Iterable[Mapping[str, Any]], target: Source | None) -> None:
    if target is None:
        write_jsonl(rows, sys.stdout)
        return
    with replacing(target) as fresh, fresh.open("w", encoding="utf-8") as file:
        write_jsonl(rows, file)
