"""The SQLite file that holds what was decided on the annotation page."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from hiergraph.errors import InputError
from hiergraph.io.permissions import copy_mode

_FORMAT = 1


def open_database(path: Path, tables: str) -> sqlite3.Connection:
    """Open or create a database for this process alone. A commit is on disk when it returns.

    The connection may be used from any thread, but from one at a time.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            with suppress(PermissionError):  # it is another user's, who has chosen to share it
                copy_mode(path, path)
        database = sqlite3.connect(path, timeout=1, check_same_thread=False)
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT;")
        if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
            raise InputError(f"{path}: a newer hiergraph wrote this")
        database.executescript(f"BEGIN; {tables} PRAGMA user_version = {_FORMAT}; COMMIT;")
    except sqlite3.Error as error:
        is_locked = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        raise InputError(f"{path}: {'another hiergraph is working with this file' if is_locked else error}") from None
    return database
