"""Train HVHMC on AAPD, and print its figures beside the paper's."""

import argparse
import sys

from sklearn.model_selection import ParameterGrid, ParameterSampler

from hiergraph import InputError, Tagger, datasets, review

# Precision, recall and F1 in percent, quoted from the paper.
PAPER = {
    "aapd": {
        "Table 2: Clus-HMC": (56.1, 51.2, 53.5),
        "Table 2: HMC-LMLP": (86.4, 70.5, 77.7),
        "Table 2: HMCN-R": (86.3, 66.8, 75.3),
        "Table 2: HMCN-F": (86.6, 65.9, 74.9),
        "Table 2: HARNN": (86.8, 72.3, 78.8),
        "Table 2: HVHMC": (87.1, 74.8, 80.5),
        "Table 2: HVHMC-NEG": (87.4, 76.2, 81.4),
        "Table 6: without horizontal": (86.5, 74.2, 79.9),
        "Table 6: without vertical": (87.1, 72.6, 79.3),
        "Table 6: Pur": (86.5, 71.9, 78.6),
    },
    "patent": {
        "Table 3: Clus-HMC": (41.9, 34.5, 37.9),
        "Table 3: HMC-LMLP": (69.2, 38.0, 49.0),
        "Table 3: HMCN-R": (68.4, 39.5, 50.1),
        "Table 3: HMCN-F": (70.4, 37.6, 49.1),
        "Table 3: HARNN": (74.2, 42.5, 54.1),
        "Table 3: HVHMC": (73.3, 44.2, 54.4),
    },
    "wos-46985": {
        "Table 4: Clus-HMC": (47.1, 50.1, 48.6),
        "Table 4: HMC-LMLP": (70.3, 66.0, 68.1),
        "Table 4: HMCN-R": (68.4, 63.1, 65.6),
        "Table 4: HMCN-F": (69.6, 65.3, 67.4),
        "Table 4: HARNN": (72.5, 74.1, 73.3),
        "Table 4: HVHMC": (77.9, 74.0, 74.3),
        "Table 4: HVHMC-NEG": (77.9, 74.1, 74.3),
    },
}
PAPER_NEAREST = {"aapd": (86.5, 84.2, 89.9, 74.8), "wos-46985": (87.1, 88.6, 89.3, 74.0)}
# The paper's λs, β, λ and learning rate.
GRID = {
    "sharpness": [0.4, 0.5, 0.6, 0.7],
    "beta": [0.3, 0.4, 0.5, 0.6, 0.7],
    "weight_decay": [0.4, 0.5, 0.6, 0.7, 0.8],
    "learning_rate": [1e-4, 5e-4, 1e-3, 5e-3],
}

parser = argparse.ArgumentParser(description=__doc__)
source = parser.add_mutually_exclusive_group()
source.add_argument("--data", metavar="FOLDER", help="a folder with taxonomy, train, val and test files")
source.add_argument("--dataset", default="aapd", type=str.lower, choices=datasets.NAMES)
parser.add_argument("--variant", default="full", help="full, neg, no_horizontal, no_vertical, pur, tight or no_graph")
parser.add_argument("--grid", nargs="?", const=400, type=int, metavar="N", help="search N of the paper's 400 settings")
parser.add_argument("--heatmap", metavar="FILE.png", help="draw the correlations of the top level, as in Figure 4")
parser.add_argument("--epochs", type=int)
args = parser.parse_args()


def load():
    """The data, and its name if it is a published dataset."""
    if args.data:
        return datasets.read_folder(args.data), None
    try:
        return datasets.load(args.dataset), args.dataset
    except datasets.DownloadError as error:
        print(f"The download failed: {error}")
        print("Running on the built-in corpus instead, with no comparison with the paper.")
        return datasets.load("docstrings"), None


def train(data, settings):
    config = {"variant": args.variant, "epochs": args.epochs, **settings}
    tagger = Tagger(data.taxonomy, model="hvhmc", config=config, verbose=not args.grid)
    return tagger.fit(data.train, validation=data.validation)


def search(data):
    best, best_f1 = None, -1
    for settings in ParameterSampler(GRID, min(args.grid, len(ParameterGrid(GRID))), random_state=0):
        tagger = train(data, settings)
        f1 = tagger.score(data.validation)
        print(f"validation micro-F1 {f1:.4f} with {settings}")
        if f1 > best_f1:
            best, best_f1 = tagger, f1
    return best


try:
    data, name = load()
    tagger = search(data) if args.grid else train(data, {})
    if args.heatmap:
        review.plot_correlations(tagger, args.heatmap)
except InputError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)


def show(title, columns, rows):
    print(f"\n{title:32}" + "".join(f"{column:>10}" for column in columns))
    for heading, row in rows.items():
        print(f"{heading:32}" + "".join(f"{figure:10.1f}" for figure in row))


figures, run = review.evaluate(tagger, data.test), f"this run: {args.variant}"
ours = [100 * figures[f"micro_{kind}"] for kind in ("precision", "recall", "f1")]
show("test split", ("precision", "recall", "micro-F1"), {**PAPER.get(name, {}), run: ours})
recalls = review.nearest_recall(tagger, data.test)
quoted = {"Table 5: HVHMC": PAPER_NEAREST[name]} if name in PAPER_NEAREST else {}
show("recall, nearest documents", recalls, {**quoted, run: [100 * each for each in recalls.values()]})
