"""Train HECTOR, and refine the test documents from each level, as its paper does."""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hiergraph import InputError, Tagger, datasets, review

COLUMNS = {
    **{"P@1": "p@1", "P@3": "p@3", "nDCG@3": "ndcg@3", "nDCG@5": "ndcg@5", "micro-F1": "micro_f1"},
    # The paper's macro-F1 is the harmonic mean of macro precision and macro recall.
    **{"macro-F1 (paper's)": "macro_f1_harmonic", "macro-F1 (mean)": "macro_f1"},
}
# Figures from Tables 2 to 7 of Ostapuk et al. (2024). Table 3's second block headed PubMed is EURLex.
PAPER = Path(__file__).with_name("hector_figures.csv")

parser = argparse.ArgumentParser(description=__doc__)
source = parser.add_mutually_exclusive_group()
source.add_argument("--data", metavar="FOLDER", help="a folder with taxonomy, train, val and test files")
source.add_argument("--dataset", default="docstrings", type=str.lower, choices=datasets.NAMES)
parser.add_argument("--variant", default="full", help="full, 300_300, unismooth or one_path")
parser.add_argument("--preset", default="small", help="small or paper")
parser.add_argument("--vectors", metavar="FILE", help="word vectors, such as glove.840B.300d.txt")
parser.add_argument("--epochs", type=int)
parser.add_argument("--seeds", type=int, default=1, metavar="N", help="give the mean and deviation of N runs")
parser.add_argument("--figures", metavar="FILE.png", help="draw the labels and the F1 by level, as in Figures 4 and 5")
args = parser.parse_args()


def run(data, seed):
    """The figures of one training, as an array of starting levels by columns."""
    config = {"variant": args.variant, "preset": args.preset, "vectors": args.vectors}
    config |= {"epochs": args.epochs} if args.epochs else {}
    tagger = Tagger(data.taxonomy, model="hector", config=config, seed=seed, verbose=True)
    tagger.fit(data.train, validation=data.validation)
    deepest = max(data.taxonomy.level(label) for labels in data.test.labels for label in labels)
    by_level = (review.evaluate(tagger, data.test, task=f"refine{level}") for level in range(1, deepest + 1))
    return [[figures[key] for key in COLUMNS.values()] for figures in by_level]


def show(title, cells):
    print(f"{title:32}" + "".join(f"{cell:>20}" for cell in cells).rstrip())


def draw(taxonomy, runs, quoted):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    labels, *panels = figure.subplots(1, 3)
    labels.bar(range(1, taxonomy.depth + 1), taxonomy.summary()["labels_by_level"])
    labels.set(xlabel="level", ylabel="labels", xticks=range(1, taxonomy.depth + 1))
    levels = range(1, runs.shape[1] + 1)
    for axes, title in zip(panels, ("micro-F1", "macro-F1 (paper's)"), strict=True):
        key, ours = COLUMNS[title], runs[:, :, list(COLUMNS).index(title)]
        for model in dict.fromkeys(row["model"] for row in quoted if row[key]):
            points = [(int(row["level"]), float(row[key])) for row in quoted if row["model"] == model]
            axes.plot(*zip(*points, strict=True), "--", label=f"{model}, the paper")
        deviations = ours.std(0, ddof=1) if len(ours) > 1 else None
        axes.errorbar(levels, ours.mean(0), deviations, color="black", marker="o", label="this run")
        axes.set(xlabel="refining from level", ylabel=title, xticks=levels)
    panels[-1].legend(fontsize="small")
    figure.savefig(args.figures, dpi=120)


if args.seeds < 1:
    parser.error("--seeds must be 1 or more")
try:
    data = datasets.read_folder(args.data) if args.data else datasets.load(args.dataset)
    runs = np.array([run(data, seed) for seed in range(args.seeds)])
except InputError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)

with PAPER.open() as file:
    quoted = [row for row in csv.DictReader(file) if not args.data and row["dataset"] == args.dataset]
show("from level", COLUMNS)
for level, figures in enumerate(runs.transpose(1, 2, 0), 1):
    cells = (f"{each.mean():.4f}" + (f" ± {each.std(ddof=1):.4f}" if len(each) > 1 else "") for each in figures)
    show(f"{level}, this run", cells)
    for row in (row for row in quoted if int(row["level"]) == level):
        show(f"{level}, the paper's {row['model']}", (row.get(key, "") for key in COLUMNS.values()))
if args.figures:
    draw(data.taxonomy, runs, quoted)
