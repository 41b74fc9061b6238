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


def without_totals(rows: list[Row], main_columns: Sequence[int], source: object) -> list[Row]:
    """Leave out subtotals, and totals at the end, with a warning. One that other rows refer to is a label.

    `main_columns` are those of the ids and then of the parents and names. Where a row has an id, no others count.
    """

    def main_cells(row: Row) -> list[str]:
        has_id = main_columns and row.values[main_columns[0]]
        return [row.values[place] for place in main_columns] if has_id else list(row.values)

    end = len(rows)
    while end > 1 and is_total(main_cells(rows[end - 1])):
        end -= 1
    totals = {}
    for at, cells in enumerate(map(main_cells, rows)):
        word, *counts = list(filter(None, cells)) or [""]
        if at >= end or (counts and "total" in word.lower() and is_total(cells)):
            totals[at] = word
    if totals:
        others = {cell for at, row in enumerate(rows) if at not in totals for cell in row.values}
        totals = {at: word for at, word in totals.items() if word not in others}
    for at, word in totals.items():
        warn(f"{source}: left out {rows[at].where}, {word!r}, as a spreadsheet's total; give it an id if it is a label")
    if len(rows) > 1 and len(rows) - 1 not in totals and is_total(main_cells(rows[-1])[:1]):
        warn(f"{source}: {rows[-1].where} is taken for a label; remove it if it is a spreadsheet's total")
    return [row for at, row in enumerate(rows) if at not in totals]
