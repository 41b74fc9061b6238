"""From any model's candidates to calibrated, consistent answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hiergraph.inference.context import ContextFeatures
from hiergraph.inference.precision import promise
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.ranker import Ranker
from hiergraph.inference.thresholds import Thresholds, platt_scaled
from hiergraph.linalg import sigmoid
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.query import Query, Task
from hiergraph.taxonomy import Taxonomy

# For a corpus too small to hold anything out.
_UNTUNED = Thresholds(0.4, 0.4)


@dataclass
class Postprocessor:
    """Calibrates candidates with the ranker, caps them at their parents, and applies each task's thresholds.

    Attributes:
        taxonomy: The model's taxonomy.
        context: Computes the features that the ranker reads besides the model's.
        ranker: None takes the model's own probabilities.
        thresholds: Those of each task that had validation cases.
    """

    taxonomy: Taxonomy
    context: ContextFeatures
    ranker: Ranker | None = None
    thresholds: dict[Task, Thresholds] = field(default_factory=dict)

    def score(self, candidates: Candidates, query: Query) -> Predictions:
        """The final scores. `chosen` marks the labels that may be chosen."""
        predictions = self.rank(self.context.extend(candidates, query))
        for task, entries in _entries_by_task(predictions, query):
            own = self._thresholds_for(task)
            predictions.scores[entries] = platt_scaled(predictions.scores[entries], own.slope, own.shift)
        return predictions.rounded()

    def rank(self, candidates: Candidates) -> Predictions:
        """The ranker's probabilities, capped at the parents, for candidates that have their context features."""
        scores = self.ranker.probabilities(candidates) if self.ranker else sigmoid(candidates.logits.astype(float))
        predictions = Predictions(self.taxonomy, candidates.offsets, candidates.columns, scores, candidates.eligible)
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
