"""A lesson, and what it does to the labels of a record that it finds."""

from __future__ import annotations

import json
import uuid
from dataclasses import dataclass, field
from typing import NamedTuple

from hiergraph.corpus import Corpus
from hiergraph.errors import InputError
from hiergraph.records.private import LoggedRecord, Match
from hiergraph.records.table import COMPLETE
from hiergraph.text.fingerprints import fingerprints, name_hashes


@dataclass(frozen=True)
class Lesson:
    """Records for a trained model to learn.

    Attributes:
        corpus: The records, in the taxonomy that the model answers in.
        match: `id` finds rows by id, however unlike their texts are. `text` finds them by text alone.
        outright: Each record's labels, rejected labels and completeness are its whole state, and replace its row's.
        name: Tells the lesson from all others in the log.
    """

    corpus: Corpus
    match: Match | None = None
    outright: bool = False
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        if self.match not in (None, "id", "text"):
            raise InputError(f"match must be id or text, got {self.match!r}")
        if self.match == "id" and not all(self.corpus.has_own_id):
            raise InputError("to match by id, every record needs an id of its own; --id-column names their column")

    def logged(self) -> list[LoggedRecord]:
        """Its records, for the log."""
        id_hashes = name_hashes(self.corpus.ids).tolist()
        text_hashes = fingerprints(self.corpus.texts).tolist()
        return [
            LoggedRecord(
                lesson=self.name,
                position=row,
                document=json.dumps(self.corpus.record(row)),
                match=self.match,
                outright=self.outright,
                id_hash=id_hashes[row] if self.corpus.has_own_id[row] else None,
                text_hash=text_hashes[row],
            )
            for row in range(len(self.corpus))
        ]


class LabelState(NamedTuple):
    """A record's labels and rejected labels, as columns, and the level down to which its labels are complete."""

    labels: frozenset[int] = frozenset()
    rejected: frozenset[int] = frozenset()
    limit: int = 0

    def after(self, taught: LabelState) -> LabelState:
        """The state after a lesson.

        Complete labels replace the present ones, and incomplete labels are added to them. Rejections are added, and
        each removes only that label. A label that is written again is no longer rejected.
        """
        if taught.labels and taught.limit == COMPLETE:
            labels = taught.labels
        else:
            labels = (self.labels | taught.labels) - taught.rejected
        rejected = (self.rejected | taught.rejected) - taught.labels
        limit = max(self.limit, taught.limit if taught.labels else 0)
        # A record without labels says nothing of any but its rejected ones.
        return LabelState(labels, rejected, limit if labels else 0)
