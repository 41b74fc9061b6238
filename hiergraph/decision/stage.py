"""The last stage as one object."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.decision.calibration import Calibrator, fit_tilt, tilted
from hiergraph.decision.context import Context
from hiergraph.decision.precision import promise
from hiergraph.decision.tasks import Cases
from hiergraph.decision.thresholds import Rule, rarity
from hiergraph.decision.verdict import Verdict
from hiergraph.models.protocol import Evidence, Query
from hiergraph.taxonomy import Taxonomy

# For a corpus too small to hold anything out.
_UNTUNED = Rule(0.4, 0.4, 0, [], [])


@dataclass
class Trial:
    """A model's evidence on cases that it has not seen, with the context from its own training data."""

    cases: Cases
    evidence: Evidence
    features: np.ndarray
    right: np.ndarray = field(init=False)
    counted: np.ndarray = field(init=False)

    @classmethod
    def judge(cls, cases: Cases, evidence: Evidence, context: Context) -> Trial:
        trial = cls(cases, evidence, context.describe(evidence, cases.query))
        rows, width = evidence.rows, cases.truth.shape[1]
        true_rows, true_columns = cases.truth.nonzero()
        trial.right = np.isin(rows * width + evidence.columns, true_rows.astype(np.int64) * width + true_columns)
        trial.counted = context.taxonomy.levels[evidence.columns] <= cases.limits[rows]
        return trial


class LastStage:
    """Turns any model's evidence into consistent, calibrated answers.

    Args:
        taxonomy: The model's taxonomy.
        support: The number of training documents with each label.
        documents: The number of training documents.
        floor: The model's floor.
        calibrator: None takes the model's logits as they are.
        rules: The thresholds of each task, numbered as in `Query.tasks`.
    """

    def __init__(
        self, taxonomy: Taxonomy, support: np.ndarray, documents: int, floor: float,
        calibrator: Calibrator | None = None, rules: dict[int, Rule] | None = None,
    ) -> None:  # fmt: skip
        self.taxonomy, self.support, self.documents = taxonomy, support, documents
        self.calibrator, self.rules = calibrator, rules or {}
        self.context, self.rarity = Context(taxonomy, support, documents, floor), rarity(support)

    def fit(self, trials: Sequence[Trial]) -> None:
        by_task: dict[int, list[Trial]] = {}
        for trial in trials:
            by_task.setdefault(int(trial.cases.query.tasks[0]), []).append(trial)
        features = np.concatenate([trial.features[trial.counted] for trial in trials])
        self.calibrator = Calibrator.fit(
            features, np.concatenate([trial.right[trial.counted] for trial in trials]), len(by_task)
        )
        for task, group in by_task.items():
            features, right, counted = (
                np.concatenate([vars(trial)[name] for trial in group]) for name in ("features", "right", "counted")
            )
            verdict = self._score(Evidence.join([trial.evidence for trial in group]), features).keep(counted)
            wanted = sp.vstack([trial.cases.truth for trial in group]).getnnz(0)
            slope, shift = fit_tilt(verdict.scores[verdict.chosen], right[counted][verdict.chosen])
            verdict = replace(verdict, scores=tilted(verdict.scores, slope, shift)).settled()
            self.rules[task] = replace(Rule.fit(verdict, right[counted], wanted, self.rarity), slope=slope, shift=shift)

    def score(self, evidence: Evidence, query: Query) -> Verdict:
        """Calibrated scores, capped at the parents. `chosen` marks the candidates that may be chosen."""
        verdict = self._score(evidence, self.context.describe(evidence, query))
        tilts = _by_candidate(verdict, query.tasks, lambda task: (self.rule(task).slope, self.rule(task).shift))
        return replace(verdict, scores=tilted(verdict.scores, *tilts)).settled()

    def rule(self, task: int) -> Rule:
        """A task that had no validation cases takes the rule of the nearest one before it."""
        earlier = [each for each in self.rules if each <= task]
        return self.rules[max(earlier)] if earlier else _UNTUNED

    def choose(
        self, verdict: Verdict, tasks: np.ndarray, rare_share: np.ndarray, min_precision: float | None, specific: bool
    ) -> Verdict:
        def lines(task: int) -> tuple[float, ...]:
            least = 0 if min_precision is None else promise(self.rules.get(task), min_precision, specific).threshold
            return self.rule(task).common, self.rule(task).rare, least

        common, rare, lowest = _by_candidate(verdict, tasks, lines)
        thresholds = np.maximum(common + (rare - common) * rare_share[verdict.columns], lowest)
        verdict = verdict.choose(verdict.chosen & (verdict.scores >= thresholds))
        return verdict.specific() if specific else verdict

    def _score(self, evidence: Evidence, features: np.ndarray) -> Verdict:
        logits = evidence.features[:, 0]
        chances = self.calibrator(features) if self.calibrator else 1 / (1 + np.exp(-logits))
        may_be_chosen = logits >= self.context.floor_logit
        verdict = Verdict(self.taxonomy, evidence.offsets, evidence.columns, chances, may_be_chosen)
        return replace(verdict, scores=verdict.capped(chances.astype(np.float64).clip(min=1e-12)))


def _by_candidate(verdict: Verdict, tasks: np.ndarray, values: Callable[[int], tuple[float, ...]]) -> np.ndarray:
    """Each of a task's values, for every candidate or, where the documents share their task, once."""
    distinct, places = np.unique(tasks, return_inverse=True)
    table = np.array([values(task) for task in distinct.tolist()]).T
    return table if len(distinct) == 1 else table[:, np.repeat(places, np.diff(verdict.offsets))]
