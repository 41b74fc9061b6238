"""Arrays in, figures out. Every matrix has a row for each document and a column for each label."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

__all__ = [
    "calibration_error",
    "f1_by_level",
    "f1_scores",
    "inconsistent_share",
    "inverse_propensity",
    "label_counts",
    "ranking_scores",
]

Matrix: TypeAlias = np.ndarray | sp.spmatrix | sp.sparray


def label_counts(truth: Matrix, chosen: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label: how often it was rightly chosen, chosen, and true."""
    true, given = _marks(truth), _marks(chosen)
    return _marks(true.multiply(given)).getnnz(0), given.getnnz(0), true.getnnz(0)


def f1_scores(truth: Matrix, chosen: Matrix) -> dict[str, float]:
    """Micro and macro precision, recall and F1.

    Macro figures average over the labels that occur in `truth`. `macro_f1` is the mean of their F1;
    `macro_f1_harmonic`, which the HECTOR paper reports, is the harmonic mean of macro precision and recall.
    """
    return _f1_scores(*label_counts(truth, chosen))


def f1_by_level(truth: Matrix, chosen: Matrix, levels: np.ndarray) -> dict[int, dict[str, float]]:
    """`f1_scores` for each level at which a label is true or chosen."""
    hits, given, wanted = label_counts(truth, chosen)
    return {
        level: _f1_scores(hits[levels == level], given[levels == level], wanted[levels == level])
        for level in np.unique(levels[given + wanted > 0]).tolist()
    }


def ranking_scores(
    truth: Matrix, scores: Matrix, ks: Sequence[int] = (1, 3, 5), *, weights: np.ndarray | None = None
) -> dict[str, float]:
    """P@k and nDCG@k and, given `inverse_propensity` as `weights`, propensity-scored P@k.

    Labels that a sparse `scores` leaves out are not ranked, and ties go to the earlier column.
    `psp@k` is a share of the best value that any ranking could reach.
    """
    true = _marks(truth)
    documents = max(true.shape[0], 1)
    rows, columns, ranks = _ranked(sp.csr_matrix(scores))
    right = np.isin(rows * true.shape[1] + columns, _rows(true) * true.shape[1] + true.indices)
    rows, columns, ranks = rows[right], columns[right], ranks[right]
    figures = {}
    for k in ks:
        top = ranks < k
        discount = 1 / np.log2(np.arange(k) + 2)
        ideal = np.cumsum(discount)[np.minimum(true.getnnz(1)[rows[top]], k) - 1]
        figures[f"p@{k}"] = float(top.sum() / k / documents)
        figures[f"ndcg@{k}"] = float((discount[ranks[top]] / ideal).sum() / documents)
        if weights is not None:
            _, best, best_ranks = _ranked(sp.csr_matrix((weights[true.indices], true.indices, true.indptr), true.shape))
            figures[f"psp@{k}"] = float(ratio(weights[columns[top]].sum(), weights[best[best_ranks < k]].sum()))
    return figures


def inverse_propensity(support: np.ndarray, documents: int, a: float = 0.55, b: float = 1.5) -> np.ndarray:
    """The weight of each label after Jain et al. (2016), from its count among the training documents."""
    return 1 + max(np.log(documents) - 1, 0) * (b + 1) ** a * (support + b) ** -a


def calibration_error(truth: Matrix, scores: Matrix, bins: int = 10) -> float:
    """Expected calibration error over the scored labels: the mean gap between a bin's scores and its precision."""
    counts, promised, right = calibration_bins(truth, scores, bins)
    return float(ratio(np.abs(promised - right).sum(), counts.sum()))


def calibration_bins(truth: Matrix, scores: Matrix, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each equal bin of scores: its size, the sum of its scores, and how many of its labels are true."""
    scored = sp.csr_matrix(scores)
    right = sp.csr_matrix(scored.multiply(_marks(truth)))
    every, true = (np.minimum(each.data[each.data > 0] * bins, bins - 1).astype(int) for each in (scored, right))
    return (
        np.bincount(every, minlength=bins),
        np.bincount(every, scored.data[scored.data > 0], bins),
        np.bincount(true, minlength=bins),
    )


def inconsistent_share(held: Matrix, parents: sp.csr_matrix) -> float:
    """The share of documents that hold a label without one of its parents."""
    marks = _marks(held)
    return float(ratio((((marks @ parents) > marks).getnnz(1) > 0).sum(), marks.shape[0]))


def ratio(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """Division that gives 0 where there is nothing to divide by."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.asarray(whole) > 0)


def _f1_scores(hits: np.ndarray, given: np.ndarray, wanted: np.ndarray) -> dict[str, float]:
    seen = wanted > 0
    precision, recall, f1 = (
        ratio(each[seen].sum(), seen.sum())
        for each in (ratio(hits, given), ratio(hits, wanted), ratio(2 * hits, given + wanted))
    )
    return {
        "micro_precision": float(ratio(hits.sum(), given.sum())),
        "micro_recall": float(ratio(hits.sum(), wanted.sum())),
        "micro_f1": float(ratio(2 * hits.sum(), given.sum() + wanted.sum())),
        "macro_precision": float(precision),
        "macro_recall": float(recall),
        "macro_f1": float(f1),
        "macro_f1_harmonic": float(ratio(2 * precision * recall, precision + recall)),
    }


def _marks(matrix: Matrix) -> sp.csr_matrix:
    return sp.csr_matrix(matrix) != 0


def _rows(matrix: sp.csr_matrix) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int64), np.diff(matrix.indptr))


def _ranked(scores: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = _rows(scores)
    order = np.lexsort((scores.indices, -scores.data, rows))
    return rows, scores.indices[order], np.arange(scores.nnz) - scores.indptr[rows]
