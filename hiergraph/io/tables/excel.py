"""Read and write Excel workbooks."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape

from hiergraph.errors import InputError
from hiergraph.io.files import Source, opened
from hiergraph.io.tables.cells import as_text
from hiergraph.io.tables.delimited import Grid

_MOST_ROWS, _MOST_CHARACTERS = 1_048_576, 32_767
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_DAMAGE = (BadZipFile, LookupError, ValueError, SyntaxError, OSError)


def read_sheets(path: Source) -> Iterator[tuple[str, Grid]]:
    """Yield each sheet's title and its rows, with the cells as text."""
    with opened(path) as file:
        content = file.read()

    def workbook(results: bool) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles
                return openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=results)
        except _DAMAGE as error:
            raise InputError(f"{path}: not an Excel workbook, or a damaged one ({error})") from None

    @cache
    def results(title: str) -> list[tuple[Any, ...]]:
        sheet = workbook(True)[title]
        sheet.reset_dimensions()
        return list(sheet.iter_rows(values_only=True))

    for sheet in workbook(False).worksheets:
        yield sheet.title, _grid(sheet, partial(results, sheet.title), path)


def write_sheet(rows: Iterable[Sequence[Any]], path: Path) -> None:
    """Write rows as a workbook with one sheet, in which every string stays text."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("hiergraph")
    sheet.freeze_panes = "A2"

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.data_type, cell.number_format = "s", "@"  # never a formula, nor a number once edited
        return cell

    try:
        for number, row in enumerate(rows, 1):
            if number > _MOST_ROWS or any(len(str(cell)) > _MOST_CHARACTERS for cell in row):
                limits = f"{_MOST_ROWS:,} rows and {_MOST_CHARACTERS:,} characters a cell"
                raise InputError(f"{path.name}: row {number}: Excel holds {limits}; write CSV instead")
            sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    finally:
        book.save(path)  # which also removes openpyxl's scratch file


def _grid(sheet: Any, results: Callable[[], list[tuple[Any, ...]]], path: Source) -> Grid:
    sheet.reset_dimensions()  # some programs state a wrong size
    try:
        for number, row in enumerate(sheet.iter_rows(), 1):
            # A formula without a stored result is a text that a program took for one.
            values = (results()[number - 1][at] if cell.data_type == "f" else None for at, cell in enumerate(row))
            pairs = zip(values, row, strict=True)
            yield number, [_shown(cell.value if value is None else value, cell.number_format) for value, cell in pairs]
    except _DAMAGE as error:
        raise InputError(f"{path}: the sheet {sheet.title!r} is damaged ({error})") from None


def _shown(value: Any, number_format: str | None) -> str:
    """Convert a cell to text. A number keeps the zeros that its format shows, as in 007 and 11.50."""
    if isinstance(value, int | float) and (zeros := re.fullmatch(r"0+(?:\.(0+))?", number_format or "")):
        shown = f"{value:0{len(zeros[0])}.{len(zeros[1] or '')}f}"
        return shown if float(shown) == value else as_text(value)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return unescape(as_text(value))
