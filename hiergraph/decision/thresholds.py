"""Where to draw the line, learned from validation data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from hiergraph.decision.verdict import Verdict
from hiergraph.metrics import ratio

# What a point of macro-F1 is worth, in points of micro-F1.
_MACRO_WEIGHT = 0.15
_COMMON, _RARE = np.linspace(0.1, 0.7, 25), np.linspace(0.05, 0.5, 10)
# The cuts at which precision is recorded: even in logits, so that they are dense near 1.
CUTS = 1 / (1 + np.exp(-np.linspace(-4, 9, 131)))


def rarity(support: np.ndarray) -> np.ndarray:
    """From 0 to 1: macro-F1's share in what one more right answer for each label gains."""
    usual = _MACRO_WEIGHT * support.sum() / max(np.count_nonzero(support), 1)
    return usual / (usual + support + 1e-9)


@dataclass
class Rule:
    """One task's thresholds for the commonest and the rarest labels, and how its choices did from each of `CUTS` up.

    `hits` and `given` have one row for all chosen labels and one for the most specific alone. `slope` and
    `shift` tilt the task's scores once they are capped, which leaves them too low in a DAG.
    """

    common: float
    rare: float
    wanted: int
    hits: list[list[int]]
    given: list[list[int]]
    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, verdict: Verdict, right: np.ndarray, wanted: np.ndarray, rare_share: np.ndarray) -> Rule:
        """`verdict.chosen` marks the candidates that may be chosen, and `wanted` counts each label's true cases."""
        open_ = verdict.chosen & (verdict.scores >= CUTS[0])
        verdict, right = verdict.keep(open_), right[open_]
        share, gains = rare_share[verdict.columns], np.zeros((len(_COMMON), len(_RARE)))
        for row, column in np.ndindex(gains.shape):
            chosen = verdict.choose(verdict.scores >= _COMMON[row] + (_RARE[column] - _COMMON[row]) * share).chosen
            hits, given = (
                np.bincount(verdict.columns[marks], minlength=len(wanted)) for marks in (chosen & right, chosen)
            )
            macro = ratio(2 * hits, given + wanted)[wanted > 0].mean()
            gains[row, column] = 2 * hits.sum() / (given.sum() + wanted.sum()) + _MACRO_WEIGHT * macro
        # A broad hill holds on new data; a lone peak is luck. The slight slope settles ties in the middle.
        gains = gaussian_filter(gains, (2, 1), mode="nearest") - 1e-3 * (
            (_COMMON[:, None] - 0.4) ** 2 + (_RARE - 0.3) ** 2
        )
        best = np.unravel_index(gains.argmax(), gains.shape)
        common, rare = float(_COMMON[best[0]]), float(_RARE[best[1]])
        chosen = verdict.choose(verdict.scores >= common + (rare - common) * share).chosen
        verdict, right = verdict.keep(chosen), right[chosen]
        below = verdict.best_child(verdict.scores)
        hit_counts, given_counts = [
            _counts(verdict.scores[marks], below[marks]) for marks in (right, np.ones_like(right))
        ]
        return cls(common, rare, int(wanted.sum()), hit_counts, given_counts)


def best_f1(scores: np.ndarray, right: np.ndarray, wanted: int) -> float:
    """The micro-F1 of the best single threshold."""
    hits = np.cumsum(right[np.argsort(-scores, kind="stable")])
    return float((2 * hits / (np.arange(1, len(hits) + 1) + wanted)).max(initial=0))


def _counts(scores: np.ndarray, best_child: np.ndarray) -> list[list[int]]:
    reached, passed_on = (len(each) - np.searchsorted(np.sort(each), CUTS) for each in (scores, best_child))
    return [reached.tolist(), (reached - passed_on).tolist()]
