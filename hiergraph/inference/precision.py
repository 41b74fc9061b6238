"""Choosing only labels that can be accepted unseen."""

from typing import NamedTuple

import numpy as np

from hiergraph.errors import InputError
from hiergraph.inference.thresholds import CUTS, Thresholds

# The normal quantile of a one-sided confidence bound at 95%.
_Z = 1.645


class Promise(NamedTuple):
    """The lowest score that meets a precision, and the precision and recall that it had on the validation data."""

    threshold: float
    precision: float
    recall: float


def wilson_lower_bound(true_positives: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The precision that these counts support with 95% confidence."""
    spread = _Z * np.sqrt(true_positives * (predicted - true_positives) / np.maximum(predicted, 1) + _Z**2 / 4)
    return (true_positives + _Z**2 / 2 - spread) / (predicted + _Z**2)


def promise(thresholds: Thresholds | None, min_precision: float, specific: bool) -> Promise:
    """Find the score for a precision. Recall counts the ancestors of chosen labels, even under `specific`."""
    if not (isinstance(min_precision, float | int | np.floating) and 0 < min_precision <= 1):
        raise InputError(f"the minimum precision must be above 0 and at most 1, got {min_precision!r}")
    if not (thresholds and thresholds.all_labels and thresholds.specific_labels):
        raise InputError(f"a precision of {min_precision} cannot be met: this task had no validation documents")
    curve = thresholds.specific_labels if specific else thresholds.all_labels
    bounds = wilson_lower_bound(np.array(curve.true_positives), np.array(curve.predicted))
    if bounds.max() < min_precision:
        best = np.floor(max(bounds.max(), 0) * 1000) / 1000
        raise InputError(
            f"a precision of {min_precision} cannot be met: the validation documents support {best} at most"
        )
    at = int(np.argmax(bounds >= min_precision))
    recall = thresholds.all_labels.true_positives[at] / thresholds.support
    return Promise(float(CUTS[at]), curve.true_positives[at] / curve.predicted[at], recall)
