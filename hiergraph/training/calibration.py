"""Fitting the ranker and the thresholds on a model's candidates for records that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import cells
from hiergraph.corpus import Corpus
from hiergraph.inference.batches import find_candidates, map_batches
from hiergraph.inference.postprocessor import PRIOR_FEATURE, Calibration, Mixture, Postprocessor
from hiergraph.inference.predictor import Predictor
from hiergraph.inference.thresholds import Thresholds, rarity
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.cases import Cases, down_to, most_specific, pose, pose_with
from hiergraph.scoring.query import COMPLETE, TAG, Query, Task
from hiergraph.scoring.reading import Reading
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.training.ranker import fit_ranker
from hiergraph.training.run import Run, Stage
from hiergraph.training.thresholds import best_f1, best_threshold, fit_thresholds

# More validation records would cost time and hardly change the calibration.
MOST_VALIDATED = 10_000
# Refining from a deeper level takes the thresholds of this one.
_DEEPEST_TUNED_LEVEL = 4
# A rare task is posed for one record in this many.
_RARE_TASK_STEP = 8
# The fewest records for which refining is posed.
_FEWEST_REFINED = 200
# A catalogue of broad labels is imitated by giving the labels down to one of this many levels.
_BROAD_LEVELS = 3
# The weight of a model's own probability is a half at this number of examples.
_HALF_OWN = 1
# The weight of its prior halves at this number of examples.
_HALF_PRIOR = 50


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
        """Check candidates against the truth of their cases."""
        return cls(
            cases=cases,
            candidates=candidates,
            right=cells(cases.truth, candidates.rows, candidates.columns),
            counted=taxonomy.levels[candidates.columns] <= cases.limits[candidates.rows],
        )


def validation_f1(scorer: Scorer, cases: Cases) -> float:
    """The micro-F1 of a model's own probabilities at their best threshold."""
    if not len(cases.rows):
        return 0.0
    checked = CheckedCandidates.of(find_candidates(scorer, cases.texts, cases.query), cases, scorer.taxonomy)
    return best_f1(checked.candidates.logits[checked.counted], checked.right[checked.counted], cases.truth.nnz)


def mixture_for(scorer: Scorer, examples: int) -> Mixture | None:
    """The weights of a model's own probability and of its prior, if it has one, for so many labelled records."""
    if PRIOR_FEATURE not in scorer.feature_names:
        return None
    return Mixture(own=examples / (examples + _HALF_OWN), prior=_HALF_PRIOR / (examples + _HALF_PRIOR))


def check_every_task(predictor: Predictor, unseen: Corpus) -> list[CheckedCandidates]:
    """Pose records as every task in every reading, and check the candidates of all the model's experts."""
    scorer = predictor.scorer

    def describe(texts: Sequence[str], query: Query) -> Candidates:
        postprocessor = predictor.postprocessor(query.reading)
        asked = postprocessor.model_query(scorer, query, scorer.optional_experts(query.reading))
        return postprocessor.describe(scorer.score(texts, asked), query)

    def check(cases: Cases) -> CheckedCandidates:
        candidates = Candidates.join(map_batches(describe, scorer, cases.texts, cases.query, len(cases.texts)))
        return CheckedCandidates.of(candidates, cases, scorer.taxonomy)

    return [check(cases) for reading in predictor.calibrations for cases in _pose_all(unseen, reading)]


def fit_calibrations(
    predictor: Predictor, checked: Sequence[CheckedCandidates], run: Run
) -> dict[Reading, Calibration]:
    """A new calibration for each reading. One without any checked candidates stays as it is."""
    calibrations = dict(predictor.calibrations)
    for reading in calibrations:
        if own := [each for each in checked if each.cases.query.reading is reading]:
            with run.seeded(Stage.CALIBRATION):
                calibrations[reading] = _fit_calibration(predictor, own, reading)
    return calibrations


def _fit_calibration(predictor: Predictor, checked: Sequence[CheckedCandidates], reading: Reading) -> Calibration:
    """Fit a reading's ranker on all tasks, and then each task's thresholds."""
    postprocessor = predictor.postprocessor(reading)
    tasks = sorted({each.cases.task for each in checked})
    ranker = None
    rarities = None
    if getattr(predictor.scorer.config, "calibrate", True):
        features = np.concatenate([each.candidates.features[each.counted] for each in checked])
        right = np.concatenate([each.right[each.counted] for each in checked])
        experts = predictor.scorer.optional_experts(reading)
        names = checked[0].candidates.names
        ranker = fit_ranker(names, features, right, len(tasks), postprocessor.corrected_feature, experts)
        rarities = rarity(reading.truth(predictor.counts.assigned, predictor.counts.closed))
    ranking = replace(postprocessor, calibration=replace(postprocessor.calibration, ranker=ranker))
    thresholds = {
        task: _fit_thresholds(ranking, [each for each in checked if each.cases.task == task], rarities)
        for task in tasks
    }
    return replace(ranking.calibration, thresholds=thresholds)


def _fit_thresholds(
    postprocessor: Postprocessor, checked: Sequence[CheckedCandidates], rarities: np.ndarray | None
) -> Thresholds:
    """One task's thresholds. Without the labels' rarities, one threshold holds for all labels."""
    counted = np.concatenate([each.counted for each in checked])
    right = np.concatenate([each.right for each in checked])[counted]
    ranked = postprocessor.rank(Candidates.join([each.candidates for each in checked])).keep(counted)
    to_find = sp.vstack([each.cases.truth for each in checked]).getnnz(0)
    if rarities is None:
        return best_threshold(ranked.rounded(), right, int(to_find.sum()))
    return fit_thresholds(ranked, right, to_find, rarities)


def _pose_all(corpus: Corpus, reading: Reading) -> list[Cases]:
    """The cases of every task that has any."""
    taxonomy = corpus.taxonomy
    rows = np.arange(len(corpus))
    # `half` draws by id, and the ids of a file must not change the model.
    corpus = replace(corpus, ids=list(range(len(corpus)))).with_matrices(taxonomy, corpus.matrices)
    tagging = pose(TAG, corpus, reading)
    completing = pose(COMPLETE, corpus, reading)

    refined = corpus
    if reading is Reading.ASSIGNED:  # a record then has several times the candidates
        refined = corpus.subset(rows[: max(len(corpus) // _RARE_TASK_STEP, _FEWEST_REFINED)])
    levels = range(2, min(taxonomy.depth, _DEEPEST_TUNED_LEVEL) + 1)
    refining = [pose(Task(level), refined, reading) for level in levels]

    # Under `half` a known label never lacks its children. In a catalogue of broad labels it does.
    known_levels = 1 + rows // _RARE_TASK_STEP % np.clip(taxonomy.depth - 1, 1, _BROAD_LEVELS)
    broad = most_specific(taxonomy, down_to(taxonomy, corpus.matrices.closed, known_levels))
    step = _RARE_TASK_STEP if len(completing.rows) > len(corpus) / _RARE_TASK_STEP else 1
    narrowing = pose_with(COMPLETE, corpus, broad, reading, usable=rows % step == 0)
    return [cases for cases in (tagging, completing, *refining, narrowing) if len(cases.rows)]
