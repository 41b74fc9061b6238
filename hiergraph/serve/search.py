"""Searching a taxonomy as someone types."""

import heapq
import unicodedata

from hiergraph.io.tables.cells import plain
from hiergraph.taxonomy import Label, Taxonomy

_MOST_WORDS = 10


class LabelSearch:
    """Finds labels by any part of their names in any language, their aliases or their notations, or by their id."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy, self.spellings = taxonomy, list(map(_spellings, taxonomy))

    def find(self, query: str, limit: int) -> list[str]:
        """The ids of the labels that have all the words: first whole names, then their starts, then words' starts."""
        typed, found = _folded(query), range(len(self.spellings))
        for word in sorted(typed.split()[:_MOST_WORDS], key=len, reverse=True):
            found = [column for column in found if word in self.spellings[column]]  # type: ignore[assignment]
        patterns = (f"\n{typed}\n", f"\n{typed}", f" {typed}")

        def rank(column: int) -> tuple[int, bool, int]:
            own = self.spellings[column]
            kind = 0 if patterns[0] in own else 1 if patterns[1] in own else 2 if patterns[2] in own else 3
            return kind, not own.startswith(patterns[1]), own.index("\n", 1)

        ids = [self.taxonomy.ids[column] for column in heapq.nsmallest(limit, found if typed else (), rank)]
        return list(dict.fromkeys([query.strip()] * (query.strip() in self.taxonomy) + ids))[:limit]


def _spellings(label: Label) -> str:
    """Each on a line of its own, with the name first."""
    aliases = (alias for alias in label.aliases if "://" not in alias)
    texts = dict.fromkeys([label.name, label.notation, *aliases, *(name.text for name in label.names)])
    return "".join(f"\n{_folded(text)}" for text in texts if text) + "\n"


def _folded(text: str) -> str:
    """In lower case and without accents."""
    if text.isascii():
        return plain(text)
    return "".join(each for each in unicodedata.normalize("NFD", plain(text)) if not unicodedata.combining(each))
