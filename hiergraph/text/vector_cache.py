"""Cache text embeddings on disk, so that a frozen encoder reads each text once."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from hiergraph.batching import budget_runs
from hiergraph.errors import InputError
from hiergraph.io.files import cache_folder

_PER_COMMIT = 1024


def cached_vectors(encoder: str, texts: Sequence[str], encode: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """Return an embedding for each text, calling `encode` only on those that the cache lacks.

    Each encoder has one SQLite file, keyed by the hashes of the texts.
    """
    path = cache_folder() / "encoded" / f"{encoder[:32]}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            ask = "SELECT vector FROM vectors WHERE key = ?"
            found = {text: row[0] for text, key in keys.items() for row in database.execute(ask, (key,))}
            missing = sorted((text for text in keys if text not in found), key=len)
            for run in budget_runs(missing, lambda _: 0, 1, _PER_COMMIT):
                found |= dict(zip(run, map(np.ndarray.tobytes, encode(run)), strict=True))
                with database:
                    database.executemany(
                        "REPLACE INTO vectors VALUES (?, ?)", ((keys[text], found[text]) for text in run)
                    )
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}; delete this cache, or set encoder_cache=false") from None
    return np.stack([np.frombuffer(found[text], np.float32) for text in texts])
