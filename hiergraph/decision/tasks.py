"""The tasks, posed from labelled documents."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hiergraph.errors import InputError
from hiergraph.models.protocol import Query
from hiergraph.taxonomy import Taxonomy, reach


@dataclass
class Cases:
    """The documents that have something to find, what they are given, and what there is to find."""

    rows: np.ndarray
    query: Query
    truth: sp.csr_matrix
    limits: np.ndarray


def pose(task: str, taxonomy: Taxonomy, labels: sp.csr_matrix, limits: np.ndarray, ids: Sequence[object]) -> Cases:
    """`tag` gives nothing, `refineL` the levels above L, and `half` half of the most specific labels."""
    number = task_number(task, taxonomy)
    if number == 1:
        known = _half(taxonomy, labels, ids)
        return cases_from(taxonomy, labels, limits, known, 1, known.getnnz(1) > 0)
    level = max(number, 1)
    return cases_from(taxonomy, labels, limits, down_to(taxonomy, labels, np.full(len(limits), level - 1)), level)


def task_number(task: str, taxonomy: Taxonomy) -> int:
    """As in `Query.tasks`."""
    match = re.fullmatch(r"tag|half|refine(\d{1,3})", task.lower())
    if not match:
        raise InputError(f"unknown task {task!r}; the tasks are tag, half, refine2, refine3 and so on")
    level = check_level(int(match[1] or 1), taxonomy)
    return level if level > 1 else int(match[0] == "half")


def cases_from(
    taxonomy: Taxonomy,
    labels: sp.csr_matrix,
    limits: np.ndarray,
    known: sp.csr_matrix,
    level: int,
    usable: np.ndarray | bool = True,
) -> Cases:
    truth = down_to(taxonomy, labels > known, limits)
    rows = np.flatnonzero((truth.getnnz(1) > 0) & usable)
    return Cases(rows, Query.given(known[rows], level), truth[rows], limits[rows])


def check_level(level: int, taxonomy: Taxonomy) -> int:
    if not isinstance(level, int | np.integer) or not 1 <= level <= taxonomy.depth:
        raise InputError(f"cannot start from level {level!r}: the taxonomy has the levels 1 to {taxonomy.depth}")
    return int(level)


def down_to(taxonomy: Taxonomy, matrix: sp.csr_matrix, limits: np.ndarray) -> sp.csr_matrix:
    """Each row without the labels that are deeper than its limit."""
    matrix = matrix.copy()
    matrix.data[taxonomy.levels[matrix.indices] > np.repeat(limits, np.diff(matrix.indptr))] = 0
    matrix.eliminate_zeros()
    return matrix


def most_specific(taxonomy: Taxonomy, labels: sp.csr_matrix) -> sp.csr_matrix:
    """The labels without those that are a parent of another in their row."""
    return (labels > (labels @ taxonomy.parents)).sorted_indices()


def _half(taxonomy: Taxonomy, labels: sp.csr_matrix, ids: Sequence[object]) -> sp.csr_matrix:
    ends = most_specific(taxonomy, labels)
    for id, start, stop in zip(ids, ends.indptr, ends.indptr[1:], strict=False):
        # A checksum stands in for chance, so that every tool can pose the same cases.
        keys = [
            zlib.crc32(f"{id} {taxonomy.ids[column]}".encode(errors="replace")) for column in ends.indices[start:stop]
        ]
        ends.data[start + np.argsort(keys)[len(keys) // 2 :]] = False
    ends.eliminate_zeros()
    return reach(ends, taxonomy.parents)
