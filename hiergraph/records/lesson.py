"""A lesson, and what it does to the labels of a record that it finds."""

from __future__ import annotations

import json
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hiergraph.corpus import Corpus
from hiergraph.errors import InputError
from hiergraph.records.table import COMPLETE
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.fingerprints import fingerprints, name_hashes

Match = Literal["id", "text"]
# The parts of a record that a model's folder has only as hashes, besides its id.
CONTENT = ("text", "text_columns", "fields", "links", "date")


class LoggedRecord(NamedTuple):
    """One record of a lesson, as the log has it.

    Attributes:
        lesson: The unique name of its lesson.
        position: Its place in the lesson.
        document: Its JSON, as `Corpus.record` gives it.
        match: How the lesson finds its rows, where the user has said so.
        outright: Whether the lesson gives each record's whole state.
        id_hash: The hash of its own id, if it has one.
        text_hash: The fingerprint of its text.
    """

    lesson: str
    position: int
    document: str
    match: str | None
    outright: bool
    id_hash: int | None
    text_hash: int

    def is_about(self, id_hashes: Set[int], text_hashes: Set[int]) -> bool:
        """Whether it has one of these ids or, without an id of its own, one of these texts."""
        return self.text_hash in text_hashes if self.id_hash is None else self.id_hash in id_hashes


def in_next_edition(
    log: Iterable[LoggedRecord], old: Taxonomy, new: Taxonomy, successors: Mapping[str, str]
) -> tuple[LoggedRecord, ...]:
    """A log with the ids of a new edition. A label with no successor keeps its id, unless another has taken that."""
    predecessors = Counter(successors.values())
    taken_over = {id for id in old.ids if id not in successors and new.lookup.knows(id)}

    def next_id(id: str) -> str | None:
        return successors.get(id, None if id in taken_over else id)

    def moved(logged: LoggedRecord) -> LoggedRecord:
        record = json.loads(logged.document)
        if "labels" in record:
            record["labels"] = [id for id in dict.fromkeys(map(next_id, record["labels"])) if id]
        if "rejected" in record:
            # The rejection of a label says nothing of others that it is merged with.
            record["rejected"] = [id for id in map(next_id, record["rejected"]) if id and predecessors[id] < 2]
        return logged._replace(document=json.dumps(record))

    return tuple(map(moved, log))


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
    match: str | None = None
    outright: bool = False
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        if self.match not in (None, "id", "text"):
            raise InputError(f"match must be id or text, got {self.match!r}")
        if self.match == "id" and not all(self.corpus.has_own_id):
            raise InputError("to match by id, every record needs an id of its own; --id-column names their column")

    @classmethod
    def from_log(cls, logged: Sequence[LoggedRecord], taxonomy: Taxonomy) -> Lesson:
        """The lesson that has these records, without the labels that the taxonomy no longer has."""
        records = [json.loads(each.document) for each in logged]
        for record in records:
            for key in ("labels", "rejected"):
                record[key] = [taxonomy[id].id for id in record.get(key, ()) if taxonomy.lookup.knows(id)]
        first = logged[0]
        return cls(Corpus.from_records(taxonomy, records), first.match, bool(first.outright), first.lesson)

    def logged(self, with_texts: bool = True) -> list[LoggedRecord]:
        """Its records, for the log."""
        left_out = () if with_texts else CONTENT
        id_hashes = name_hashes(self.corpus.ids).tolist()
        text_hashes = fingerprints(self.corpus.texts).tolist()
        return [
            LoggedRecord(
                lesson=self.name,
                position=row,
                document=json.dumps(
                    {key: part for key, part in self.corpus.record(row).items() if key not in left_out}
                ),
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
