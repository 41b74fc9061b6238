"""Recognize a table of our own answers, and tell which of its cells were edited.

Such a sheet gives its labels as ids, as names and as notations, and only one of those columns is read. Where they
disagree, the cells do not show which was corrected. So each row carries checksums of them, under `row_check`.
"""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hiergraph.io.records import Restatement
from hiergraph.io.tables.cells import as_text, heading, plain

KNOWN_COLUMN, CHECK_COLUMN = "known_labels", "row_check"
LABEL_FORMS = ("labels", "names", "notations")
_RESERVED = re.compile(r"(input)*(id|labels\d*|(other)?(labels|names|notations|scores)|knownlabels|reason|rowcheck)")
_MARKS = {"otherlabels", "othernames", "knownlabels", "rowcheck"}
_CHECK = re.compile(r"c(-[0-9a-f]{6}){4}")


def kept_name(name: str) -> str:
    """Return the name of an input column among the answers: with `input_` in front, if it could be taken for ours."""
    return f"input_{name}" if _RESERVED.fullmatch(heading(name)) else name


def is_sheet(headings: Sequence[str]) -> bool:
    """Whether these are the headings of our answers, of which some columns may have been deleted."""
    if {"labels", "scores"}.issubset(headings) and any(each in headings for each in ("names", "inputnames")):
        return True
    return not _MARKS.isdisjoint(headings)


class Sheet(NamedTuple):
    """Where a sheet has labels.

    Attributes:
        forms: The index of each of `LABEL_FORMS` that it has.
        theirs: The indices of the input's own columns of labels.
        check: The index of the checksums.
    """

    forms: dict[str, int]
    theirs: list[int]
    check: int | None

    def checksums(self, values: Sequence[Any]) -> str:
        """Return the `row_check` of a row."""
        groups = [*([self.forms[form]] if form in self.forms else [] for form in LABEL_FORMS), self.theirs]
        return "-".join(["c", *(_checksum([values[place] for place in group]) for group in groups)])

    def edited(self, values: Sequence[Any]) -> set[str] | None:
        """Return which of `LABEL_FORMS` and `theirs` have changed in a row, or None if it has no checksums."""
        written = "" if self.check is None else as_text(values[self.check]).strip().lower()
        if not _CHECK.fullmatch(written):
            return None
        parts = zip(
            (*LABEL_FORMS, "theirs"), written.split("-")[1:], self.checksums(values).split("-")[1:], strict=True
        )
        present = {*self.forms, *(["theirs"] if self.theirs else [])}
        return {part for part, before, now in parts if before != now} & present

    def restatements(self, values: Sequence[Any], read: str, edited: set[str] | None) -> list[Restatement]:
        """Return the cells that must agree with the column `read`, because a correction in them would be lost."""
        found = []
        for form, place in self.forms.items():
            cell = as_text(values[place]).strip()
            if form == read or (edited is not None and form not in edited):
                continue
            # Emptying a cell that one's own correction has made stale is no correction.
            if cell or (edited is not None and read not in edited):
                found.append(
                    Restatement(form, cell, read, as_text(values[self.forms[read]]).strip(), edited is not None)
                )
        return found


def _checksum(cells: Sequence[Any]) -> str:
    texts = sorted(filter(None, map(_normalized, cells)))
    return f"{zlib.crc32(' '.join(texts).encode(errors='replace')) & 0xFFFFFF:06x}"


def _normalized(cell: Any) -> str:
    """Drop from a cell what a spreadsheet changes by itself, such as the zeros of 007 and 11.50."""
    text = plain(as_text(cell))
    with suppress(ValueError):
        return repr(float(text))
    return "".join(text.split())
