"""Our models and the peers on some corpora: tables of accuracy, of speed and memory, and of accuracy as assigned."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from measure import median_seconds, print_table, timed
from peers.exchange import Job, peak_mb, read_costs, read_scores

from hiergraph import Corpus, InputError, Tagger, Taxonomy, metrics, review
from hiergraph.datasets.dataset import json_rows
from hiergraph.inference.arguments import as_labelled
from hiergraph.scoring.cases import Cases, down_to, pose
from hiergraph.scoring.query import Task
from hiergraph.taxonomy import reach

TASKS = ("tag", "half", "refine2", "refine3")
THRESHOLDS = np.linspace(0.02, 0.8, 40)
TOP_K = 20
WORKERS = Path(__file__).resolve().parent / "peers"
# A peer's environment, which names its worker and its requirements, and the systems that it runs, in order.
PEERS = {
    "pecos": ("linear", ["pecos", "pecos-words", "pecos-native"]),
    "svm": ("linear", ["svm"]),
    "omikuji": ("linear", ["omikuji"]),
    "annif": ("annif", ["annif-omikuji", "annif-mllm", "annif-ensemble"]),
}
Figures = dict[str, dict[str, Any]]  # by task, with `assigned` as one more
Ranking = dict[str, float]  # a document's label ids and their scores, from the best down


@dataclass
class Data:
    """A corpus folder. `unseen` counts each test document's true labels that the taxonomy lacks."""

    taxonomy: Taxonomy
    vocabulary: Path | None
    train: Corpus
    validation: Corpus | None
    test: Corpus
    unseen: list[int]


def read(folder: Path, language: str) -> Data:
    def files(stem: str) -> list[Path]:
        return [path for path in folder.glob("*.*") if path.name.lower().startswith(f"{stem}.")]

    def file(stem: str) -> Path:
        if len(found := files(stem)) != 1:
            raise InputError(f"{folder}: expected one file named {stem}.*, found {len(found)}")
        return found[0]

    vocabulary = next(folder.resolve().glob("vocabulary.ttl.gz"), None)
    taxonomy = Taxonomy.read(vocabulary, language=language) if vocabulary else Taxonomy.read(file("taxonomy"))
    train, test = (Corpus.read(file(split), taxonomy) for split in ("train", "test"))
    validation = Corpus.read(file("val"), taxonomy) if files("val") else None
    rows = json_rows(file("test")) if ".json" in file("test").name.lower() else [{}] * len(test)
    return Data(taxonomy, vocabulary, train, validation, test, [int(row.get("unseen") or 0) for row in rows])


def score_assigned(data: Data, rankings: list[Ranking]) -> dict[str, float]:
    """Measure the best 20 labels against those that were written. Documents with no true label are left out."""
    taxonomy, rankings = data.taxonomy, [dict(list(each.items())[:TOP_K]) for each in rankings]
    hits, scores = np.zeros((len(data.test), TOP_K)), sp.dok_matrix((len(data.test), len(taxonomy)))
    for row, (ranking, labels) in enumerate(zip(rankings, data.test.labels, strict=True)):
        for rank, (label, score) in enumerate(ranking.items()):
            hits[row, rank], scores[row, taxonomy.column(label)] = label in labels, score
    truth = taxonomy.encode(data.test.labels, close=False)
    wanted = truth.getnnz(1) + data.unseen
    rows = np.flatnonzero(wanted)
    hits, wanted, gains = hits[rows], wanted[rows], 1 / np.log2(np.arange(TOP_K) + 2)
    return {
        "f1@5": np.mean(2 * hits[:, :5].sum(1) / (5 + wanted)),
        **{f"ndcg@{k}": np.mean(hits[:, :k] @ gains[:k] / gains.cumsum()[wanted.clip(max=k) - 1]) for k in (5, 20)},
        "calibration_error": metrics.calibration_error(truth[rows], scores.tocsr()[rows]),
    }


def parse_model(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and the settings in `NAME:KEY=VALUE,KEY=ITEM+ITEM`."""
    model, _, settings = spec.partition(":")
    config = {}
    for setting in filter(None, settings.split(",")):
        key, sign, value = setting.partition("=")
        if not sign:
            raise InputError(f"--models {spec}: expected KEY=VALUE, got {setting!r}")
        config[key] = value.split("+") if "+" in value else value
    return model, config


def ours(folder: Path, spec: str, language: str, keep: Path | None) -> Figures:
    data, (model, config) = read(folder, language), parse_model(spec)
    few, texts = data.train.subset(range(min(len(data.train), 50))), data.test.texts
    Tagger(data.taxonomy, model=model, config=config | {"epochs": 1}).fit(few, validation=few).suggest(few)  # compiles
    tagger = Tagger(data.taxonomy, model=model, config=config)
    _, seconds = timed(lambda: tagger.fit(data.train, validation=data.validation))
    costs = {"fit_s": seconds, "peak_mb": peak_mb()}
    if keep:
        tagger.save(keep / f"{folder.name}-{spec.replace('/', '_')}")
    jobs = {"closed": lambda: tagger.predict(texts), "assigned": lambda: tagger.predict(texts, assigned=True)}
    tagging = median_seconds(jobs, rounds=5 if model == "hybrid" else 1)
    closed, assigned = (costs | {"docs_per_s": len(texts) / tagging[reading]} for reading in jobs)
    rankings = [answer["scores"] for answer in tagger.suggest(texts, top_k=TOP_K, assigned=True)]
    figures = {"assigned": score_assigned(data, rankings) | assigned}
    for task in TASKS:
        with suppress(InputError):  # the corpus has no such cases
            figures[task] = review.evaluate(tagger, data.test, task=task) | closed
    return figures


def masked(task: Task, corpus: Corpus, scores: sp.csr_matrix) -> tuple[Cases, sp.csr_matrix]:
    """A task's cases, and a peer's scores without the labels that are known or that the known ones rule out."""
    taxonomy = corpus.taxonomy
    cases = pose(task, taxonomy, as_labelled(taxonomy, corpus), corpus.ids)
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


def peer(data: Data, name: str, python: Path, language: str, assigned: bool) -> Iterator[tuple[str, Figures]]:
    """Train a peer's systems on the labels as written, or else closed under ancestors, and score them likewise."""
    (environment, systems), taxonomy = PEERS[name], data.taxonomy
    splits = {"val": data.validation, "test": data.test} if not assigned else {"test": data.test}
    job = Job(
        ids=list(taxonomy.ids),
        names=list(taxonomy.names),
        parents=taxonomy.parents.tolil().rows.tolist(),
        vocabulary=data.vocabulary and str(data.vocabulary),
        language=language,
        texts=data.train.texts,
        labels=taxonomy.encode(data.train.labels, close=not assigned).tolil().rows.tolist(),
        queries={split: corpus.texts for split, corpus in splits.items()},
    )
    with tempfile.TemporaryDirectory() as temporary:
        job.write(folder := Path(temporary))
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


def compare(folder: Path, args: argparse.Namespace) -> Iterator[tuple[str, Figures]]:
    """Run everything on one corpus, one after the other."""
    for spec in args.models:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that the peak is this model's own
            figures = fresh.submit(ours, folder, spec, args.language, args.keep).result()
        yield spec, figures
    if args.peers:
        data, pythons = read(folder, args.language), dict(args.peer_python)
        for name in args.peers:
            environment = PEERS[name][0]
            readings = [True] if name == "annif" else [False, True] if args.peers_assigned else [False]
            for assigned in readings:
                if assigned or data.validation:
                    python = pythons.get(environment) or interpreter(environment)
                    yield from peer(data, name, python, args.language, assigned)
                else:
                    print(f"{folder.name}: skipped {name}, whose thresholds need a val split", file=sys.stderr)
    yield from (outside_peer(folder, command) for command in args.peer)


def accuracy(figures: Figures) -> dict[str, Any]:
    closed = [each for task, each in figures.items() if task != "assigned"]
    if "tag" not in figures:
        return {}
    return {
        **{task: figures.get(task, {}).get("micro_f1", "") for task in TASKS},
        "macro-F1": figures["tag"]["macro_f1"],
        **{f"P@1 {task}": figures.get(task, {}).get("p@1", "") for task in TASKS[2:]},
        "ECE": max((each["calibration_error"] for each in closed if "calibration_error" in each), default=""),
        "inconsistent": f"{max(each['inconsistent'] for each in closed):.0%}",
    }


def cost(figures: Figures) -> dict[str, Any]:
    titles = {"training, s": "fit_s", "peak MB": "peak_mb", "documents a second": "docs_per_s"}
    costs = figures.get("tag") or figures.get("assigned", {})
    return {title: f"{costs[key]:,.0f}" if key in costs else "" for title, key in titles.items()}


def as_assigned(figures: Figures) -> dict[str, Any]:
    titles = {"F1@5": "f1@5", "nDCG@5": "ndcg@5", "nDCG@20": "ndcg@20", "ECE": "calibration_error"}
    if not (found := figures.get("assigned")):
        return {}
    speed = {"documents a second": f"{found['docs_per_s']:,.0f}"}
    return {title: found.get(key, "") for title, key in titles.items()} | speed


def peer_python(argument: str) -> tuple[str, Path]:
    """The environment and the interpreter in `NAME=PATH`."""
    name, _, path = argument.partition("=")
    if name not in PEERS or not Path(path).expanduser().is_file():
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(PEERS)}, then = and the path of a Python")
    return PEERS[name][0], Path(path).expanduser().absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpora",
        nargs="+",
        type=Path,
        help="folders with taxonomy, train, test and perhaps val files; a vocabulary.ttl.gz replaces the taxonomy",
    )
    parser.add_argument(
        "--models",
        nargs="*",
        default=["hybrid", "hvhmc", "hector"],
        help="each a name, or a name with settings: NAME:KEY=VALUE,KEY=ITEM+ITEM",
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[], help="each is installed on first use")
    parser.add_argument(
        "--peers-assigned", action="store_true", help="also train pecos, svm and omikuji on the labels as assigned"
    )
    parser.add_argument(
        "--peer-python",
        action="append",
        type=peer_python,
        default=[],
        metavar="NAME=PATH",
        help="the Python of an existing environment for a peer; pecos, svm and omikuji share one",
    )
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        help="a command, with {} for the corpus, that prints a JSON line for each task with the keys peer, task, "
        "micro_f1, macro_f1, p@1, inconsistent, fit_s, docs_per_s and peak_mb",
    )
    parser.add_argument("--language", default="en", help="of the names in vocabulary.ttl.gz, and of Annif's stemmer")
    parser.add_argument("--keep", type=Path, help="a folder to save the models in")
    args = parser.parse_args()
    for spec in args.models:
        parse_model(spec)  # fails before any training
    tables: dict[Any, list[dict[str, Any]]] = {accuracy: [], cost: [], as_assigned: []}
    for folder in args.corpora:
        for name, figures in compare(folder, args):
            for columns, rows in tables.items():
                if cells := columns(figures):
                    rows.append({"corpus": f"`{folder.name}`", "model": name} | cells)
                    shown = {key: f"{cell:.3f}" if isinstance(cell, float) else cell for key, cell in rows[-1].items()}
                    print("; ".join(f"{key} {cell}" for key, cell in shown.items() if cell), file=sys.stderr)
    for rows in filter(None, tables.values()):
        print_table(rows)
        print()


if __name__ == "__main__":
    try:
        main()
    except (InputError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
