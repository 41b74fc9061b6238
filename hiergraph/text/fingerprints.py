"""Telling whether two texts are the same."""

import hashlib
from collections.abc import Sequence

import numpy as np


def fingerprints(texts: Sequence[str]) -> np.ndarray:
    """A number for each text, whatever its case and spacing."""
    plain = (" ".join(text[:100_000].lower().split()).encode(errors="replace") for text in texts)
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in plain), "<i8")
