"""JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from hiergraph.errors import Problems
from hiergraph.io.files import Source, read_lines

# Fractions stay as typed, so that the id 11.50 does not become 11.5.
DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)


def read_jsonl(path: Source, problems: Problems) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row with its place in the file."""
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            row = DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            problems.add(f"line {number}", f"not valid JSON ({getattr(error, 'msg', error)})")
            continue
        if isinstance(row, dict):
            yield f"line {number}", row
        else:
            problems.add(f"line {number}", 'expected an object such as {"text": ..., "labels": [...]}')


def write_jsonl(rows: Iterable[Mapping[str, Any]], file: IO[str]) -> None:
    for row in rows:
        file.write(json.dumps(row, ensure_ascii=False) + "\n")
