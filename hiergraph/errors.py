"""How a user's mistakes are reported."""

import difflib
import heapq
import logging
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_TALLY: ContextVar[Counter[tuple[str, str]] | None] = ContextVar("tally", default=None)
# Says what was read, at the level INFO. The commands show it.
LOG = logging.getLogger("hiergraph")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_COMPARED, _MOST_SEARCHED = 300, 300_000


class InputError(ValueError):
    """A file, an argument or a setting is wrong. The message names it and the cause."""


class InputWarning(UserWarning):
    """Some input was skipped, cut or repaired, and the work went on."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def warn_count(count: int, noun: str, message: str) -> None:
    """Warn of something that happened `count` times, if it did. The counted noun takes the place of `{}`."""
    if count and (tally := _TALLY.get()) is not None:
        tally[noun, message] += count
    elif count:
        warn(message.replace("{}", counted(count, noun), 1))


@contextmanager
def tallied(report: bool = True) -> Iterator[None]:
    """Add up the `warn_count`s of a job that runs in pieces, and give each once at its end."""
    tally: Counter[tuple[str, str]] = Counter()
    token = _TALLY.set(tally)
    try:
        yield
    finally:
        _TALLY.reset(token)
    for (noun, message), count in tally.items() if report else ():
        warn_count(count, noun, message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: object) -> str:
    """A text with its control characters spelled out, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", str(text))


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing where no choice is close."""
    spelled = {choice.casefold(): choice for choice in choices}
    word = word[:200].casefold()

    def shared_ends(choice: str) -> int:
        pairs = ([word, choice], [word[::-1], choice[::-1]])
        return sum(len(os.path.commonprefix(pair)) for pair in pairs)  # noqa: RUF071 (words, not paths)

    # A slip leaves most of a word's two ends whole, and comparing those is much cheaper than difflib.
    likely = heapq.nlargest(_MOST_COMPARED, spelled, shared_ends) if len(spelled) <= _MOST_SEARCHED else []
    close = difflib.get_close_matches(word, likely, n=1)
    return f" (did you mean {spelled[close[0]]!r}?)" if close else ""


class Problems:
    """Collects the bad rows of one source, so that a single message reports several.

    Attributes:
        form: What the source was recognized as, such as "a table".
    """

    LIMIT = 10

    def __init__(self, source: str | Path | None = None) -> None:
        self.source = source
        self.form = ""
        self.found: list[str] = []

    def add(self, where: str, cause: object) -> None:
        self.found.append(f"{where}: {cause}" if where else str(cause))
        if len(self.found) == self.LIMIT:
            self.check()

    def check(self) -> None:
        """Raise what has been found, if anything."""
        if not self.found:
            return
        prefix = f"{self.source}: " if self.source else ""
        if len(self.found) == 1:
            raise InputError(prefix + self.found[0])
        count = f"the first {self.LIMIT}" if len(self.found) == self.LIMIT else len(self.found)
        raise InputError("\n  ".join([f"{prefix}{count} problems:", *self.found]))
