"""How well a tagger does on labelled documents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import scipy.sparse as sp

from hiergraph import metrics
from hiergraph.corpus import Corpus
from hiergraph.errors import InputError
from hiergraph.inference.arguments import as_labelled
from hiergraph.inference.precision import Promise
from hiergraph.inference.predictor import Predictor, predictor_of
from hiergraph.scoring.cases import Cases, down_to, pose
from hiergraph.scoring.query import Task

if TYPE_CHECKING:
    from hiergraph.tagger import Tagger

_TOP_K = 10


@dataclass
class Outcome:
    """A task's cases, and the chosen labels and scores that count in them."""

    cases: Cases
    chosen: sp.csr_matrix
    scores: sp.csr_matrix


def evaluate(tagger: Tagger | Predictor, corpus: Corpus, *, task: str = "tag") -> dict[str, Any]:
    """Measure a tagger on labelled documents.

    Args:
        tagger: A trained tagger.
        corpus: Labelled documents. Those with nothing to find are left out.
        task: `tag` gives no label. `refine2`, `refine3` and so on give the labels above that level.
            `half` gives half of each document's most specific labels, with their ancestors.

    Returns:
        Micro and macro figures, overall and `by_level`; ranking figures; the calibration error; and the share of
            inconsistent answers. The keys are those of `hiergraph evaluate --json`.
    """
    predictor = predictor_of(tagger)
    return figures(predictor, run_task(predictor, corpus, task))


def precision_promise(
    tagger: Tagger | Predictor, min_precision: float, *, task: str = "tag", specific: bool = False
) -> Promise:
    """Find the score from which `suggest(min_precision=...)` chooses. The task `half` stands for all open completion.

    Returns:
        That `threshold`, with its `precision` and `recall` on the validation data.

    Raises:
        InputError: The precision cannot be met.
    """
    predictor = predictor_of(tagger)
    return predictor.promise(min_precision, Task.parse(task, predictor.taxonomy), specific)


def run_task(predictor: Predictor, corpus: Corpus, task: str) -> Outcome:
    """Pose a corpus as a task, and answer it."""
    taxonomy = predictor.taxonomy
    cases = pose(Task.parse(task, taxonomy), taxonomy, as_labelled(taxonomy, corpus), corpus.ids)
    if not len(cases.rows):
        raise InputError(f"no document has a label to find in the task {task!r}")
    shown = predictor.predict(cases.texts, cases.query).top(_TOP_K)
    return Outcome(
        cases, *(down_to(taxonomy, each, cases.limits) for each in (shown.chosen_matrix(), shown.score_matrix()))
    )


def figures(predictor: Predictor, outcome: Outcome) -> dict[str, Any]:
    """The figures that `evaluate` gives."""
    taxonomy, truth = predictor.taxonomy, outcome.cases.truth
    weights = metrics.inverse_propensity(predictor.support, predictor.training.documents)
    return {
        "documents": truth.shape[0],
        **metrics.f1_scores(truth, outcome.chosen),
        **metrics.ranking_scores(truth, outcome.scores, weights=weights),
        "calibration_error": metrics.calibration_error(truth, outcome.scores),
        "inconsistent": metrics.inconsistent_share(outcome.chosen + outcome.cases.query.known, taxonomy.parents),
        "by_level": metrics.f1_by_level(truth, outcome.chosen, taxonomy.levels),
    }
