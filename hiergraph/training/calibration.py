"""Fitting the postprocessor on a model's candidates for documents that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import cells
from hiergraph.inference.postprocessor import Postprocessor
from hiergraph.inference.predictor import Predictor, find_candidates
from hiergraph.inference.thresholds import rarity
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.cases import Cases, down_to, pose, pose_with
from hiergraph.scoring.query import COMPLETE, TAG, Examples, Task
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.training.ranker import fit_ranker
from hiergraph.training.thresholds import best_f1, fit_thresholds

_DEEPEST_TUNED_LEVEL = 4


@dataclass
class CheckedCandidates:
    """A model's candidates for some cases, checked against the truth.

    Attributes:
        cases: The cases.
        candidates: The candidates.
        right: Whether each is true.
        counted: Whether each lies within the levels at which its document's labels are complete.
    """

    cases: Cases
    candidates: Candidates
    right: np.ndarray
    counted: np.ndarray

    @classmethod
    def of(cls, scorer: Scorer, cases: Cases) -> CheckedCandidates:
        candidates = find_candidates(scorer, cases.texts, cases.query)
        rows, columns = candidates.rows, candidates.columns
        counted = scorer.taxonomy.levels[columns] <= cases.limits[rows]
        return cls(cases, candidates, cells(cases.truth, rows, columns), counted)


def validation_f1(scorer: Scorer, cases: Cases) -> float:
    """The micro-F1 of a model's own probabilities at their best threshold."""
    if not len(cases.rows):
        return 0.0
    checked = CheckedCandidates.of(scorer, cases)
    return best_f1(checked.candidates.logits[checked.counted], checked.right[checked.counted], cases.truth.nnz)


def check_every_task(predictor: Predictor, unseen: Examples) -> list[CheckedCandidates]:
    """Pose the documents as every task. The candidates get the context of this model's own training data."""
    checked = [CheckedCandidates.of(predictor.scorer, cases) for cases in _pose_all(predictor.taxonomy, unseen)]
    context = predictor.postprocessor.context
    return [replace(each, candidates=context.extend(each.candidates, each.cases.query)) for each in checked]


def calibrate(postprocessor: Postprocessor, checked: Sequence[CheckedCandidates], support: np.ndarray) -> None:
    """Fit a postprocessor's ranker on all tasks, and then each task's thresholds."""
    tasks = sorted({each.cases.task for each in checked})
    features = np.concatenate([each.candidates.features[each.counted] for each in checked])
    right = np.concatenate([each.right[each.counted] for each in checked])
    postprocessor.ranker = fit_ranker(checked[0].candidates.names, features, right, len(tasks))
    for task in tasks:
        own = [each for each in checked if each.cases.task == task]
        right, counted = np.concatenate([each.right for each in own]), np.concatenate([each.counted for each in own])
        ranked = postprocessor.rank(Candidates.join([each.candidates for each in own])).keep(counted)
        to_find = sp.vstack([each.cases.truth for each in own]).getnnz(0)
        postprocessor.thresholds[task] = fit_thresholds(ranked, right[counted], to_find, rarity(support))


def _pose_all(taxonomy: Taxonomy, examples: Examples) -> list[Cases]:
    numbers, levels = np.arange(len(examples)), range(2, min(taxonomy.depth, _DEEPEST_TUNED_LEVEL) + 1)
    posed = [pose(task, taxonomy, examples, numbers.tolist()) for task in (TAG, COMPLETE, *map(Task, levels))]
    # Under `half` a known label never lacks its children. In a catalogue of broad labels it does.
    broad = down_to(taxonomy, examples.labels, 1 + numbers // 8 % np.clip(taxonomy.depth - 1, 1, 3))
    every = 8 if len(posed[1].rows) > len(examples) / 8 else 1
    posed.append(pose_with(COMPLETE, taxonomy, examples, broad, numbers % every == 0))
    return [cases for cases in posed if len(cases.rows)]
