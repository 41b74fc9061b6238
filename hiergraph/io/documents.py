"""Documents from a file of any format."""

from collections.abc import Iterator
from typing import Any

from hiergraph.errors import InputError, Problems
from hiergraph.io.files import Source
from hiergraph.io.jsonl import read_jsonl
from hiergraph.io.records import Document


def read_documents(source: Source, problems: Problems) -> Iterator[Document]:
    """Yield the good rows; the bad ones go to `problems`."""
    count = 0
    for count, (where, row) in enumerate(read_jsonl(source, problems), 1):
        text = row.get("text", row.get("token"))
        if not isinstance(text, str):
            problems.add(where, 'no "text" field with a string')
            continue
        try:
            labels = _labels(row.get("labels", row.get("label")))
            yield Document(
                row.get("id", str(count)),
                text,
                labels,
                _labels(row.get("rejected")),
                row.get("complete_to_level"),
                where,
            )
        except InputError as error:
            problems.add(where, error)
    problems.check()
    if not count:
        raise InputError(f"{source}: the file holds no documents")


def _labels(value: Any) -> list[str]:
    if not isinstance(value, list | None):
        raise InputError("labels must be a list")
    return [str(label) for label in value or []]
