"""Completing a file in which an unknown share of the records lack labels.

The ranker takes a record with known labels to be half done. In a real catalogue most records lack nothing. So the
validation records are completed too, with all their labels known and with some hidden, and serve as controls. They
tell how incomplete a file is, how likely each of its suggestions is to be right, and how many wrong ones to expect.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import row_numbers
from hiergraph.inference.precision import Z_95
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.thresholds import CUTS
from hiergraph.linalg import logit, sigmoid
from hiergraph.scoring.cases import most_specific
from hiergraph.scoring.query import Query

# A label with a lower score is never added, so the controls need not keep it.
LEAST_SCORE = 0.03
# The scores whose sum is a feature of a record. Every model gives all such labels, whatever `top_k` is.
_SUMMED_SCORE = 0.05
# The number of features that `record_features` gives.
NUM_FEATURES = 10
# A file is taken to have this many incomplete records besides its own, so that a short one counts as in progress.
_PRIOR_RECORDS = 1
# The rounds of expectation maximization, and the most records that they go through.
_ROUNDS = 300
_MOST_ESTIMATED = 50_000
# The precision on a file is to fall short of the promised one by no more than this, with 95% confidence.
SHORTFALL = 0.03
# This many wrong labels are added to the controls' own, since they may have none by luck.
_PRIOR_ERRORS = 0.5
# On fewer records than this, unless they are half of a file, one that is wrong would break a promise.
_FEWEST_CHANGED = 30


class Lack(IntEnum):
    """What a record lacks."""

    NOTHING = 0
    ONE_LABEL = 1
    HALF = 2
    NARROWER_LABELS = 3
    # It has one label, and needs no other. A file may have any share of these, since they have none to lose.
    NOTHING_BESIDE_ONE = 4


# For each `Lack`, whether its records are complete.
IS_COMPLETE = np.isin(list(Lack), [Lack.NOTHING, Lack.NOTHING_BESIDE_ONE])


def record_features(predictions: Predictions, query: Query) -> np.ndarray:
    """What tells a record's `Lack`: its known labels, and how strong its suggestions are. The first column is 1."""
    taxonomy = predictions.taxonomy
    known = most_specific(taxonomy, query.known)
    counts = np.diff(query.reading.truth(query.assigned, known).indptr).clip(min=1)
    is_leaf = np.diff(taxonomy.children.indptr) == 0
    leaves = np.bincount(row_numbers(known.indptr), is_leaf[known.indices], len(query))
    scores = predictions.scores * (predictions.scores >= _SUMMED_SCORE)
    best = np.zeros(len(query))
    np.maximum.at(best, predictions.rows, scores)
    best = _bounded_logit(best.clip(min=_SUMMED_SCORE))
    log_sum = np.log(np.bincount(predictions.rows, scores, len(query)) + 0.1)
    log_count = np.log(counts)
    columns = [
        np.ones(len(query)),
        log_count,
        counts == 1,
        counts == 2,
        leaves / np.diff(known.indptr).clip(min=1),
        best,
        best.clip(min=0),
        best * log_count,
        log_sum,
        log_sum - log_count,
    ]
    return np.column_stack(columns).astype(np.float32)


@dataclass(frozen=True)
class Suggestions:
    """The labels that could be added to some records, as numbers alone.

    Attributes:
        features: The `record_features` of each record.
        rows: The record of each suggestion.
        scores: Its score, for a record that is half done.
        child_scores: The highest such score among its children, or 0.
        thresholds: The score that it needs in any case.
    """

    features: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    child_scores: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def of(
        cls, predictions: Predictions, thresholds: np.ndarray, features: np.ndarray, kept: np.ndarray
    ) -> Suggestions:
        """The entries that the mask `kept` marks, of records that have these features."""
        scores = predictions.scores
        children = predictions.best_child(scores * kept) if predictions.closed else np.zeros(len(scores))
        return cls(
            features=features,
            rows=predictions.rows[kept].astype(np.int32),
            scores=scores[kept].astype(np.float32),
            child_scores=children[kept].astype(np.float32),
            thresholds=thresholds[kept].astype(np.float32),
        )

    @classmethod
    def join(cls, parts: Sequence[Suggestions]) -> Suggestions:
        """The records of at least one part, one after another."""
        columns = {each.name: np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)}
        starts = np.cumsum([0, *(len(part.features) for part in parts[:-1])])
        columns["rows"] = columns["rows"] + np.repeat(starts, [len(part.rows) for part in parts]).astype(np.int32)
        return cls(**columns)

    def of_records(self, is_kept: np.ndarray) -> Suggestions:
        """Those of the records that a mask marks."""
        kept = is_kept[self.rows]
        return Suggestions(
            features=self.features[is_kept],
            rows=(is_kept.cumsum() - 1)[self.rows[kept]].astype(np.int32),
            scores=self.scores[kept],
            child_scores=self.child_scores[kept],
            thresholds=self.thresholds[kept],
        )


class Errors(NamedTuple):
    """For each of `CUTS`, what the controls lead one to expect of one record of a file.

    Attributes:
        suggested: The number of labels from that score up.
        wrong: The number of wrong ones.
        wrong_squared: The mean square of that number.
        standard_error: That of `wrong`, from the number of controls.
    """

    suggested: np.ndarray
    wrong: np.ndarray
    wrong_squared: np.ndarray
    standard_error: np.ndarray


@dataclass(frozen=True)
class Controls:
    """The completions of the validation records, and what was fitted on them.

    Attributes:
        suggestions: Those for each record under each `Lack` that it can have.
        lacks: The `Lack` of each of those records.
        right: Whether each suggestion is.
        lack_weights: `[features, Lack]`, of a logistic regression for the `Lack`, where all are equally common.
        one_label_weights: Those for a suggestion's being right where one label lacks: of its logit, then the features.
    """

    suggestions: Suggestions
    lacks: np.ndarray
    right: np.ndarray
    lack_weights: np.ndarray
    one_label_weights: np.ndarray

    def estimate(self, features: np.ndarray) -> np.ndarray:
        """The share of a file's records with each `Lack` under which their features are likeliest."""
        is_possible = np.isin(list(Lack), self.lacks)
        prior = (is_possible & ~IS_COMPLETE).astype(float)
        prior *= _PRIOR_RECORDS / max(prior.sum(), 1)
        likelihoods = self._likelihoods(features[:: len(features) // _MOST_ESTIMATED + 1])
        shares = is_possible / is_possible.sum()
        for _ in range(_ROUNDS):
            counts = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) + prior
            shares = counts / counts.sum()
        return shares

    def rescored(self, features: np.ndarray, rows: np.ndarray, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The chance that each suggestion is right, in a file with these shares. Each record keeps their order."""
        lacks = self._likelihoods(features) * shares
        lacks /= lacks.sum(1, keepdims=True)
        slope, weights = self.one_label_weights[0], self.one_label_weights[1:]
        if_one_lacks = sigmoid(slope * _bounded_logit(scores) + (features @ weights)[rows])
        in_progress = lacks[:, Lack.HALF] + lacks[:, Lack.NARROWER_LABELS]
        return (lacks[rows, Lack.ONE_LABEL] * if_one_lacks + in_progress[rows] * scores) * (scores > 0)

    def threshold(self, file: Suggestions, shares: np.ndarray, min_precision: float, specific: bool) -> float:
        """The lowest score from which a file's suggestions meet a precision; infinite where none does.

        The controls say how many wrong labels so many records draw. All that the file draws beyond those are right.
        """
        expected = self._errors(shares, specific)
        counts = self._counts_by_cut(file, np.ones(len(file.rows), bool), shares, specific)
        records = len(file.features)
        controls = int(IS_COMPLETE[self.lacks].sum())
        suggested = np.asarray(counts.sum(0)).ravel()
        unseen = _PRIOR_ERRORS / controls
        wrong = records * (expected.wrong + unseen)
        of_controls = records**2 * (expected.standard_error**2 + unseen / controls)
        of_file = records * (expected.wrong_squared + unseen)
        # More suggestions than expected may be luck, or copies of one record.
        suggested = np.minimum(suggested, records * expected.suggested)
        most_wrong = (1 - min_precision + SHORTFALL) * suggested
        # As in Wilson's bound, the variance is that at the limit: controls that are lucky also vary too little.
        variance = (of_controls + of_file) * np.maximum(most_wrong / wrong, 1)
        is_met = (wrong <= (1 - min_precision) * suggested) & (wrong + Z_95 * np.sqrt(variance) <= most_wrong)
        is_met &= counts.getnnz(0) >= min(_FEWEST_CHANGED, records / 2)
        return float(CUTS[is_met.argmax()]) if is_met.any() else np.inf

    def _likelihoods(self, features: np.ndarray) -> np.ndarray:
        """How likely each record's features are under each `Lack`, but for a factor."""
        logits = features.astype(np.float64) @ self.lack_weights
        return np.exp((logits - logits.max(1, keepdims=True)).clip(min=-30))

    def _errors(self, shares: np.ndarray, specific: bool) -> Errors:
        """What to expect of a record, from the controls of each `Lack` in proportion to its share."""
        suggested = self._counts_by_cut(self.suggestions, np.ones(len(self.right), bool), shares, specific)
        wrong = self._counts_by_cut(self.suggestions, ~self.right, shares, specific)
        sizes = np.bincount(self.lacks, minlength=len(Lack)).clip(min=1)
        entries = (1 / sizes[self.lacks], (self.lacks, np.arange(len(self.lacks))))
        mean_by_lack = sp.csr_matrix(entries, (len(Lack), len(self.lacks)))
        squares = (mean_by_lack @ wrong.power(2)).toarray()
        return Errors(
            suggested=shares @ (mean_by_lack @ suggested).toarray(),
            wrong=shares @ (mean_by_lack @ wrong).toarray(),
            wrong_squared=shares @ squares,
            # The same records stand behind every `Lack`, so their errors add up in full.
            standard_error=shares @ np.sqrt(squares / sizes[:, None]),
        )

    def _counts_by_cut(
        self, own: Suggestions, counted: np.ndarray, shares: np.ndarray, specific: bool
    ) -> sp.csr_matrix:
        """`[records, CUTS]`: how many of the `counted` suggestions each record is given from each cut."""
        scores = self.rescored(own.features, own.rows, own.scores, shares)
        stops = np.searchsorted(CUTS, scores * (counted & (scores >= own.thresholds)), "right")
        starts = np.zeros(len(stops), np.int64)
        if specific:  # a label is given only from the cut that its children miss
            children = self.rescored(own.features, own.rows, own.child_scores, shares)
            starts = np.minimum(np.searchsorted(CUTS, children * (children >= own.thresholds), "right"), stops)
        sizes = stops - starts
        cuts = np.arange(sizes.sum()) + np.repeat(stops - sizes.cumsum(), sizes)
        entries = (np.ones(len(cuts), np.float32), (np.repeat(own.rows, sizes), cuts))
        return sp.csr_matrix(entries, (len(own.features), len(CUTS)))


def one_label_inputs(suggestions: Suggestions) -> np.ndarray:
    """What `Controls.one_label_weights` multiply, for each suggestion."""
    return np.column_stack([_bounded_logit(suggestions.scores), suggestions.features[suggestions.rows]])


def _bounded_logit(scores: np.ndarray) -> np.ndarray:
    return logit(scores.astype(np.float64).clip(1e-6, 1 - 1e-4))
