"""Read and write CSV, TSV and Excel tables. In reading, title rows above the header are skipped."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hiergraph.errors import InputError, Problems, warn, warn_count
from hiergraph.io.files import Source, created, ending, read_lines
from hiergraph.io.records import Row
from hiergraph.io.tables.cells import heading
from hiergraph.io.tables.delimited import TITLE_ROWS, Grid, QuotedBlank, find_header, read_delimited, write_delimited

WORKBOOKS = (".xlsx", ".xlsm")
WRITTEN_TABLES = (".csv", ".tsv", ".xlsx")
# Takes a row's headings, and gives 0 if it is no header and more the more columns it knows.
HeaderScore = Callable[[list[str]], int]


class NoHeaderError(InputError):
    """No row near the top has the columns that a reader needs."""


def read_table(
    path: Source, score: HeaderScore, wanted: str, problems: Problems, lines: Iterable[str] | None = None
) -> Iterator[Row]:
    """Find a table's header, and return the non-empty rows under it, with the cells as text.

    `score` rates each candidate for the header. `wanted` describes the expected header in error messages.
    """

    def rate(cells: list[str]) -> int:
        return score([heading(cell[:200]) for cell in cells])

    if ending(path) in WORKBOOKS:
        from hiergraph.io.tables.excel import read_sheets

        sheets = read_sheets(path)
    else:
        usual = "\t" if ending(path) in (".tsv", ".tab", ".txt") else ","
        sheets = iter([("", read_delimited(read_lines(path) if lines is None else lines, path, rate, usual))])
    found, seen, skipped = [], [], 0
    for title, grid in sheets:
        filled = (row for row in grid if any(cell.strip() or type(cell) is QuotedBlank for cell in row[1]))
        top: list[tuple[int, list[str]]] = []
        for row in islice(filled, TITLE_ROWS):
            top.append(row)
            if len(row[1]) > 1 and find_header([cells for _, cells in top], rate) == len(top) - 1:
                break
        if (at := find_header([cells for _, cells in top], rate)) is not None:
            found.append((title, top[at][1], chain(top[at + 1 :], filled)))
            width = sum(map(bool, top[at][1]))
            skipped = skipped if found[1:] else sum(sum(map(bool, cells)) >= width for _, cells in top[:at])
        seen += [cells for _, cells in top[:5]]
    if not found:
        widest = max(seen, key=lambda cells: sum(map(bool, cells)), default=None)
        cause = "the file is empty" if widest is None else f"{wanted}; the header seems to be {show_header(widest)}"
        raise NoHeaderError(f"{path}: {cause}")
    if found[1:]:
        warn(f"{path}: read the sheet {found[0][0]!r} only, not {', '.join(repr(sheet[0]) for sheet in found[1:])}")
    warn_count(skipped, "row", f"skipped {{}} above the header {show_header(found[0][1])}, in {path}")
    problems.form = f"the sheet {found[0][0]!r}" if found[0][0] else "a table"
    return _rows(*found[0][1:], problems)


def show_header(cells: Sequence[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in cells[:20] if cell)


def write_table(rows: Iterable[Sequence[Any]], path: Path) -> None:
    """Write rows, the header first, as CSV, TSV or Excel. Every string stays text in a spreadsheet."""
    if ending(path) == ".xlsx":
        from hiergraph.io.tables.excel import write_sheet

        write_sheet(rows, path)
        return
    is_csv = ending(path) == ".csv"
    # Without the byte-order mark, Excel misreads a CSV file's encoding.
    with created(path, "utf-8-sig" if is_csv else "utf-8") as file:
        write_delimited(rows, file, "," if is_csv else "\t")


def _rows(names: list[str], grid: Grid, problems: Problems) -> Iterator[Row]:
    header = tuple(name.strip() for name in names)
    for number, cells in grid:
        if any(map(str.strip, cells[len(header) :])):
            problems.add(f"row {number}", f"{len(cells)} cells under {len(header)} headings; is a separator unquoted?")
        elif cells != names and (len(header) == 1 or any(map(str.strip, cells))):  # joined exports repeat their header
            yield Row(f"row {number}", header, [*map(str, cells), *[""] * (len(header) - len(cells))][: len(header)])
