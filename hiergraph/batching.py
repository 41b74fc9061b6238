"""Cutting documents into batches by a budget."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import TypeVar

Item = TypeVar("Item")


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
    """The slices that `budget_runs` would cut items of these sizes into."""
    ends = accumulate(map(len, budget_runs(sizes, int, budget, most)), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]
