"""Metrics for multi-label classification and ranking.

Every matrix may be dense or sparse, and has a row for each document and a column for each label.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

__all__ = [
    "calibration_error",
    "f1_at_k",
    "f1_by_level",
    "f1_scores",
    "inconsistent_share",
    "inverse_propensity",
    "label_counts",
    "ranking_scores",
]

Matrix: TypeAlias = np.ndarray | sp.spmatrix | sp.sparray


def label_counts(truth: Matrix, chosen: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count the true positives, predictions and support of each label.

    Args:
        truth: Nonzero for the true labels.
        chosen: Nonzero for the predicted labels.

    Returns:
        Three arrays with an entry for each label, which count its true positives, the documents for which it is
            predicted, and the documents for which it is true (its support).

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import label_counts
        >>> [each.tolist() for each in label_counts(np.array([[1, 0], [1, 1]]), np.array([[1, 1], [0, 1]]))]
        [[1, 1], [1, 2], [2, 1]]
    """
    true, predicted = _marks(truth), _marks(chosen)
    return _marks(true.multiply(predicted)).getnnz(0), predicted.getnnz(0), true.getnnz(0)


def f1_scores(truth: Matrix, chosen: Matrix) -> dict[str, float]:
    """Compute micro and macro precision, recall and F1.

    Macro figures average over the labels that occur in `truth`, whereas scikit-learn averages over all columns.
    `macro_f1` is the mean of their F1; `macro_f1_harmonic`, which the HECTOR paper reports, is the harmonic mean
    of macro precision and recall.

    Args:
        truth: Nonzero for the true labels.
        chosen: Nonzero for the predicted labels.

    Returns:
        The figures `micro_precision`, `micro_recall`, `micro_f1`, `macro_precision`, `macro_recall`, `macro_f1`
            and `macro_f1_harmonic`. A figure whose denominator is 0 is 0.

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import f1_scores
        >>> scores = f1_scores(np.array([[1, 0], [1, 1]]), np.array([[1, 0], [1, 0]]))
        >>> scores["micro_f1"], scores["macro_f1"]
        (0.8, 0.5)
    """
    return _f1_scores(*label_counts(truth, chosen))


def f1_by_level(truth: Matrix, chosen: Matrix, levels: np.ndarray) -> dict[int, dict[str, float]]:
    """Compute `f1_scores` separately for each level of the taxonomy.

    Args:
        truth: Nonzero for the true labels.
        chosen: Nonzero for the predicted labels.
        levels: The level of each label, as in `Taxonomy.levels`.

    Returns:
        The figures of `f1_scores` for each level at which some label is true or predicted.

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import f1_by_level
        >>> scores = f1_by_level(np.array([[1, 1, 0]]), np.array([[1, 0, 1]]), levels=np.array([1, 2, 2]))
        >>> scores[1]["micro_f1"], scores[2]["micro_f1"]
        (1.0, 0.0)
    """
    true_positives, predicted, support = label_counts(truth, chosen)
    return {
        level: _f1_scores(true_positives[levels == level], predicted[levels == level], support[levels == level])
        for level in np.unique(levels[predicted + support > 0]).tolist()
    }


def ranking_scores(
    truth: Matrix, scores: Matrix, ks: Sequence[int] = (1, 3, 5), *, weights: np.ndarray | None = None
) -> dict[str, float]:
    """Compute precision at k, nDCG at k and, optionally, propensity-scored precision at k.

    Args:
        truth: Nonzero for the true labels.
        scores: Higher ranks first, and ties go to the earlier column. Labels that a sparse matrix leaves out
            are not ranked, nor are the zeros of a dense one.
        ks: The cutoffs.
        weights: The weight of each label, from `inverse_propensity`.

    Returns:
        For each cutoff, `p@k` and `ndcg@k` as means over the documents. With `weights` also `psp@k`, as a share
            of the best value that any ranking could reach.

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import ranking_scores
        >>> scores = ranking_scores(np.array([[1, 0, 1]]), np.array([[0.9, 0.8, 0.1]]), ks=[1, 2])
        >>> scores["p@1"], scores["p@2"], round(scores["ndcg@2"], 2)
        (1.0, 0.5, 0.61)
    """
    true = _marks(truth)
    documents = max(true.shape[0], 1)
    rows, columns, ranks = _true_positives(true, scores)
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


def f1_at_k(truth: Matrix, scores: Matrix, k: int = 5) -> float:
    """Compute the F1 of each document's `k` best labels, as Annif reports it. The arguments are as in `ranking_scores`.

    Returns:
        The mean over the documents of twice the true labels among the best `k`, over `k` plus all true labels.

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import f1_at_k
        >>> f1_at_k(np.array([[1, 0, 1]]), np.array([[0.9, 0.8, 0.1]]), k=2)
        0.5
    """
    true = _marks(truth)
    rows, _, ranks = _true_positives(true, scores)
    return float((2 / (k + true.getnnz(1)[rows[ranks < k]])).sum() / max(true.shape[0], 1))


def inverse_propensity(support: np.ndarray, documents: int, a: float = 0.55, b: float = 1.5) -> np.ndarray:
    """Compute label weights that favor rare labels, by the propensity model of Jain et al. (2016).

    The weight is `1 + max(log(documents) - 1, 0) * ((b + 1) / (support + b)) ** a`.

    Args:
        support: The number of training documents that have each label.
        documents: The number of training documents.
        a: The model's exponent A.
        b: The model's offset B.

    Returns:
        A weight of 1 or more for each label, to pass to `ranking_scores`.

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import inverse_propensity
        >>> inverse_propensity(np.array([1, 500]), documents=1000).round(1).tolist()
        [6.9, 1.3]
    """
    return 1 + max(np.log(max(documents, 1)) - 1, 0) * (b + 1) ** a * (support + b) ** -a


def calibration_error(truth: Matrix, scores: Matrix, bins: int = 10) -> float:
    """Compute the expected calibration error: how far predicted probabilities are from observed frequencies.

    Args:
        truth: Nonzero for the true labels.
        scores: The predicted probabilities. Only those above 0 count.
        bins: The number of bins of equal width between 0 and 1.

    Returns:
        The gap between a bin's mean score and its share of true labels, averaged over the bins by their size.

    Examples:
        >>> import numpy as np
        >>> from hiergraph.metrics import calibration_error
        >>> calibration_error(np.array([[1, 0]]), np.array([[0.75, 0.75]]))
        0.25
    """
    counts, promised, right = calibration_bins(truth, scores, bins)
    return float(ratio(np.abs(promised - right).sum(), counts.sum()))


def calibration_bins(truth: Matrix, scores: Matrix, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bin the scores above 0, and return each bin's size, sum of scores and number of true labels."""
    scored = sp.csr_matrix(scores)
    right = sp.csr_matrix(scored.multiply(_marks(truth)))
    every, true = (np.minimum(each.data[each.data > 0] * bins, bins - 1).astype(int) for each in (scored, right))
    return (
        np.bincount(every, minlength=bins),
        np.bincount(every, scored.data[scored.data > 0], bins),
        np.bincount(true, minlength=bins),
    )


def inconsistent_share(held: Matrix, parents: sp.csr_matrix) -> float:
    """Compute the share of documents that have a label but lack at least one of its parents.

    Args:
        held: Nonzero for the labels of each document.
        parents: The matrix `Taxonomy.parents`.

    Returns:
        A share between 0 and 1. It is 0 if every document's labels include all their ancestors.

    Examples:
        >>> from hiergraph.metrics import inconsistent_share
        >>> from hiergraph.taxonomy import Label, Taxonomy
        >>> taxonomy = Taxonomy([Label("animal"), Label("cat", parents=("animal",))])
        >>> inconsistent_share(taxonomy.encode([["animal", "cat"], ["cat"]], close=False), taxonomy.parents)
        0.5
    """
    marks = _marks(held)
    return float(ratio((((marks @ parents) > marks).getnnz(1) > 0).sum(), marks.shape[0]))


def ratio(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """Divide elementwise, giving 0 where the denominator is not positive."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.asarray(whole) > 0)


def _f1_scores(true_positives: np.ndarray, predicted: np.ndarray, support: np.ndarray) -> dict[str, float]:
    seen = support > 0
    precision, recall, f1 = (
        ratio(each[seen].sum(), seen.sum())
        for each in (
            ratio(true_positives, predicted),
            ratio(true_positives, support),
            ratio(2 * true_positives, predicted + support),
        )
    )
    return {
        "micro_precision": float(ratio(true_positives.sum(), predicted.sum())),
        "micro_recall": float(ratio(true_positives.sum(), support.sum())),
        "micro_f1": float(ratio(2 * true_positives.sum(), predicted.sum() + support.sum())),
        "macro_precision": float(precision),
        "macro_recall": float(recall),
        "macro_f1": float(f1),
        "macro_f1_harmonic": float(ratio(2 * precision * recall, precision + recall)),
    }


def _marks(matrix: Matrix) -> sp.csr_matrix:
    return sp.csr_matrix(matrix) != 0


def _rows(matrix: sp.csr_matrix) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int64), np.diff(matrix.indptr))


def _true_positives(true: sp.csr_matrix, scores: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and rank of each scored label that is true."""
    rows, columns, ranks = _ranked(sp.csr_matrix(scores))
    right = np.isin(rows * true.shape[1] + columns, _rows(true) * true.shape[1] + true.indices)
    return rows[right], columns[right], ranks[right]


def _ranked(scores: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = _rows(scores)
    order = np.lexsort((scores.indices, -scores.data, rows))
    return rows, scores.indices[order], np.arange(scores.nnz) - scores.indptr[rows]
