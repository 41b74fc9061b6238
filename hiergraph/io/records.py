"""The records that every reader yields, and the limits on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NotRequired, TypedDict

from hiergraph.errors import InputError

MAX_DOCUMENT_BYTES = 10 * 2**20
MAX_LABELS = 1_000_000
MAX_LEVELS = 100


@dataclass(frozen=True, slots=True)
class Label:
    """One label of a taxonomy. `aliases` are other names and former ids that stand for it."""

    id: str
    name: str = ""
    parents: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    where: str = field(default="", compare=False, repr=False)


class Row(NamedTuple):
    """A row of a table or an object of a JSON file, with its place in the file."""

    where: str
    header: tuple[str, ...]
    values: Sequence[Any]


class Cell(str):
    """A text that may hold several labels, unlike an item of a list."""


@dataclass(slots=True)
class Document:
    """One row of a corpus, with its labels as the file spells them."""

    id: str | int
    text: str
    labels: list[str]
    rejected: list[str]
    complete_to_level: int | None
    where: str


class Answer(TypedDict):
    """The chosen label ids for one text, and the scores of those and of the runners-up, best first."""

    id: NotRequired[str | int]
    labels: list[str]
    scores: dict[str, float]


def check_text(text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"expected a text, got {type(text).__name__}")
    if len(text) > MAX_DOCUMENT_BYTES // 4 and len(text.encode(errors="replace")) > MAX_DOCUMENT_BYTES:
        raise InputError("the text is too long; the limit is 10 MB a document")


def check_limit(value: object) -> int | None:
    """A `complete_to_level` as a number, or None for a document whose labels are complete."""
    spelled = str(value).strip().removesuffix(".0")
    if spelled in ("None", "nan", "<NA>", ""):
        return None
    if not (spelled.isdecimal() and len(spelled) < 9 and int(spelled) >= 1):
        raise InputError(f"complete_to_level must be a level of 1 or more, got {value!r}")
    return int(spelled)
