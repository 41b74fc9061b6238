"""How a user's mistakes are reported."""

import difflib
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_TALLY: ContextVar[Counter[tuple[str, str]] | None] = ContextVar("tally", default=None)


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


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing where no choice is close."""
    spelled = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word[:200].casefold(), spelled, n=1)
    return f" (did you mean {spelled[close[0]]!r}?)" if close else ""


class Problems:
    """Collects the bad rows of one source, so that a single message reports several."""

    LIMIT = 10

    def __init__(self, source: str | Path | None = None) -> None:
        self.source = source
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
