"""Cache text embeddings on disk, so that a frozen encoder reads each text once."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from hiergraph.batching import budget_runs
from hiergraph.errors import InputError
from hiergraph.io.files import cache_folder

_PER_COMMIT, _USUAL_MEGABYTES = 1024, 1000
_TABLES = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used REAL, vector BLOB);
CREATE INDEX IF NOT EXISTS by_use ON vectors (used);
"""


def cached_vectors(encoder: str, texts: Sequence[str], encode: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """Return an embedding for each text, calling `encode` only on those that the cache lacks.

    All encoders share one SQLite file. Past its size limit, the vectors that were used longest ago are dropped.
    """
    path, limit = cache_folder() / "encoded" / "vectors.sqlite", _most_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)  # vectors give their texts away
    path.chmod(0o600)
    keys = {text: hashlib.sha256(f"{encoder} {text}".encode()).digest() for text in texts}
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.executescript(_TABLES)
            ask = "SELECT vector FROM vectors WHERE key = ?"
            found = {text: row[0] for text, key in keys.items() for row in database.execute(ask, (key,))}
            with database:
                database.executemany(
                    "UPDATE vectors SET used = ? WHERE key = ?", ((time.time(), keys[text]) for text in found)
                )
            missing = sorted((text for text in keys if text not in found), key=len)
            for run in budget_runs(missing, lambda _: 0, 1, _PER_COMMIT):
                found |= dict(zip(run, map(np.ndarray.tobytes, encode(run)), strict=True))
                with database:
                    rows = ((keys[text], time.time(), found[text]) for text in run)
                    database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
                while path.stat().st_size > limit and _drop_oldest(database):
                    pass
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}; delete this cache, or set encoder_cache=false") from None
    return np.stack([np.frombuffer(found[text], np.float32) for text in texts])


def _most_bytes() -> float:
    spelled = os.environ.get("HIERGRAPH_CACHE_MB") or _USUAL_MEGABYTES
    try:
        return float(spelled) * 2**20
    except ValueError:
        raise InputError(f"HIERGRAPH_CACHE_MB must be a number, got {spelled!r}") from None


def _drop_oldest(database: sqlite3.Connection) -> int:
    """Drop a tenth of the vectors. Gives their number."""
    oldest = "SELECT key FROM vectors ORDER BY used LIMIT 1 + (SELECT count(*) FROM vectors) / 10"
    with database:
        return database.execute(f"DELETE FROM vectors WHERE key IN ({oldest})").rowcount
