"""Timing and tables for the benchmarks."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


def timed(job: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def median_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """After one round to warm up. The jobs take turns, so that a slow spell hits them all."""
    times = [{name: timed(job)[1] for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in jobs}


def mean_and_deviation(values: Sequence[float], decimals: int = 3) -> str:
    """The mean of some runs, with their standard deviation where there are several."""
    mean = f"{statistics.mean(values):.{decimals}f}"
    return f"{mean} ± {statistics.stdev(values):.{decimals}f}" if len(values) > 1 else mean


class Cost(NamedTuple):
    """What a command took, and what it wrote to standard error."""

    seconds: float
    megabytes: int
    messages: str

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.megabytes:,} MB"


def run(*arguments: object) -> Cost:
    """Run a hiergraph command in a process of its own."""
    # A child's peak counts what it inherits, so a small process starts the command and reports.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "hiergraph", *map(str, arguments)]
    done, seconds = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(seconds, int(done.stdout.split()[-1]), done.stderr)


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    """Markdown, a row at a time. Fractions get three decimals."""
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
