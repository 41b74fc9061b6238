"""Find the columns that hold a document's id, text and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hiergraph.errors import InputError, nearest
from hiergraph.io.documents.sheets import CHECK_COLUMN, KNOWN_COLUMN, LABEL_FORMS, Sheet, is_sheet, kept_name
from hiergraph.io.tables.cells import find_column, heading, level_columns
from hiergraph.io.tables.table import show_header

_IDS = ("id", "identifier", "docid", "documentid", "recordid", "productid", "itemid", "sku", "pmid", "doi", "isbn")
# Where no column is called `text`, these are joined in this order.
_TEXT_PARTS = (
    *("title", "headline", "name", "productname", "producttitle", "subtitle", "abstract", "summary", "description"),
    *("productdescription", "body", "content", "fulltext", "document", "texts", "token", "tokens"),
)
_LABELS = (
    *("labels", "label", "labelids", "subjects", "subject", "categories", "category", "googleproductcategory"),
    *("productcategory", "tags", "tag", "topics", "topic", "concepts", "classes", "class", "keywords", "subjecturis"),
)


class Places(NamedTuple):
    """The column indices of a document's fields in one header. `sheet` is set where that is one of our answers.

    With `are_levels`, the columns of labels spell one path. `text_names` has a name for each of `text`, spelled as
    the user gave it. A field or link that the header lacks has no indices.
    """

    id: int | None
    text: list[int]
    labels: list[int]
    rejected: int | None
    complete_to_level: int | None
    sheet: Sheet | None
    are_levels: bool
    text_names: list[str]
    fields: dict[str, list[int]]
    links: dict[str, list[int]]
    date: int | None


def column_names(names: str | Sequence[str] | None) -> Sequence[str]:
    """Take a bare name for a list of one."""
    return [names] if isinstance(names, str) else names or ()


@dataclass(frozen=True)
class Columns:
    """The column names that the user gave. The other columns are found by their usual names.

    Attributes:
        trained_text: The columns of text that a model was trained on, which count where a file has them all.
        encoding: That of a text file which is not in UTF-8.
        one_document: The whole file is one text.
        fields: The columns of values that records share, such as authors.
        links: The columns that hold ids of other records.
        date: The column of dates.
    """

    id: str | None = None
    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    trained_text: Sequence[str] = ()
    encoding: str | None = None
    one_document: bool = False
    fields: Sequence[str] = ()
    links: Sequence[str] = ()
    date: str | None = None

    def score(self, headings: list[str]) -> int:
        """Rate a row as a header by counting its known column names. Without a text column it gets 0."""
        texts = set(map(heading, self.text)) or {"text", *_TEXT_PARTS, *map(heading, self.trained_text)}
        known = {*texts, *_IDS, *_LABELS, *map(heading, [self.id or "id", *self.labels])}
        return 0 if texts.isdisjoint(headings) else len(known.intersection(headings))

    def is_document(self, fields: Mapping[str, object], one_a_line: bool) -> bool:
        """Whether a JSON object that holds a list of others is a document itself, and no wrapper around documents."""
        headings = list(map(heading, fields))
        has_id = find_column(headings, [heading(self.id)] if self.id else _IDS) is not None
        return bool(self.score(headings)) and (one_a_line or has_id)

    @property
    def wanted(self) -> str:
        """The error message for a file without a text column."""
        if self.text:
            return f"no column {self.text[0]!r}"
        return "no column of text, such as text, title or abstract; name one with --text-column"

    def find(self, header: tuple[str, ...]) -> Places:
        """Locate a document's fields in a header. Raise `InputError` if it has no text column."""
        headings = list(map(heading, header))
        id = _named(header, self.id)[0] if self.id else find_column(headings, _IDS)
        sheet = find_sheet(headings) if is_sheet(headings) else None
        given = self.text or (self.trained_text if {*map(heading, self.trained_text)} <= {*headings} else ())
        renamed = {name: kept_name(name) for name in given if sheet and heading(kept_name(name)) in headings}
        text = [place for name in given for place in _named(header, renamed.get(name, name))]
        for names in (("text",), _TEXT_PARTS):
            text = text or [place for name in names for place, each in enumerate(headings) if each == name]
        if not text:
            raise InputError(f"{self.wanted}; there are {show_header(header)}")
        labels = [place for place, each in enumerate(headings) if each in map(heading, self.labels)]
        if not self.labels:
            stems = [each.rstrip("0123456789") for each in headings]  # as in Subject 1, Subject 2
            first = find_column(stems, _LABELS)
            labels = [] if first is None else [place for place, stem in enumerate(stems) if stem == stems[first]]
        levels = list(level_columns(headings).values())
        are_levels = len(levels) > 1 and (set(labels) == set(levels) if self.labels else set(labels) <= set(levels))
        labels = levels if are_levels else labels
        if sheet and not set(labels).isdisjoint(sheet.forms.values()):
            labels = [*(place for place, each in enumerate(headings) if each == heading(KNOWN_COLUMN)), *labels]
        rejected, limit = (find_column(headings, [name]) for name in ("rejected", "completetolevel"))
        as_given = {heading(renamed.get(name, name)): name for name in given}
        return Places(
            id=id,
            text=text,
            labels=labels,
            rejected=rejected,
            complete_to_level=limit,
            sheet=sheet,
            are_levels=are_levels,
            text_names=[as_given.get(headings[place], headings[place]) for place in text],
            fields={name: _matching(header, name) for name in self.fields},
            links={name: _matching(header, name) for name in self.links},
            date=next(iter(_matching(header, self.date)), None) if self.date else None,
        )

    def check_fields(self, header: Sequence[str]) -> None:
        """Raise `InputError` if the columns of all rows together lack a named field, link or date."""
        for name in (*self.fields, *self.links, self.date):
            if name:
                _named(header, name)

    def check_labels(self, header: Sequence[str]) -> None:
        """Raise `InputError` if the file has no label column, or lacks one that the user named.

        `header` must hold the columns of all rows together, because a JSON row may leave out an empty one.
        """
        for name in self.labels:
            _named(header, name)
        if not self.find(tuple(header)).labels:
            cause = "no column of labels, such as labels, subjects or category; name one with --label-column"
            raise InputError(f"{cause}; there are {show_header(header)}")


def find_sheet(headings: list[str]) -> Sheet:
    """Locate the columns that hold labels in a table of our answers."""
    forms = {form: headings.index(form) for form in LABEL_FORMS if form in headings}
    stems = (each.removeprefix("input").rstrip("0123456789") for each in headings)
    theirs = [place for place, stem in enumerate(stems) if stem in _LABELS and place not in forms.values()]
    return Sheet(forms, theirs, find_column(headings, [heading(CHECK_COLUMN)]))


def _matching(header: Sequence[str], name: str) -> list[int]:
    """Find the columns of exactly this name, or else those that differ from it only in case and punctuation."""
    places = [place for place, each in enumerate(header) if each == name]
    return places or [place for place, each in enumerate(header) if heading(each) == heading(name)]


def _named(header: Sequence[str], name: str) -> list[int]:
    """Find the columns of a name that the user gave. Raise `InputError` if there is none."""
    places = _matching(header, name)
    if not places:
        raise InputError(f"no column {name!r}{nearest(name, header)}; there are {show_header(header)}")
    return places
