"""What a model knows of its records that is not for sharing: their ids, some texts, and the lessons."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.records.table import IdKind, RecordTable, as_level
from hiergraph.taxonomy import Taxonomy

Match = Literal["id", "text"]
# The parts of a record that the table has only as hashes.
_CONTENT = ("text", "text_columns", "fields", "links", "date")


class Entry(NamedTuple):
    """A record's id, and the JSON of its text, fields, links and date where those are kept."""

    id: str | int | None
    content: str | None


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
    match: Match | None
    outright: bool
    id_hash: int | None
    text_hash: int


@dataclass(frozen=True)
class PrivateRecords:
    """The part of a model that lies in the store beside its folder. A model without its store has an empty one.

    Attributes:
        entries: Each record's `Entry`, by its key in the table.
        log: The records of all lessons, in their order.
        learned_lessons: The names of the lessons that were learned since the model was loaded.
        forgotten_ids: The hashes of the ids that were forgotten since then. Saving erases their lessons.
        forgotten_texts: The fingerprints of those records' texts.
    """

    entries: dict[int, Entry] = field(default_factory=dict)
    log: tuple[LoggedRecord, ...] = ()
    learned_lessons: frozenset[str] = frozenset()
    forgotten_ids: frozenset[int] = frozenset()
    forgotten_texts: frozenset[int] = frozenset()

    def entries_of(self, table: RecordTable) -> list[Entry]:
        """The entry of each row; an empty one where there is none."""
        return [self.entries.get(key, Entry(None, None)) for key in table.keys.tolist()]

    def has_texts(self, table: RecordTable) -> np.ndarray:
        """A mask of the rows whose texts are kept."""
        return np.array([entry.content is not None for entry in self.entries_of(table)], bool)

    def corpus(self, table: RecordTable, taxonomy: Taxonomy) -> Corpus:
        """The records of a table, all of whose texts are kept, with its labels, which are of this taxonomy."""
        entries = self.entries_of(table)
        corpus = Corpus.from_records(taxonomy, [json.loads(entry.content or "") for entry in entries])
        return replace(
            corpus,
            ids=["" if entry.id is None else entry.id for entry in entries],
            has_own_id=(table.id_kinds == IdKind.OWN).tolist(),
            labels=label_lists(table.labels, taxonomy),
            rejected=label_lists(table.rejected, taxonomy),
            complete_to_level=[as_level(limit) for limit in table.limits.tolist()],
        )

    def keeping(self, table: RecordTable, with_text: np.ndarray) -> PrivateRecords:
        """Only the entries of a table's rows, and only the texts of those that a mask marks."""
        kept_texts = set(table.keys[with_text].tolist())
        entries = {
            key: entry if key in kept_texts else Entry(entry.id, None)
            for key in table.keys.tolist()
            if (entry := self.entries.get(key)) is not None
        }
        return replace(self, entries=entries)

    def forgetting(self, rows: RecordTable) -> PrivateRecords:
        """Without the lessons about the records in these rows."""
        ids = frozenset(rows.id_hashes.tolist())
        texts = frozenset(rows.text_hashes.tolist())
        log = [each for each in self.log if (each.text_hash not in texts if each.id_hash is None else each.id_hash not in ids)]
        return replace(
            self, log=tuple(log), forgotten_ids=self.forgotten_ids | ids, forgotten_texts=self.forgotten_texts | texts
        )


def content_of(record: dict[str, Any]) -> str:
    """The `Entry.content` of a record from `Corpus.record`."""
    return json.dumps({"text": ""} | {key: record[key] for key in _CONTENT if key in record})


def label_lists(matrix: Any, taxonomy: Taxonomy) -> list[list[str]]:
    """The label ids that each row of a sparse matrix marks."""
    ids = [taxonomy.ids[column] for column in matrix.indices.tolist()]
    offsets = matrix.indptr.tolist()
    return [ids[offsets[row] : offsets[row + 1]] for row in range(matrix.shape[0])]
