"""Run a peer in its own environment, and score its answers as ours are scored."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from corpora import TASKS, TOP_K, Data, Figures, Ranking, score_assigned
from peers.exchange import Job, read_costs, read_scores

from hiergraph import Corpus, InputError, Taxonomy, metrics
from hiergraph.inference.arguments import as_labelled
from hiergraph.scoring.cases import Cases, down_to, pose
from hiergraph.scoring.query import Task
from hiergraph.taxonomy import reach

THRESHOLDS = np.linspace(0.02, 0.8, 40)
WORKERS = Path(__file__).resolve().parent / "peers"
# A peer's environment, which names its worker and its requirements, and the systems that it runs, in order.
PEERS = {
    "pecos": ("linear", ["pecos", "pecos-words"]),
    "pecos-native": ("linear", ["pecos-native"]),
    "svm": ("linear", ["svm"]),
    "omikuji": ("linear", ["omikuji"]),
    "annif": ("annif", ["annif-omikuji", "annif-mllm", "annif-ensemble"]),
}


def masked(task: Task, corpus: Corpus, scores: sp.csr_matrix) -> tuple[Cases, sp.csr_matrix]:
    """A task's cases, and a peer's scores without the labels that are known or that the known ones rule out."""
    taxonomy = corpus.taxonomy
    cases = pose(task, as_labelled(taxonomy, corpus))
    scores, known = scores[cases.rows], cases.query.known
    if task.from_level > 1:  # a label stays if all its ancestors above that level are known
        lineages = reach(sp.identity(len(taxonomy), bool, "csr"), taxonomy.parents)
        needed = down_to(taxonomy, lineages, np.full(len(taxonomy), task.from_level - 1))
        met = known.astype(np.int32) @ needed.T
        met.data = met.data == needed.getnnz(1)[met.indices]
        scores = scores.multiply(met)
    return cases, down_to(taxonomy, scores - scores.multiply(known), cases.limits)


def score_closed(name: str, data: Data, validation: sp.csr_matrix, test: sp.csr_matrix) -> dict[str, float]:
    """A peer's figures in a task, at the threshold with the best micro-F1 on the validation split."""
    task = Task.parse(name, data.taxonomy)
    (held, held_scores), (cases, scores) = masked(task, data.validation, validation), masked(task, data.test, test)
    if not len(held.rows) or not len(cases.rows):
        raise InputError(f"no document has a label to find in the task {name!r}")
    chosen = scores > max(THRESHOLDS, key=lambda cut: metrics.f1_scores(held.truth, held_scores > cut)["micro_f1"])
    return {
        **metrics.f1_scores(cases.truth, chosen),
        **metrics.ranking_scores(cases.truth, scores, ks=[1]),
        "inconsistent": metrics.inconsistent_share(chosen + cases.query.known, data.taxonomy.parents),
    }


def ranked(taxonomy: Taxonomy, row: sp.csr_matrix) -> Ranking:
    return {taxonomy.ids[row.indices[at]]: row.data[at] for at in np.argsort(-row.data, kind="stable")[:TOP_K]}


def interpreter(environment: str) -> Path:
    """The Python of a peers' environment, which is built on first use and again when its pins change."""
    home, pins = WORKERS / f".venv-{environment}", WORKERS / f"requirements-{environment}.txt"
    python, installed = home / "bin" / "python", home / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"installing {pins.name} into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--no-deps", "-r", pins], stdout=sys.stderr, check=True)
        installed.write_text(pins.read_text())
    return python


def write_job(data: Data, language: str, folder: Path, assigned: bool) -> list[str]:
    """Leave a corpus for the workers, with its labels as written or else closed. Gives the splits to score."""
    taxonomy = data.taxonomy
    splits = {"val": data.validation, "test": data.test} if not assigned else {"test": data.test}
    Job(
        ids=list(taxonomy.ids),
        names=list(taxonomy.names),
        parents=taxonomy.parents.tolil().rows.tolist(),
        vocabulary=data.vocabulary and str(data.vocabulary),
        language=language,
        texts=data.train.texts,
        labels=taxonomy.encode(data.train.labels, close=not assigned).tolil().rows.tolist(),
        queries={split: corpus.texts for split, corpus in splits.items()},
    ).write(folder)
    return list(splits)


def peer(data: Data, name: str, python: Path, language: str, assigned: bool) -> Iterator[tuple[str, Figures]]:
    """Train a peer's systems on the labels as written, or else closed under ancestors, and score them likewise."""
    (environment, systems), taxonomy = PEERS[name], data.taxonomy
    with tempfile.TemporaryDirectory() as temporary:
        splits = write_job(data, language, folder := Path(temporary), assigned)
        for system in systems:
            command = [python, WORKERS / f"{environment}_worker.py", folder, system]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                sys.exit(f"{done.stderr}{system} failed with status {done.returncode}")
            costs, scores = read_costs(folder, system), [read_scores(folder, system, split) for split in splits]
            figures = {}
            if assigned:
                figures["assigned"] = score_assigned(data, [ranked(taxonomy, row) for row in scores[0]]) | costs
            for task in () if assigned else TASKS:
                with suppress(InputError):  # the corpus has no such cases
                    figures[task] = score_closed(task, data, *scores) | costs
            yield system if environment == "annif" or not assigned else f"{system}, assigned", figures


def outside_peer(folder: Path, command: str) -> tuple[str, Figures]:
    words = [word.replace("{}", str(folder)) for word in shlex.split(command)]
    lines = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    rows = [json.loads(line) for line in lines if line.startswith("{")]
    return rows[0]["peer"], {row["task"]: row for row in rows}
