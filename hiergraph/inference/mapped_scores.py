"""The kernel that carries each document's scores from the old labels of a taxonomy to the new ones."""

from typing import NamedTuple

import numpy as np

from hiergraph.arrays import Rows, WeightedRows
from hiergraph.native import inner_kernel, kernel

# The score of a label for which nothing speaks: the least that rounding keeps.
_LEAST_SCORE = 1e-6


class Tables(NamedTuple):
    """The new column of each old label; and the added labels, parents and levels of the new taxonomy."""

    targets: np.ndarray
    added: np.ndarray
    parents: Rows
    levels: np.ndarray


class Given(NamedTuple):
    """A query in the new taxonomy, in the form that the kernel takes.

    Attributes:
        known: Each document's known labels, closed under ancestors.
        written: Those that are not to be suggested again: as assigned, only the ones that were written.
        rejected: Its rejected labels.
        required: The labels to score however unlikely they are.
        chosen: The labels that may be chosen, by their columns in the old taxonomy.
        from_level: Above this level the known labels are complete.
        fillers: This many first labels are scored for every document, so that a ranking is never short.
        assigned: Whether the query is for the assigned reading.
    """

    known: Rows
    written: Rows
    rejected: Rows
    required: Rows
    chosen: Rows
    from_level: int
    fillers: int
    assigned: bool


class _Marks(NamedTuple):
    """Flags on each label. Each array stores a document's number, so that it need not be cleared between documents."""

    visited: np.ndarray
    known: np.ndarray
    written: np.ndarray
    rejected: np.ndarray
    eligible: np.ndarray
    ruled_out: np.ndarray


@kernel
def map_scores(
    old: WeightedRows, given: Given, steps: np.ndarray, tables: Tables
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, columns, scores and eligibility of `Predictions` in the new taxonomy."""
    size = len(tables.levels)
    unmarked = np.full(size, -1, np.int32)
    marks = _Marks(
        visited=unmarked.copy(),
        known=unmarked.copy(),
        written=unmarked.copy(),
        rejected=unmarked.copy(),
        eligible=unmarked.copy(),
        ruled_out=unmarked.copy(),
    )
    queue = np.empty(size, np.int32)
    own = np.empty(size)  # a label's own score
    closed = np.empty(size)  # the best score at or below it
    offsets = np.zeros(len(old.offsets), np.int64)
    columns = np.empty(size, np.int32)
    scores = np.empty(size)
    eligible = np.empty(size, np.bool_)
    count = 0
    for row in range(len(offsets) - 1):
        entries = slice(old.offsets[row], old.offsets[row + 1])
        scored = tables.targets[old.indices[entries]]
        labels = _relevant_labels(scored, given, row, tables, marks.visited, queue)
        own[labels] = _LEAST_SCORE
        for label, score in zip(scored, old.values[entries]):  # noqa: B905 (numba has no `strict`)
            if label >= 0:
                own[label] = max(own[label], score)
        _mark(_row(given.known, row), row, marks.known)
        _mark(_row(given.written, row), row, marks.written)
        _mark(_row(given.rejected, row), row, marks.rejected)
        _mark(tables.targets[_row(given.chosen, row)], row, marks.eligible)
        _close(labels, given, row, tables, marks, own, closed)
        _score_added(steps[row], row, tables, marks, own, closed)
        if count + len(labels) > len(columns):
            columns = np.concatenate((columns, columns))
            scores = np.concatenate((scores, scores))
            eligible = np.concatenate((eligible, eligible))
        for label in labels:
            is_settled = marks.written[label] == row or marks.rejected[label] == row or marks.ruled_out[label] == row
            if not is_settled and tables.levels[label] >= given.from_level:
                columns[count] = label
                scores[count] = own[label] if given.assigned else closed[label]
                eligible[count] = given.assigned or marks.eligible[label] == row
                count += 1
        offsets[row + 1] = count
    return offsets, columns[:count], scores[:count], eligible[:count]


@kernel
def _relevant_labels(
    scored: np.ndarray, given: Given, row: int, tables: Tables, visited: np.ndarray, queue: np.ndarray
) -> np.ndarray:
    """The scored, known, required, added and filling labels of a document, with their ancestors. Parents come first."""
    fillers = np.arange(given.fillers, dtype=np.int32)
    count = 0
    for labels in (scored, _row(given.known, row), _row(given.required, row), tables.added, fillers):
        count = _enqueue(labels, row, visited, queue, count)
    done = 0
    while done < count:
        count = _enqueue(_row(tables.parents, queue[done]), row, visited, queue, count)
        done += 1
    return np.sort(queue[:count])


@kernel
def _close(
    labels: np.ndarray, given: Given, row: int, tables: Tables, marks: _Marks, own: np.ndarray, closed: np.ndarray
) -> None:
    """Rule labels out from the top down, then pass scores and eligibility up to their parents."""
    for label in labels:
        is_known = marks.known[label] == row
        is_out = tables.levels[label] < given.from_level and not is_known
        is_out |= not given.assigned and marks.rejected[label] == row
        for parent in _row(tables.parents, label):
            is_out |= marks.ruled_out[parent] == row
        marks.ruled_out[label] = row if is_out else -1
        if is_out and not given.assigned:
            closed[label] = 0
        else:
            closed[label] = 1 if is_known else own[label]
    for label in labels[::-1]:
        for parent in _row(tables.parents, label):
            closed[parent] = max(closed[parent], closed[label])
            marks.eligible[parent] = max(marks.eligible[parent], marks.eligible[label])


@kernel
def _score_added(
    steps: np.ndarray, row: int, tables: Tables, marks: _Marks, own: np.ndarray, closed: np.ndarray
) -> None:
    """Score each added label by its step from its least likely parent."""
    for number, label in enumerate(tables.added):
        lowest = 1.0
        for parent in _row(tables.parents, label):
            lowest = min(lowest, float(closed[parent]))
        own[label] = max(lowest * steps[number], _LEAST_SCORE)
        closed[label] = max(closed[label], lowest * steps[number])
        marks.eligible[label] = row


@kernel
def _row(rows: Rows, row: int) -> np.ndarray:
    return rows.indices[rows.offsets[row] : rows.offsets[row + 1]]


@inner_kernel
def _mark(labels: np.ndarray, row: int, marks: np.ndarray) -> None:
    """Write a document's number at some labels. -1 is a removed label."""
    for label in labels:
        if label >= 0:
            marks[label] = row


@inner_kernel
def _enqueue(labels: np.ndarray, row: int, visited: np.ndarray, queue: np.ndarray, count: int) -> int:
    """Append the labels that this document has not yet visited to a queue of `count`. Gives its new length."""
    for label in labels:
        if label >= 0 and visited[label] != row:
            visited[label] = row
            queue[count] = label
            count += 1
    return count
