"""Recognize a source of documents, and read them from its rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

from hiergraph.errors import LOG, InputError, Problems, counted, warn, warn_count
from hiergraph.io.documents import annif
from hiergraph.io.documents.columns import Columns, Places
from hiergraph.io.documents.dicts import read_dicts
from hiergraph.io.documents.kept_columns import keep_cells
from hiergraph.io.documents.sheets import Sheet
from hiergraph.io.documents.text_folder import read_folder, read_one_text
from hiergraph.io.documents.xml_records import read_xml_records
from hiergraph.io.files import check_readable, encoded, ending, first_bytes, read_lines
from hiergraph.io.records import Cell, Document, Heading, Levels, Row, check_limit, check_text
from hiergraph.io.tables.cells import as_text, heading, joined_text, split_cell
from hiergraph.io.tables.dates import as_date
from hiergraph.io.tables.frames import read_frame, read_parquet
from hiergraph.io.tables.jsonl import read_objects
from hiergraph.io.tables.table import WORKBOOKS, read_table, show_header
from hiergraph.io.xml_files import is_xml

# How many lines are looked at to tell Annif's corpus from a table.
_LINES_SEEN = 20
# The endings of files that may be one text, and no table.
_PROSE = (".txt", ".text", ".md")


def source_name(source: Any) -> str:
    """Return the name by which error messages refer to a source of documents."""
    if isinstance(source, str | PathLike):
        return "standard input" if str(source) == "-" else str(source)
    if isinstance(source, list | tuple):
        return "the list"
    if not hasattr(source, "itertuples"):
        raise InputError(
            f"expected a file, a folder or a pandas frame, or a list of dicts, got {type(source).__name__}"
        )
    return "the frame"


def read_documents(
    source: Any,
    columns: Columns,
    problems: Problems,
    labelled: bool | None,
    keep: bool = False,
    *,
    fields_optional: bool = False,
    with_unreadable: bool = False,
) -> Iterator[Document]:
    """Yield a document for each valid row. Invalid rows are collected in `problems` and raised at the end.

    `labelled` is True if the file must have labels, False to ignore them, and None to read any that it has.
    `keep` gives each document the cells of its row. With `fields_optional`, the source may lack the named
    columns of fields, links and dates, and dicts all but one of those of text. Rejected labels are always read.
    A file in a folder that cannot be read is named in a warning; `with_unreadable` also yields a document for it.
    """
    find = lru_cache(100)(columns.find)
    count = 0
    header: dict[str, None] = {}
    unread: Counter[str] = Counter()
    last_header: tuple[str, ...] = ()
    described = None
    for count, row in enumerate(_rows(source, columns, problems, fields_optional), 1):
        try:
            if row.header is not last_header:
                header |= dict.fromkeys(row.header if len(header) < 1000 else ())
                last_header = row.header
            places = find(row.header)
            document = _document(row, places, count, labelled is not False)
            described = described or _describe(source, row.header, places, columns, labelled is not False)
            if keep:
                document.kept = keep_cells(row, places)
            if places.sheet and labelled is not False:
                warning = _check_sheet(document, row, places, places.sheet, bool(columns.labels))
                unread.update([warning] if warning else [])
        except InputError as error:
            problems.add(row.where, error)
        except RecursionError:
            problems.add(row.where, "it is nested too deeply")
        else:
            if with_unreadable or not document.unreadable:
                yield document
    if not count and not problems.found:
        problems.add("", "the file holds no documents")
    try:
        if (labelled or (labelled is None and columns.labels)) and not problems.found:
            columns.check_labels(list(header))
        if not fields_optional and not problems.found:
            columns.check_fields(list(header))
    except InputError as error:
        problems.add("", error)
    problems.check()
    LOG.info("read %s as %s (%s): %s", problems.source, problems.form, described, counted(count, "document"))
    for warning, rows in unread.items():
        warn_count(rows, "row", f"{warning}, in {problems.source}")


def _rows(source: Any, columns: Columns, problems: Problems, fields_optional: bool) -> Iterator[Row]:
    if isinstance(source, list | tuple):
        return read_dicts(source, columns, problems, one_text_suffices=fields_optional)
    if not isinstance(source, str | PathLike):
        problems.form = "a table"
        return read_frame(source)
    if str(source) != "-" and Path(source).is_dir():
        return read_folder(Path(source), columns.encoding, problems)
    source, kind = encoded(source, columns.encoding), ending(source)
    check_readable(source)
    if kind == ".pdf" or columns.one_document:
        return read_one_text(source, problems)
    if kind == ".parquet":
        problems.form = "Parquet"
        return read_parquet(source)
    if kind in (".mrc", ".marc") or re.match(rb"\d{5}[a-z ]{3}..22\d{5}...45", first_bytes(source)):
        from hiergraph.io.documents.marc import read_marc

        return read_marc(source, columns.encoding, problems)
    if is_xml(source):
        return read_xml_records(source, problems)
    if kind in WORKBOOKS:
        return read_table(source, columns.score, columns.wanted, problems)
    lines = read_lines(source)
    top = list(islice(lines, 1))
    while top and not top[-1].strip() and (line := next(lines, None)):
        top.append(line)
    is_json = kind not in (".csv", ".tsv") and "".join(top).lstrip().startswith(("{", "["))
    if is_json or kind in (".json", ".jsonl", ".ndjson"):
        is_row = partial(columns.is_document, one_a_line=kind in (".jsonl", ".ndjson"))
        return read_objects(source, problems, chain(top, lines), is_row)
    top += islice(lines, _LINES_SEEN)
    if separator := annif.find_separator(top, columns):
        return annif.read_corpus(chain(top, lines), separator, problems)
    hint = "; --one-document takes the whole file for one text" if kind in _PROSE else ""
    return read_table(source, columns.score, columns.wanted + hint, problems, chain(top, lines))


def _describe(source: Any, header: Sequence[str], places: Places, columns: Columns, labelled: bool) -> str:
    """Say which columns are read, and warn where those may not be the ones that were meant."""
    text = [header[place] for place in places.text]
    if not columns.text and not set(map(heading, columns.trained_text)) <= set(map(heading, text)):
        trained = show_header(columns.trained_text)
        warn(f"{source_name(source)}: the model learned from {trained}, but here the text is {show_header(text)}")
    if len(header) == 1 and isinstance(source, str | PathLike) and ending(source) in _PROSE:
        warn(f"{source}: each line under {header[0]!r} is a document here; --one-document takes the whole file for one")
    roles = {"ids": [] if places.id is None else [places.id], "text": places.text, "labels": places.labels * labelled}
    return "; ".join(f"{role} from {show_header([header[at] for at in own])}" for role, own in roles.items() if own)


def _document(row: Row, places: Places, number: int, with_labels: bool) -> Document:
    """Make a document of a row. Without an id, it gets its `number`."""
    values = row.values

    def cell(place: int | None) -> Any:
        return None if place is None else values[place]

    parts = [joined_text(values[place]) for place in places.text]
    text = "\n".join(filter(None, parts))
    check_text(text)
    id = cell(places.id)
    id = id if type(id) is int else as_text(id).strip()
    document = Document(
        id=str(number) if id == "" else id,
        text=text,
        labels=[],
        rejected=_labels(cell(places.rejected)),
        complete_to_level=None,
        where=row.where,
        has_own_id=id != "",
        record=row.record,
        unreadable=row.unreadable,
        date=as_date(cell(places.date)),
    )
    for name, part in zip(places.text_names, parts, strict=True):
        earlier = document.text_columns.get(name)  # a header may have one name twice
        document.text_columns[name] = f"{earlier}\n{part}" if earlier and part else earlier or part
    for name, own in places.fields.items():
        document.fields[name] = _values(name, [values[place] for place in own], split_cell)
    for name, own in places.links.items():
        document.links[name] = _values(name, [values[place] for place in own], _split_ids)
    if with_labels:
        document.labels = [label for place in places.labels for label in _labels(values[place])]
        if places.are_levels and document.labels[1:]:
            document.labels = [path := Levels(" > ".join(cells := document.labels))]
            path.cells = cells
        document.complete_to_level = check_limit(cell(places.complete_to_level))
    return document


def _values(column: str, cells: Sequence[Any], split: Callable[[str], list[str]]) -> list[str]:
    """List the distinct values in a row's cells of one field or link. A text is split, and a list's items are not."""
    found = []
    for cell in cells:
        items = split(cell) if isinstance(cell, str) else cell if isinstance(cell, list | tuple | set) else [cell]
        for item in sorted(items, key=str) if isinstance(items, set) else items:
            if isinstance(item, dict | list | tuple | bytes):
                raise InputError(f"expected a text or a number in {column!r}, got {str(item)[:60]}")
            found.append(as_text(item).strip())
    return list(dict.fromkeys(filter(None, found)))


def _split_ids(cell: str) -> list[str]:
    """Split a cell of ids. Where it has no other separator, commas part them, which they do not in `Smith, J.`."""
    ids = split_cell(cell)
    return cell.split(",") if ids == [cell.strip()] else ids


def _check_sheet(document: Document, row: Row, places: Places, sheet: Sheet, is_named: bool) -> str | None:
    """Note the cells of a corrected sheet that must agree with the labels, and return a warning for any other edit.

    `is_named` says that the user has named the column of labels, and so has settled which one counts.
    """
    read = [form for form, place in sheet.forms.items() if place in places.labels]
    if not read and sheet.forms and not is_named:
        raise InputError("these answers have lost their column 'labels'; name the one to read with --label-column")
    edited = sheet.edited(row.values)
    if len(read) == 1:
        cells = sheet.restatements(row.values, read[0], edited)
        document.restatements = [each._replace(must_agree=each.must_agree and not is_named) for each in cells]
    if edited and not read and (ours := edited.intersection(sheet.forms)):
        return f"the column {min(ours)!r} was edited in {{}}, but --label-column does not name it"
    if edited and "theirs" in edited and set(places.labels).isdisjoint(sheet.theirs):
        theirs = show_header([row.header[place] for place in sheet.theirs])
        return f"the input's own labels ({theirs}) were edited in {{}}, but are read only if --label-column names them"
    return None


def _labels(value: Any) -> list[str]:
    if isinstance(value, str):
        return [Cell(value.strip())] if value.strip() else []
    labels: list[str] = []
    for item in value if isinstance(value, list | tuple | set) else [value]:
        if isinstance(item, Heading):
            labels.append(item)
            continue
        if isinstance(item, dict):
            item = next((item[key] for key in ("id", "uri", "name", "label") if key in item), item)
        if isinstance(item, dict | bool):
            raise InputError(f"expected a label, got {str(item)[:60]}")
        labels.append(" > ".join(filter(None, map(as_text, item))) if isinstance(item, list | tuple) else as_text(item))
    return [label for label in labels if label.strip()]
