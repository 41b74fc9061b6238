"""Teaching a served model. `hiergraph learn` runs in a process of its own, so that answers stay quick meanwhile."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hiergraph import storage
from hiergraph.errors import LOG, InputError
from hiergraph.io.files import resolved
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.serve.database import open_database
from hiergraph.serve.projects import Project
from hiergraph.text.fingerprints import fingerprints

_TABLES = """CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint INTEGER UNIQUE, document TEXT, learned INTEGER DEFAULT 0
);
CREATE INDEX IF NOT EXISTS waiting ON documents (number) WHERE NOT learned;"""
_MOST_AT_ONCE, _SECONDS_AFTER_A_FAULT = 5000, 10


def check_teachable(project: Project) -> None:
    """Refuse a project whose model cannot learn, or cannot be saved."""
    if not isinstance(project.model.predictor.scorer, Hybrid):
        raise InputError(f"{project.folder}: only the model hybrid can learn")
    storage.check_target(project.folder)


def teach(project: Project, documents: Iterable[Mapping[str, Any]], stopped: threading.Event) -> None:
    """Have a project's model learn some documents, save it in its folder, and take it up."""
    with tempfile.TemporaryDirectory() as scratch:
        lesson, log, folder = Path(scratch, "documents.jsonl"), Path(scratch, "log"), os.path.abspath(project.folder)
        lesson.write_text("".join(json.dumps(each) + "\n" for each in documents))
        command = [sys.executable, "-P", "-m", "hiergraph", "learn", folder, str(lesson), "--out", folder]
        command += ["--skip-unknown", "--text-column", "text", "--device", project.device]
        with log.open("w") as messages, subprocess.Popen(command, stdout=messages, stderr=messages) as process:
            while process.poll() is None:
                if stopped.wait(0.05):
                    process.terminate()
                    process.wait()
        if process.returncode:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise InputError(last.removeprefix("error: ") if not stopped.is_set() else "it was stopped")
    project.refresh()


class LearningQueue:
    """The documents that were sent for a project to learn, in SQLite beside its folder. Learned ones stay there."""

    def __init__(self, project: Project, stopped: threading.Event) -> None:
        check_teachable(project)
        self.project, self.stopped, self.fault = project, stopped, ""
        self._database = open_database(Path(f"{resolved(project.folder)}.learn.sqlite"), _TABLES)
        self._lock = threading.Lock()
        self.waiting = self._count()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def add(self, documents: Sequence[Mapping[str, Any]]) -> None:
        """Put documents on disk. Each replaces an earlier one with its text."""
        rows = zip(fingerprints([each["text"] for each in documents]).tolist(), map(json.dumps, documents), strict=True)
        self._change("REPLACE INTO documents (fingerprint, document) VALUES (?, ?)", rows)

    def close(self) -> None:
        """Wait for the work to end, once `stopped` is set. What is not yet learned will be at the next start."""
        self._thread.join()
        self._database.close()

    def _work(self) -> None:
        while not self.stopped.wait(_SECONDS_AFTER_A_FAULT if self.fault else 0.1):
            try:
                if self.waiting:
                    self._learn_some()
                self.fault = ""
            except (InputError, OSError, sqlite3.Error) as error:
                if str(error) != self.fault and not self.stopped.is_set():
                    LOG.warning("warning: %s could not learn, and will try again: %s", self.project.id, error)
                self.fault = str(error)

    def _learn_some(self) -> None:
        with self._lock:
            ask = "SELECT number, document FROM documents WHERE NOT learned ORDER BY number LIMIT ?"
            rows = self._database.execute(ask, (_MOST_AT_ONCE,)).fetchall()
        documents, knows = [json.loads(each) for _, each in rows], self.project.model.taxonomy.lookup.knows
        # A newer taxonomy may have lost all the labels of some.
        if usable := [each for each in documents if any(map(knows, each["labels"] + each["rejected"]))]:
            teach(self.project, usable, self.stopped)
        # A kill before this line makes the model learn them again, which replaces them.
        self._change("UPDATE documents SET learned = 1 WHERE number = ?", [(number,) for number, _ in rows])

    def _change(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._lock:
            with self._database:
                self._database.executemany(statement, rows)
            self.waiting = self._count()

    def _count(self) -> int:
        return self._database.execute("SELECT count(*) FROM documents WHERE NOT learned").fetchone()[0]
