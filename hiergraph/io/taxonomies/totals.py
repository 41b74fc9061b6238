"""Leave out the rows in which a spreadsheet counts its labels."""

import re
from collections.abc import Sequence

from hiergraph.errors import warn
from hiergraph.io.records import Row

# A count, or a formula for one, as in `25`, `25 labels` or `=COUNTA(A2:A26)`.
_COUNT = r"\(?\d[\d.,\s]*(\w+)?\)?|=.+"
# The words that head a total, in the languages that Excel is most used in, with any count in the same cell.
_TOTAL = re.compile(
    r"(?P<word>(grand |sub[- ]?)?totals?|totale|totaal|sum|summe|gesamt|insgesamt|count)"
    rf"( (labels|categories|rows|terms|count))?\s*:?(\s*({_COUNT}))?",
    re.IGNORECASE,
)
# A longer cell is no total.
_LONGEST_CELL = 60


def is_total(cells: Sequence[str]) -> bool:
    """Whether a row has only a word such as "Total", and perhaps counts after it."""
    filled = [cell for cell in cells if cell]
    if not filled or max(map(len, filled)) > _LONGEST_CELL or not (match := _TOTAL.fullmatch(filled[0])):
        return False
    # Alone under a level further right, "Sum" or "Count" is a label.
    is_placed = bool(cells[0] or filled[1:]) or "total" in match["word"].lower()
    return is_placed and all(re.fullmatch(_COUNT, cell) for cell in filled[1:])


def without_totals(rows: list[Row], source: object) -> list[Row]:
    """Leave out subtotals, and totals at the end, with a warning. One that other rows refer to is a label."""
    end = len(rows)
    while end > 1 and is_total(rows[end - 1].values):
        end -= 1
    totals = {
        at: _first_cell(row)
        for at, row in enumerate(rows)
        if at >= end or ("total" in _first_cell(row).lower() and _has_count(row) and is_total(row.values))
    }
    if totals:
        cells = {cell for at, row in enumerate(rows) if at not in totals for cell in row.values}
        totals = {at: word for at, word in totals.items() if word not in cells}
    for at, word in totals.items():
        warn(f"{source}: left out {rows[at].where}, {word!r}, as a spreadsheet's total; give it an id if it is a label")
    last = rows[-1]
    if len(rows) > 1 and len(rows) - 1 not in totals and _TOTAL.fullmatch(last.values[0][:_LONGEST_CELL]):
        warn(f"{source}: {last.where} is taken for a label; remove it if it is a spreadsheet's total")
    return [row for at, row in enumerate(rows) if at not in totals]


def _first_cell(row: Row) -> str:
    return next(filter(None, row.values), "")


def _has_count(row: Row) -> bool:
    return sum(map(bool, row.values)) > 1
