"""How well a tagger does on labelled documents."""

from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from hiergraph import metrics
from hiergraph.arguments import as_labelled
from hiergraph.corpus import Corpus
from hiergraph.decision.precision import Promise, promise
from hiergraph.decision.tasks import Cases, down_to, pose, task_number
from hiergraph.errors import InputError
from hiergraph.tagger import Tagger

_TOP_K = 10


@dataclass
class Outcome:
    """A task's cases, and the chosen labels and scores that count in them."""

    cases: Cases
    chosen: sp.csr_matrix
    scores: sp.csr_matrix


def evaluate(tagger: Tagger, corpus: Corpus, *, task: str = "tag") -> dict[str, Any]:
    """Micro and macro figures, overall and `by_level`; ranking figures; calibration; inconsistent answers.

    Args:
        tagger: A trained tagger.
        corpus: Labelled documents. Those with nothing to find are left out.
        task: `tag` gives no label. `refine2`, `refine3` and so on give the labels above that level.
            `half` gives half of each document's most specific labels, with their ancestors.
    """
    return figures(tagger, answer(tagger, corpus, task))


def precision_promise(tagger: Tagger, min_precision: float, *, task: str = "tag", specific: bool = False) -> Promise:
    """The `threshold` that `suggest(min_precision=...)` applies, and its `precision` and `recall` on validation data.

    Raises `InputError` where the precision cannot be met. The task `half` stands for all open completion.
    """
    fitted = tagger._trained()
    return promise(fitted.stage.rules.get(task_number(task, fitted.taxonomy)), min_precision, specific)


def answer(tagger: Tagger, corpus: Corpus, task: str) -> Outcome:
    fitted, taxonomy = tagger._trained(), tagger.taxonomy
    examples = as_labelled(taxonomy, corpus)
    cases = pose(task, taxonomy, examples.labels, examples.limits, corpus.ids)
    if not len(cases.rows):
        raise InputError(f"no document has a label to find in the task {task!r}")
    verdict = fitted.decide([examples.texts[row] for row in cases.rows], cases.query).shown(_TOP_K)
    return Outcome(
        cases, *(down_to(taxonomy, each, cases.limits) for each in (verdict.chosen_matrix(), verdict.score_matrix()))
    )


def figures(tagger: Tagger, outcome: Outcome) -> dict[str, Any]:
    fitted, taxonomy, truth = tagger._trained(), tagger.taxonomy, outcome.cases.truth
    weights = metrics.inverse_propensity(fitted.support, fitted.stage.documents)
    return {
        "documents": truth.shape[0],
        **metrics.f1_scores(truth, outcome.chosen),
        **metrics.ranking_scores(truth, outcome.scores, weights=weights),
        "calibration_error": metrics.calibration_error(truth, outcome.scores),
        "inconsistent": metrics.inconsistent_share(outcome.chosen + outcome.cases.query.known, taxonomy.parents),
        "by_level": metrics.f1_by_level(truth, outcome.chosen, taxonomy.levels),
    }
