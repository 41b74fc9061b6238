"""Timing and tables for the benchmarks."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

Result = TypeVar("Result")


def timed(job: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def median_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """After one round to warm up. The jobs take turns, so that a slow spell hits them all."""
    times = [{name: timed(job)[1] for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in jobs}


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    """Markdown, a row at a time. Fractions get three decimals."""
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
