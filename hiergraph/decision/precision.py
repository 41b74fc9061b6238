"""Choosing only labels that can be accepted unseen."""

from typing import NamedTuple

import numpy as np

from hiergraph.decision.thresholds import CUTS, Rule
from hiergraph.errors import InputError

# One-sided, at 95%.
_Z = 1.645


class Promise(NamedTuple):
    """The lowest score that meets a precision, and the precision and recall that it had on the validation data."""

    threshold: float
    precision: float
    recall: float


def wilson_lower_bound(hits: np.ndarray, given: np.ndarray) -> np.ndarray:
    spread = _Z * np.sqrt(hits * (given - hits) / np.maximum(given, 1) + _Z**2 / 4)
    return (hits + _Z**2 / 2 - spread) / (given + _Z**2)


def promise(rule: Rule | None, min_precision: float, specific: bool) -> Promise:
    """Recall counts the ancestors of chosen labels, whether or not `specific` leaves them out."""
    if not (isinstance(min_precision, float | int | np.floating) and 0 < min_precision <= 1):
        raise InputError(f"the minimum precision must be above 0 and at most 1, got {min_precision!r}")
    if rule is None:
        raise InputError(f"a precision of {min_precision} cannot be met: this task had no validation documents")
    hits, given = np.array(rule.hits[specific]), np.array(rule.given[specific])
    bounds = wilson_lower_bound(hits, given)
    if bounds.max() < min_precision:
        best = np.floor(max(bounds.max(), 0) * 1000) / 1000
        raise InputError(
            f"a precision of {min_precision} cannot be met: the validation documents support {best} at most"
        )
    at = int(np.argmax(bounds >= min_precision))
    return Promise(float(CUTS[at]), float(hits[at] / given[at]), rule.hits[0][at] / rule.wanted)
