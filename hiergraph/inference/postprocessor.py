"""From any model's candidates to calibrated, consistent answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hiergraph.arrays import empty_rows
from hiergraph.inference.assigned import AssignedFeatures
from hiergraph.inference.context import ContextFeatures
from hiergraph.inference.precision import promise
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.ranker import Ranker
from hiergraph.inference.thresholds import Thresholds, platt_scaled
from hiergraph.linalg import logit, sigmoid
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.query import Query, Task
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy

# For a corpus too small to hold anything out.
_UNTUNED = Thresholds(0.4, 0.4)
_FEWEST_ASSIGNED = 40
MIXED_FEATURE = "mixed.logit"
_UNSEEN_FEATURES = ("zero_shot.probability", "label.log_support")


@dataclass
class Postprocessor:
    """Calibrates candidates with the ranker, caps them at their parents, and applies each task's thresholds.

    Attributes:
        taxonomy: The model's taxonomy.
        context: Computes the features that the ranker reads besides the model's.
        ranker: None takes the model's own probabilities.
        thresholds: Those of each task that had validation cases.
        assigned: Makes it the postprocessor of the assigned reading, which caps nothing.
        mixture: How far the model's own probability and the zero-shot one count, where it has few examples or none.
    """

    taxonomy: Taxonomy
    context: ContextFeatures
    ranker: Ranker | None = None
    thresholds: dict[Task, Thresholds] = field(default_factory=dict)
    assigned: AssignedFeatures | None = None
    mixture: tuple[float, float] | None = None

    @property
    def prior(self) -> str:
        """The feature that the ranker corrects: the logit that stands where there is no ranker."""
        return MIXED_FEATURE if self.mixture else self._own_logit

    @property
    def _own_logit(self) -> str:
        return "assigned.logit" if self.assigned else "logit"

    def model_query(self, scorer: Scorer, query: Query, experts: Sequence[str] | None = None) -> Query:
        """What to ask the model for a user's query. By default only the optional experts that the ranker reads run."""
        if experts is None:
            read = {name.partition(".")[0] for name in self.ranker.features} if self.ranker else ()
            experts = [name for name in scorer.optional_experts(bool(self.assigned)) if name in read]
        if not self.assigned:
            return replace(query, experts=tuple(experts))
        # Many of a model's best labels are ancestors. Rejected ones are dropped later, without their descendants.
        top_k = max(2 * query.top_k, _FEWEST_ASSIGNED) + int(np.diff(query.rejected.indptr).max(initial=0))
        return replace(query, experts=tuple(experts), top_k=top_k, rejected=empty_rows(*query.rejected.shape))

    def describe(self, candidates: Candidates, query: Query) -> Candidates:
        """A model's candidates with all the features that the ranker may read."""
        candidates = self.context.extend(candidates, query)
        candidates = self.assigned.extend(candidates, query) if self.assigned else candidates
        if self.mixture is None:
            return candidates
        own, zero_shot = (
            candidates.features[:, candidates.names.index(name)] for name in (self._own_logit, "zero_shot.probability")
        )
        # A label holds if either says so.
        missed = (1 - self.mixture[0] * sigmoid(own.astype(float))) * (1 - self.mixture[1] * zero_shot)
        features = np.column_stack([candidates.features, logit((1 - missed).clip(min=1e-6)).astype(np.float32)])
        return replace(candidates, features=features, names=(*candidates.names, MIXED_FEATURE))

    def score(self, candidates: Candidates, query: Query) -> Predictions:
        """The final scores. `chosen` marks the labels that may be chosen."""
        predictions = self.rank(self.describe(candidates, query))
        for task, entries in _entries_by_task(predictions, query):
            own = self._thresholds_for(task)
            predictions.scores[entries] = platt_scaled(predictions.scores[entries], own.slope, own.shift)
        return predictions.rounded()

    def rank(self, candidates: Candidates) -> Predictions:
        """The ranker's probabilities, capped at the parents, for candidates from `describe`."""
        prior = candidates.features[:, candidates.names.index(self.prior)]
        scores = self.ranker.probabilities(candidates) if self.ranker else sigmoid(prior.astype(float))
        if self.mixture:  # validation data says little of labels that it lacks, so a sure zero-shot score stands
            zero_shot, support = (candidates.features[:, candidates.names.index(name)] for name in _UNSEEN_FEATURES)
            scores = np.maximum(scores, self.mixture[1] * zero_shot**2 * (support == 0))
        predictions = Predictions(
            self.taxonomy, candidates.offsets, candidates.columns, scores, candidates.eligible, not self.assigned
        )
        return replace(predictions, scores=predictions.capped(scores.clip(min=1e-12)))

    def choose(
        self, predictions: Predictions, query: Query, rarity: np.ndarray, min_precision: float | None, specific: bool
    ) -> Predictions:
        """Choose, from the top down, the labels that reach their threshold and the score for `min_precision`."""
        passing = predictions.chosen.copy()
        for task, entries in _entries_by_task(predictions, query):
            least = self._thresholds_for(task).of_labels(rarity[predictions.columns[entries]])
            if min_precision is not None:
                least = least.clip(min=promise(self.thresholds.get(task), min_precision, specific).threshold)
            passing[entries] &= predictions.scores[entries] >= least
        predictions = predictions.choose(passing)
        return predictions.specific() if specific else predictions

    def _thresholds_for(self, task: Task) -> Thresholds:
        """A task that had no validation cases takes the thresholds of the nearest one before it."""
        earlier = [each for each in self.thresholds if each <= task]
        return self.thresholds[max(earlier)] if earlier else _UNTUNED


def _entries_by_task(predictions: Predictions, query: Query) -> Iterator[tuple[Task, np.ndarray | slice]]:
    tasks = query.tasks()
    for task, documents in tasks.items():
        yield task, np.repeat(documents, np.diff(predictions.offsets)) if len(tasks) > 1 else slice(None)
