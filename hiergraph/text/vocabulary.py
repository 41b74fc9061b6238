"""Map words to integer ids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hiergraph.native import threaded
from hiergraph.text.keys import KeyTable, commonest
from hiergraph.text.tokens import Scan, Spans, hash_words, scan, text_chunks


@dataclass
class Tokens:
    """The word ids of several texts, concatenated into one array.

    Attributes:
        ids: Word ids; -1 for a word outside the vocabulary.
        offsets: Text i has `ids[offsets[i]:offsets[i + 1]]`.
        cut: How many texts were longer than `max_tokens`.
    """

    ids: np.ndarray
    offsets: np.ndarray
    cut: int = 0

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each text."""
        return np.diff(self.offsets)


class Vocabulary:
    """A mapping from words to ids, which encodes texts. A word's id is its index in `words`.

    Args:
        words: Tokens, as `tokenize` gives them.
        max_tokens: A text is cut after this many tokens.

    Examples:
        >>> from hiergraph.text import Vocabulary
        >>> vocabulary, tokens = Vocabulary.fit(["Cats chase mice", "Mice fear cats", "Cats sleep"])
        >>> vocabulary.words
        ['cats', 'mice']
        >>> vocabulary.encode(["mice like cats"]).ids.tolist()
        [1, -1, 0]
    """

    def __init__(self, words: Sequence[str], max_tokens: int = 5000) -> None:
        self.words = list(words)
        self.max_tokens = max_tokens
        self.table = KeyTable(hash_words(self.words))

    @classmethod
    def fit(
        cls,
        texts: Sequence[str],
        *,
        min_count: int = 2,
        max_words: int = 50_000,
        max_tokens: int = 5000,
        also: Sequence[str] = (),
    ) -> tuple[Vocabulary, Tokens]:
        """Learn a vocabulary from texts, with the most frequent words first, and encode the texts with it.

        Args:
            texts: The training texts.
            min_count: How often a word must occur, over all texts, to be kept.
            max_words: The most words to keep, not counting those that `also` adds.
            max_tokens: A text is cut after this many tokens.
            also: Words to keep however rare they are. Those not kept anyway come last.

        Returns:
            The vocabulary and the encoded texts.
        """
        scans = threaded(lambda chunk: scan(chunk, max_tokens), text_chunks(texts))
        keys = commonest(np.concatenate([part.hashes for part in scans]), min_count, max_words)
        added = sorted(
            {word for word, place in zip(also, KeyTable(keys).find(hash_words(also)), strict=True) if place < 0}
        )
        table = KeyTable(np.concatenate([keys, hash_words(added)]))
        pieces = threaded(lambda part: Tokens(table.find(part.hashes), part.offsets, part.cut), scans)
        return cls(_spell(len(table.keys), scans, pieces)[: len(keys)] + added, max_tokens), join_tokens(pieces)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, texts: Sequence[str]) -> Tokens:
        """Tokenize texts and look up the id of each word.

        Returns:
            The word ids of all the texts, with -1 for a word outside the vocabulary.
        """
        return join_tokens(threaded(lambda chunk: read_words(self, chunk, self.max_tokens)[0], text_chunks(texts)))


def read_words(vocabulary: Vocabulary, texts: Sequence[str], max_tokens: int) -> tuple[Tokens, Spans]:
    """The word ids of one run of texts, and the spelling of each token that has none."""
    found = scan(texts, max_tokens)
    ids = vocabulary.table.find(found.hashes)
    unknown = np.flatnonzero(ids < 0)
    return Tokens(ids, found.offsets, found.cut), Spans(found.points, found.starts[unknown], found.ends[unknown])


def _spell(size: int, scans: list[Scan], pieces: list[Tokens]) -> list[str]:
    words = [""] * size
    missing = np.append(np.ones(size, bool), False)  # the last place answers for the id -1
    for found, tokens in zip(scans, pieces, strict=True):
        for at in np.flatnonzero(missing[tokens.ids]).tolist():
            words[tokens.ids[at]] = found.folded[found.starts[at] : found.ends[at]]
        missing[tokens.ids] = False
    return words


def join_tokens(pieces: list[Tokens]) -> Tokens:
    """The tokens of several runs of texts, one after another."""
    if len(pieces) == 1:
        return pieces[0]
    offsets = np.cumsum(np.concatenate([[0], *(piece.lengths for piece in pieces)]))
    return Tokens(np.concatenate([piece.ids for piece in pieces]), offsets, sum(piece.cut for piece in pieces))
