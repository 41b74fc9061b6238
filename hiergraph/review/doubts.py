"""How likely an assigned label is a slip. Slips are planted beside the real labels, to learn how they look."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit, logit

from hiergraph.decision.verdict import Verdict
from hiergraph.models.protocol import Examples, Query
from hiergraph.review.precedents import Precedents, cells
from hiergraph.taxonomy import reach
from hiergraph.training.fitted import Fitted, weigh

# The share of assigned labels that are taken to be slips, before the text is read.
SLIP_RATE = 0.03
# The variance of the weights' Gaussian prior. With few documents the model's own chances stand.
_PRIOR = 0.05


@dataclass
class Suspects:
    """Labels of documents. `guess` is the log of how much likelier each is as a slip, by the model's chances alone."""

    rows: np.ndarray
    labels: np.ndarray
    planted: np.ndarray
    guess: np.ndarray
    clues: np.ndarray

    @classmethod
    def join(cls, parts: list[Suspects]) -> Suspects:
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


def examine(
    judge: Fitted, examples: Examples, precedents: Precedents, rows: np.ndarray, generator: np.random.Generator
) -> Suspects:
    """Each most specific label of these labelled documents, and for each document a random label in place of one."""
    taxonomy, ends = judge.taxonomy, precedents.ends[rows] > 0
    places, real = ends.nonzero()
    strays = generator.integers(len(taxonomy), size=len(rows))
    hosts = np.flatnonzero(~cells(examples.labels, rows, strays))
    replaced = ends.indices[ends.indptr[hosts] + generator.integers(ends.getnnz(1)[hosts])]
    places, labels = np.append(places, hosts), np.append(real, strays[hosts])
    order = np.argsort(places, kind="stable")
    places, labels, absent, planted = places[order], labels[order], np.append(real, replaced)[order], order >= len(real)
    others = ends[places] > _one_each(absent, len(taxonomy))
    texts, known = [examples.texts[row] for row in rows[places]], reach(others, taxonomy.parents)
    probed = reach(_one_each(labels, len(taxonomy)), taxonomy.parents)
    alone = _model_clues(judge, texts, sp.csr_matrix(known.shape, dtype=bool), probed, labels, known + probed)
    beside = _model_clues(judge, texts, known, probed, labels, known + probed)
    count = others.getnnz(1)
    clues = [*alone, *beside, np.log1p(count), count == 0, *precedents.clues(rows[places], labels, others).values()]
    guess = -(alone[0] + beside[0]) / 2 - np.log(len(taxonomy))
    # A stray above one of the other labels would not be a most specific label.
    kept = ~cells(known, np.arange(len(labels)), labels)
    return Suspects(*(each[kept] for each in (rows[places], labels, planted, guess, np.stack(clues, 1))))


def slip_chances(suspects: Suspects) -> np.ndarray:
    """A logistic regression corrects the guess. It allows for the slips among the labels that were not planted."""
    planted, guess = suspects.planted, suspects.guess
    if not planted.any():
        return expit(guess + logit(SLIP_RATE))
    clues = np.column_stack([suspects.clues - suspects.clues.mean(0), np.ones(len(guess))])
    balance = np.log(planted.sum() / (~planted).sum() / (1 - SLIP_RATE))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        ratios = guess + clues @ weights
        odds = ratios + logit(SLIP_RATE)
        # A real label is right or a slip, so its density is a mixture.
        logits = ratios - np.logaddexp(0, odds) + balance
        gradient = ((expit(logits) - planted) * expit(-odds)) @ clues + weights / _PRIOR
        return (np.logaddexp(0, logits) - planted * logits).sum() + weights @ weights / _PRIOR / 2, gradient

    return expit(guess + clues @ minimize(loss, np.zeros(clues.shape[1]), jac=True).x + logit(SLIP_RATE))


def _one_each(labels: np.ndarray, size: int) -> sp.csr_matrix:
    return sp.csr_matrix((np.ones(len(labels), bool), labels, np.arange(len(labels) + 1)), (len(labels), size))


def _model_clues(
    judge: Fitted, texts: list[str], known: sp.csr_matrix, probed: sp.csr_matrix, labels: np.ndarray, had: sp.csr_matrix
) -> list[np.ndarray]:
    """A label's log-chance by the model and once calibrated, and the case for a label that it may have replaced."""
    query, cases = replace(Query.given(known), probed=probed, width=0), np.arange(len(labels))
    verdict, own = _verdicts(judge, texts, query)
    rows, chances = verdict.rows, verdict.scores
    rivals = (chances - verdict.best_child(chances)) * ~cells(had, rows, verdict.columns).astype(bool)
    return [
        *(np.log(cells(each.score_matrix(), cases, labels).clip(min=1e-12)) for each in (own, verdict)),
        *(np.log(np.bincount(rows, each, len(cases)) + 0.03) for each in (rivals, rivals / (1.01 - chances))),
    ]


def _verdicts(judge: Fitted, texts: list[str], query: Query) -> tuple[Verdict, Verdict]:
    """Calibrated, and the model's own: calibration has too few examples to order the least likely labels."""
    if judge.revision:
        verdict = judge.decide(texts, query)
        return verdict, verdict
    evidence = weigh(judge.model, texts, query)
    verdict = judge.stage.score(evidence, query)
    return verdict, replace(verdict, scores=expit(evidence.features[:, 0].astype(np.float64)))
