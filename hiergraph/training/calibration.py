"""Fitting the postprocessor on a model's candidates for documents that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import cells
from hiergraph.corpus import Corpus
from hiergraph.inference.predictor import Predictor, find_candidates, map_batches
from hiergraph.inference.thresholds import rarity
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.cases import Cases, down_to, most_specific, pose, pose_with
from hiergraph.scoring.query import COMPLETE, TAG, Query, Task
from hiergraph.scoring.reading import Reading
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.training.ranker import fit_ranker
from hiergraph.training.thresholds import best_f1, best_threshold, fit_thresholds

_DEEPEST_TUNED_LEVEL, _FEWEST_REFINED = 4, 200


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
    def of(cls, candidates: Candidates, cases: Cases, taxonomy: Taxonomy) -> CheckedCandidates:
        rows, columns = candidates.rows, candidates.columns
        counted = taxonomy.levels[columns] <= cases.limits[rows]
        return cls(cases, candidates, cells(cases.truth, rows, columns), counted)


def validation_f1(scorer: Scorer, cases: Cases) -> float:
    """The micro-F1 of a model's own probabilities at their best threshold."""
    if not len(cases.rows):
        return 0.0
    checked = CheckedCandidates.of(find_candidates(scorer, cases.texts, cases.query), cases, scorer.taxonomy)
    return best_f1(checked.candidates.logits[checked.counted], checked.right[checked.counted], cases.truth.nnz)


def check_every_task(predictor: Predictor, unseen: Corpus, assigned: bool) -> list[CheckedCandidates]:
    """Pose the documents as every task, with every expert. The context features are of this model's training data."""
    scorer, postprocessor = predictor.scorer, predictor.postprocessor(assigned)

    def describe(texts: Sequence[str], query: Query) -> Candidates:
        asked = postprocessor.model_query(scorer, query, scorer.optional_experts(assigned))
        return postprocessor.describe(scorer.score(texts, asked), query)

    def check(cases: Cases) -> CheckedCandidates:
        candidates = Candidates.join(map_batches(describe, scorer, cases.texts, cases.query, len(cases.texts)))
        return CheckedCandidates.of(candidates, cases, scorer.taxonomy)

    return list(map(check, _pose_all(scorer.taxonomy, unseen, assigned)))


def calibrate(predictor: Predictor, checked: Sequence[CheckedCandidates], assigned: bool) -> None:
    """Fit a reading's ranker on all tasks, and then each task's thresholds."""
    if not checked:
        return
    postprocessor, tasks, names = (
        predictor.postprocessor(assigned),
        sorted({each.cases.task for each in checked}),
        checked[0].candidates.names,
    )
    features = np.concatenate([each.candidates.features[each.counted] for each in checked])
    right = np.concatenate([each.right[each.counted] for each in checked])
    experts, calibrated = (
        predictor.scorer.optional_experts(assigned),
        getattr(predictor.scorer.config, "calibrate", True),
    )
    if calibrated:
        postprocessor.ranker = fit_ranker(names, features, right, len(tasks), postprocessor.prior, experts)
    for task in tasks:
        own = [each for each in checked if each.cases.task == task]
        right, counted = np.concatenate([each.right for each in own]), np.concatenate([each.counted for each in own])
        ranked = postprocessor.rank(Candidates.join([each.candidates for each in own])).keep(counted)
        to_find = sp.vstack([each.cases.truth for each in own]).getnnz(0)
        if calibrated:
            thresholds = fit_thresholds(ranked, right[counted], to_find, rarity(predictor.support(assigned)))
        else:
            thresholds = best_threshold(ranked.rounded(), right[counted], int(to_find.sum()))
        postprocessor.thresholds[task] = thresholds


def _pose_all(taxonomy: Taxonomy, corpus: Corpus, assigned: bool) -> list[Cases]:
    numbers, levels = np.arange(len(corpus)), range(2, min(taxonomy.depth, _DEEPEST_TUNED_LEVEL) + 1)
    corpus = replace(corpus, ids=list(range(len(corpus))))  # so that the ids of a file do not change the model
    # As assigned a document has several times the candidates, and refining is the rare task.
    refined = corpus.subset(numbers[: max(len(corpus) // 8, _FEWEST_REFINED)]) if assigned else corpus
    posed = [pose(task, corpus, Reading.of(assigned)) for task in (TAG, COMPLETE)]
    posed += [pose(Task(level), refined, Reading.of(assigned)) for level in levels]
    # Under `half` a known label never lacks its children. In a catalogue of broad labels it does.
    broad = down_to(taxonomy, corpus.matrices.closed, 1 + numbers // 8 % np.clip(taxonomy.depth - 1, 1, 3))
    every = 8 if len(posed[1].rows) > len(corpus) / 8 else 1
    posed.append(
        pose_with(COMPLETE, corpus, most_specific(taxonomy, broad), Reading.of(assigned), numbers % every == 0)
    )
    return [cases for cases in posed if len(cases.rows)]
