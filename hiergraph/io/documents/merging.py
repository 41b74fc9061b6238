"""Merge the rows of a document that a file spreads over several, as exports with one label a row do."""

from collections.abc import Iterable, Iterator

from hiergraph.errors import warn_count
from hiergraph.io.documents.kept_columns import merge_cells
from hiergraph.io.records import Document


def merge_rows(rows: Iterable[Document], source: object, adjacent_only: bool) -> Iterator[Document]:
    """Merge each row into an earlier one with the same id from the file, if it has the same text or none.

    A document keeps the place of its first row. With `adjacent_only`, only one document is held in memory.
    """
    held: list[Document] = []
    by_text: dict[tuple[str, str], Document] = {}
    latest: dict[str, Document] = {}
    count = 0
    for row in rows:
        id, text = str(row.id), row.text.strip()
        # Each MARC record is written back whole, so two with one id stay two.
        can_merge = row.has_own_id and row.record is None
        first = None if not can_merge else by_text.get((id, text)) if text else latest.get(id)
        if first is not None:
            _absorb(first, row)
            latest[id], count = first, count + 1
            continue
        if adjacent_only:
            yield from held
            held, by_text, latest = [], {}, {}
        held.append(row)
        if can_merge:
            by_text[id, text] = latest[id] = row
    yield from held
    warn_count(count, "row", f"merged {{}} into earlier rows with the same id, in {source}")


def _absorb(document: Document, row: Document) -> None:
    document.labels = list(dict.fromkeys([*document.labels, *row.labels]))
    document.rejected = list(dict.fromkeys([*document.rejected, *row.rejected]))
    limits = [limit for limit in (document.complete_to_level, row.complete_to_level) if limit is not None]
    document.complete_to_level = min(limits, default=None)
    for held, later in ((document.fields, row.fields), (document.links, row.links)):
        for name, values in later.items():
            held[name] = list(dict.fromkeys([*held.get(name, ()), *values]))
    document.date = document.date or row.date
    merge_cells(document.kept, row.kept)
