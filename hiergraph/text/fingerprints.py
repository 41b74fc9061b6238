"""Hashes that tell whether two texts, or two ids, are the same."""

import hashlib
from collections.abc import Iterable

import numpy as np

# The hashes of ids and of field values stay below this, so that they can be the columns of a sparse matrix.
NAME_HASH_LIMIT = 2**62


def fingerprints(texts: Iterable[str]) -> np.ndarray:
    """A number for each whole text, whatever its case and spacing."""
    return _hashes(" ".join(text.lower().split()) for text in texts)


def name_hashes(names: Iterable[object]) -> np.ndarray:
    """A number for each id or field value. The id 7 is the id "7"."""
    return _hashes(str(name).strip() for name in names) % NAME_HASH_LIMIT


def _hashes(texts: Iterable[str]) -> np.ndarray:
    digests = (hashlib.sha256(text.encode(errors="replace")).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(digests), "<i8")
