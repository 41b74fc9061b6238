"""The files that compare.py and a worker exchange in a folder. It runs in both their environments.

A worker is started as `python WORKER FOLDER SYSTEM`. It reads the job, and leaves a result under the system's name.
"""

import json
import resource
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import scipy.sparse as sp

Costs = dict[str, float]


@dataclass
class Job:
    """What a peer is told. A label is its position in `ids`, which is also its column in the scores.

    Attributes:
        ids: Each label's id.
        names: Each label's name.
        parents: Each label's parents.
        vocabulary: A gzipped SKOS file in Turtle whose concepts are `ids`, if the corpus has one.
        language: The language of the texts and the names.
        texts: The training texts.
        labels: The labels of each training text.
        queries: The texts to score, by split. Tagging is timed on `test`.
    """

    ids: list[str]
    names: list[str]
    parents: list[list[int]]
    vocabulary: str | None
    language: str
    texts: list[str]
    labels: list[list[int]]
    queries: dict[str, list[str]]

    def write(self, folder: Path) -> None:
        (folder / "job.json").write_text(json.dumps(vars(self)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / "job.json").read_text()))


def write_result(folder: Path, system: str, scores: dict[str, sp.csr_matrix], costs: Costs) -> None:
    """Leave the scores of each split, and the costs `fit_s`, `docs_per_s` and `peak_mb`."""
    for split, matrix in scores.items():
        sp.save_npz(folder / f"{system}.{split}.npz", matrix, compressed=False)
    (folder / f"{system}.json").write_text(json.dumps(costs))


def read_scores(folder: Path, system: str, split: str) -> sp.csr_matrix:
    return sp.load_npz(folder / f"{system}.{split}.npz")


def read_costs(folder: Path, system: str) -> Costs:
    return json.loads((folder / f"{system}.json").read_text())


def peak_mb() -> int:
    """This process's peak memory. Linux's `getrusage` would also count what the parent held when it started us."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20  # macOS counts bytes
