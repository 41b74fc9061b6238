"""What someone has decided about some documents: in SQLite as it happens, and as a file for `train`."""

import hashlib
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from hiergraph.corpus import Corpus
from hiergraph.corpus.reading import collect
from hiergraph.errors import InputError, counted
from hiergraph.io.documents.answers import write_results
from hiergraph.io.documents.layouts import KeptColumnsLayout
from hiergraph.io.files import Source
from hiergraph.io.records import Document
from hiergraph.io.tables.cells import heading, join_cell
from hiergraph.serve.database import open_database
from hiergraph.taxonomy import Taxonomy

# `cleared` takes a decision on a label back. `done` and `open` are of the whole document.
Verdict = Literal["accepted", "rejected", "cleared", "done", "open"]
_TABLES = """
CREATE TABLE IF NOT EXISTS decisions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, document TEXT, label TEXT, verdict TEXT, top TEXT,
    made TEXT DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
"""


@dataclass
class State:
    """Where the work on one document stands.

    Attributes:
        verdicts: `accepted` or `rejected` for each label that has been decided, in the order of the decisions.
        done: Whether it has been marked as finished.
        top: The best suggestion before the first decision.
        revision: The number of its last decision.
        was_labelled: Whether it has or has had a verdict, and so has something to teach or to take back.
    """

    verdicts: dict[str, str] = field(default_factory=dict)
    done: bool = False
    top: str | None = None
    revision: int = 0
    was_labelled: bool = False

    def labels(self, verdict: str) -> list[str]:
        return [label for label, own in self.verdicts.items() if own == verdict]


class Decisions:
    """The decisions on some documents. They start from the input's own labels, and go on from an earlier run's.

    Args:
        documents: The input, with its cells.
        out: The file to write. The database lies beside it.
    """

    def __init__(self, documents: Sequence[Document], out: Source) -> None:
        self.documents, self.out, path = documents, out, Path(f"{out}.sqlite")
        self._database, self._lock = open_database(path, _TABLES), threading.Lock()
        self._keys, self._states = list(_keys(documents)), dict[int, State]()
        self.revision, self._positions = 0, {key: position for position, key in enumerate(self._keys)}
        rows = self._database.execute(
            "SELECT number, document, label, verdict, top FROM decisions ORDER BY 1"
        ).fetchall()
        if lost := {key for _, key, *_ in rows} - self._positions.keys():
            self._database.close()
            changed = f"{counted(len(lost), 'document')} that the input no longer has, or has with another text"
            raise InputError(f"{path}: it has decisions on {changed}; give the former input, or name another --out")
        for number, key, *decision in rows:
            self._apply(number, self._positions[key], *decision)
        self.name = self._fact("name") or self.remember("name", uuid.uuid4().hex)
        self.taught = self._fact("taught") or 0

    def state(self, position: int) -> State:
        """A document's state. It is never changed afterwards."""
        if (state := self._states.get(position)) is None:
            document = self.documents[position]
            state = State(dict.fromkeys(document.labels, "accepted") | dict.fromkeys(document.rejected, "rejected"))
        return state

    def is_done(self, position: int) -> bool:
        return position in self._states and self._states[position].done

    def record(self, id: str, position: int, label: str, verdict: Verdict, top: str | None) -> None:
        """Put a decision on disk. One that is sent again, under the same id, counts once."""
        row = (id, self._keys[position], label, verdict, top)
        with self._lock:
            with self._database:
                insert = "INSERT OR IGNORE INTO decisions (id, document, label, verdict, top) VALUES (?, ?, ?, ?, ?)"
                cursor = self._database.execute(insert, row)
            if cursor.rowcount:
                self._apply(cursor.lastrowid or 0, position, label, verdict, top)

    def position_of(self, key: str) -> int:
        """The position of the document with a key from `key_of`, which outlasts changes to the input's order."""
        if key not in self._positions:
            raise InputError("the input no longer has this document")
        return self._positions[key]

    def key_of(self, position: int) -> str:
        return self._keys[position]

    def progress(self) -> dict[str, int]:
        """The counts that the page shows."""
        states = list(self._states.values())
        judged = [state for state in states if state.top and (state.done or state.top in state.verdicts)]
        return {
            "documents": len(self.documents),
            "done": sum(state.done for state in states),
            "judged": len(judged),
            "top_accepted": sum(state.verdicts.get(state.top or "") == "accepted" for state in judged),
            "untaught": sum(state.revision > self.taught and state.was_labelled for state in states),
        }

    def untaught(self, taxonomy: Taxonomy) -> Corpus:
        """The documents whose decisions are newer than `taught`, each with its whole state."""
        documents = []
        for position, state in sorted(self._states.items(), key=lambda item: item[1].revision):
            if state.revision > self.taught and state.was_labelled:
                labels, rejected = (
                    [taxonomy[id].id for id in state.labels(verdict) if taxonomy.lookup.knows(id)]
                    for verdict in ("accepted", "rejected")
                )
                # Any label may be missing from a document that is not done.
                level = None if state.done else 0
                documents.append(
                    replace(self.documents[position], labels=labels, rejected=rejected, complete_to_level=level)
                )
        return collect(taxonomy, documents)

    def remember(self, name: str, value: Any) -> Any:
        with self._lock, self._database:
            self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))
        return value

    def write(self, taxonomy: Taxonomy) -> None:
        """Write every document with its columns, its labels and its rejected ones."""

        def rows() -> Iterator[dict[str, Any]]:
            for position, each in enumerate(self.documents):
                state, kept = (
                    self.state(position),
                    {name: cell for name, cell in each.kept.items() if heading(name) != "rejected"},
                )
                decided = {"labels": state.labels("accepted"), "rejected": state.labels("rejected")}
                yield {"id": each.id, "kept": kept, **decided}

        def cells(row: Any) -> list[Any]:
            names = (taxonomy[id].name if id in taxonomy else id for id in row["labels"])
            return [row["id"], join_cell(row["labels"]), " | ".join(names), join_cell(row["rejected"])]

        write_results(rows(), self.out, KeptColumnsLayout(["id", "labels", "names", "rejected"], cells))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _fact(self, name: str) -> Any:
        return next(
            (value for (value,) in self._database.execute("SELECT value FROM facts WHERE name = ?", (name,))), None
        )

    def _apply(self, number: int, position: int, label: str, verdict: str, top: str | None) -> None:
        old = self.state(position)
        verdicts = {each: own for each, own in old.verdicts.items() if each != label}
        verdicts |= {label: verdict} if verdict in ("accepted", "rejected") else {}
        done = verdict == "done" or (old.done and verdict != "open")
        was_labelled = old.was_labelled or bool(old.verdicts or verdicts)
        self._states[position] = State(verdicts, done, old.top if old.revision else top, number, was_labelled)
        self.revision = number


def _keys(documents: Sequence[Document]) -> Iterator[str]:
    """A key for each document, from its text and any id of its own. Copies are numbered."""
    seen: Counter[str] = Counter()
    for document in documents:
        # The keys that are stored for MARC records have no id in them.
        id = document.id if document.has_own_id and document.record is None else ""
        identity = f"{id} {document.text}".encode(errors="replace")
        seen[digest := hashlib.sha256(identity).hexdigest()[:24]] += 1
        yield f"{digest}-{seen[digest]}"
