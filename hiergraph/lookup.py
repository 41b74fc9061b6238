"""Find labels by id, URI, name, alias or path, and split a cell that lists several."""

import re
from collections.abc import Callable, Iterable, Sequence

from hiergraph.errors import InputError, nearest
from hiergraph.io.records import Label
from hiergraph.io.tables.cells import LIST_SEPARATOR, listed, plain
from hiergraph.io.taxonomies.paths import LabelPath

_COMMA = re.compile("(,)")
# The most separators inside one name or path.
_LONGEST_RUN = 12


class UnknownLabelError(InputError):
    """A text matches no label. The suggestion is computed only when shown, since it scans the whole taxonomy."""

    def __init__(self, label: str, choices: Iterable[str] = ()) -> None:
        super().__init__(label)
        self.label, self.choices = label, choices

    def __str__(self) -> str:
        return f"unknown label {self.label[:200]!r}{nearest(self.label, self.choices)}"


class Lookup:
    """An index from the ways of writing a label to its id.

    The order of precedence is: exact id, exact name, id and then name ignoring case and spacing, exact alias,
    and alias ignoring case and spacing.
    """

    def __init__(self, labels: Sequence[Label], path_of: Callable[[str], list[str]]) -> None:
        self._labels, self._path_of = {label.id: label for label in labels}, path_of
        self._exact: list[dict[str, list[str]]] = [{}, {}, {}]
        self._plain: list[dict[str, list[str]]] = [{}, {}, {}]
        for label in labels:
            for kind, spellings in enumerate(([label.id], [label.name], label.aliases)):
                for table, keys in ((self._exact, spellings), (self._plain, set(map(plain, spellings)))):
                    for key in keys:
                        table[kind].setdefault(key, []).append(label.id)

        self._spellings = [*self._exact[1], *self._exact[0]]

    def find(self, text: str) -> str:
        """Return the id of the label that the text names. Raise `InputError` unless exactly one matches."""
        found = self._matches(text)
        if not found:
            raise UnknownLabelError(text, self._spellings)
        if found[1:]:
            paths = [
                f"{' > '.join(self._labels[id].name for id in self._path_of(each))} ({each})" for each in found[:5]
            ]
            raise InputError(f"{text!r} fits {len(found)} labels: {' and '.join(paths)}; give an id or a path")
        return found[0]

    def split(self, cell: str) -> list[str]:
        """Split a cell into its labels. A separator inside a label's name does not split it."""
        if self._matches(cell):
            return [cell]
        if (items := listed(cell)) is not None:
            return items
        pieces = self._cut(cell, LIST_SEPARATOR if LIST_SEPARATOR.search(cell) else _COMMA)
        words = cell.split()  # a list of ids or URIs may have only spaces between them
        if pieces == [cell] and all(word.strip("<>") in self._labels for word in words):
            return words
        return pieces

    def _cut(self, cell: str, separator: re.Pattern[str]) -> list[str]:
        """Split at the separator, keeping together the longest runs of pieces that name a label."""
        parts, pieces, start = separator.split(cell), [], 0
        while start < len(parts):
            ends = range(min(len(parts), start + 2 * _LONGEST_RUN + 1), start, -2)
            end = next((end for end in ends if self._matches("".join(parts[start:end]).strip())), start + 1)
            pieces.append("".join(parts[start:end]).strip())
            start = end + 1
        return [piece for piece in pieces if piece]

    def _matches(self, text: str) -> list[str]:
        text = text.strip()
        if text[:1] + text[-1:] in ("<>", '""'):
            return self._named(text) or self._named(text[1:-1])
        found = self._named(text)
        if found or ">" not in text:
            return found
        first, *rest = LabelPath.parse(text).names
        found = self._called(first)
        found = [id for id in found if not self._labels[id].parents] or found
        for name in rest:
            above = set(found)
            found = [id for id in self._called(name) if not above.isdisjoint(self._labels[id].parents)]
            found = [id for id in found if self._labels[id].name == name] or found
        return found

    def _named(self, text: str) -> list[str]:
        key = plain(text)
        (ids, names, aliases), (plain_ids, plain_names, plain_aliases) = self._exact, self._plain
        tables = (
            (ids, text),
            (names, text),
            (plain_ids, key),
            (plain_names, key),
            (aliases, text),
            (plain_aliases, key),
        )
        return next((table[each] for table, each in tables if each in table), [])

    def _called(self, name: str) -> list[str]:
        return list(dict.fromkeys(id for table in self._plain for id in table.get(plain(name), ())))
