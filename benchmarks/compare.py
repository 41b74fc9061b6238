"""Every model and the peers on some corpora: one table of accuracy, and one of speed and memory."""

import argparse
import json
import resource
import shlex
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from measure import median_seconds, print_table, timed

TASKS = ("tag", "half", "refine2", "refine3")
Figures = dict[str, dict[str, Any]]


def ours(corpus: Path, model: str, keep: Path | None) -> Figures:
    from hiergraph import InputError, Tagger, datasets, review

    data = datasets.read_folder(corpus)
    few = data.train.subset(range(min(len(data.train), 50)))
    Tagger(data.taxonomy, model=model, config={"epochs": 1}).fit(few, validation=few).suggest(few)  # compiles
    tagger, seconds = timed(lambda: Tagger(data.taxonomy, model=model).fit(data.train, validation=data.validation))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    tagging = median_seconds({"": lambda: tagger.predict(data.test.texts)}, rounds=5 if model == "hybrid" else 1)[""]
    costs, figures = {"fit_s": seconds, "docs_per_s": len(data.test) / tagging, "peak_mb": peak}, {}
    for task in TASKS:
        try:
            figures[task] = review.evaluate(tagger, data.test, task=task) | costs
        except InputError:  # the corpus has no such cases
            continue
    if keep:
        tagger.save(keep / f"{corpus.name}-{model}")
    return figures


def peer(corpus: Path, command: str) -> tuple[str, Figures]:
    words = [word.replace("{}", str(corpus)) for word in shlex.split(command)]
    lines = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    rows = [json.loads(line) for line in lines if line.startswith("{")]
    return rows[0]["peer"], {row["task"]: row for row in rows}


def accuracy(corpus: str, name: str, figures: Figures) -> dict[str, Any]:
    errors = [each["calibration_error"] for each in figures.values() if "calibration_error" in each]
    return {
        "corpus": f"`{corpus}`",
        "model": name,
        **{task: figures.get(task, {}).get("micro_f1", "") for task in TASKS},
        "macro-F1": figures["tag"]["macro_f1"],
        **{f"P@1 {task}": figures.get(task, {}).get("p@1", "") for task in TASKS[2:]},
        "ECE": max(errors, default=""),
        "inconsistent": f"{max(each['inconsistent'] for each in figures.values()):.0%}",
    }


def cost(corpus: str, name: str, figures: Figures) -> dict[str, Any]:
    titles = {"training, s": "fit_s", "peak MB": "peak_mb", "documents a second": "docs_per_s"}
    return {
        "corpus": f"`{corpus}`",
        "model": name,
        **{title: f"{figures['tag'][key]:,.0f}" for title, key in titles.items()},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="folders with taxonomy, train, val and test files")
    parser.add_argument("--models", nargs="*", default=["hybrid", "hvhmc", "hector"])
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        help="a command, with {} for the corpus, that prints a JSON line for each task with the keys peer, task, "
        "micro_f1, macro_f1, p@1, inconsistent, fit_s, docs_per_s and peak_mb",
    )
    parser.add_argument("--keep", type=Path, help="a folder to save the models in")
    args = parser.parse_args()
    results = []
    for folder in args.corpora:
        for model in args.models:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that the peak is this model's own
                results.append((folder.name, model, fresh.submit(ours, folder, model, args.keep).result()))
            print(accuracy(*results[-1]) | cost(*results[-1]), file=sys.stderr)
        results += [(folder.name, *peer(folder, command)) for command in args.peer]
    print_table(accuracy(*result) for result in results)
    print()
    print_table(cost(*result) for result in results)
