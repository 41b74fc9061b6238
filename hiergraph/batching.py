"""Cutting documents into batches by a budget."""

from collections.abc import Iterable


def budget_slices(sizes: Iterable[int], budget: int, most: int) -> list[slice]:
    """Consecutive runs of at most `most` items whose sizes fit the budget. An oversized item runs alone."""
    slices, start, end, used = [], 0, 0, 0
    for size in sizes:
        if end > start and (used + size > budget or end - start == most):
            slices.append(slice(start, end))
            start, used = end, 0
        used += size
        end += 1
    return [*slices, slice(start, end)] if end > start else slices
