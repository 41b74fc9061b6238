"""Cutting documents into batches by a budget."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import TypeVar

Item = TypeVar("Item")
# Tagging holds the features of this many characters or documents at once.
CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE = 5_000_000, 5000


def budget_runs(items: Iterable[Item], size: Callable[[Item], int], budget: int, most: int) -> Iterator[list[Item]]:
    """Consecutive runs of at most `most` items whose sizes fit the budget. An oversized item runs alone."""
    run: list[Item] = []
    used = 0
    for item in items:
        if run and (used + size(item) > budget or len(run) == most):
            yield run
            run, used = [], 0
        run.append(item)
        used += size(item)
    if run:
        yield run


def budget_slices(sizes: Iterable[int], budget: int, most: int) -> list[slice]:
    """The places of `budget_runs`."""
    ends = accumulate(map(len, budget_runs(sizes, int, budget, most)), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]
