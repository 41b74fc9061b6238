"""Train HECTOR, and refine the test documents from each level, as its paper does."""

import argparse
import sys

from hiergraph import InputError, Tagger, datasets, review

COLUMNS = {
    **{"P@1": "p@1", "P@3": "p@3", "nDCG@3": "ndcg@3", "nDCG@5": "ndcg@5", "micro-F1": "micro_f1"},
    # The paper's macro-F1 is the harmonic mean of macro precision and macro recall.
    **{"macro-F1 (paper's)": "macro_f1_harmonic", "macro-F1 (mean)": "macro_f1"},
}
# The first six columns for each starting level, quoted from the paper's Tables 2 and 4 to 6.
PAPER = {
    "mag-cs": {
        2: (0.8917, 0.5931, 0.8530, 0.8527, 0.7416, 0.4025),
        3: (0.8818, 0.5141, 0.8745, 0.8885, 0.7343, 0.5035),
        4: (0.8494, 0.4390, 0.8961, 0.9140, 0.7317, 0.6049),
        5: (0.8946, 0.3526, 0.9292, 0.9370, 0.7848, 0.6516),
    },
    "pubmed": {
        2: (0.9753, 0.9436, 0.9554, 0.9392, 0.7989, 0.3899),
        3: (0.9754, 0.9363, 0.9589, 0.9468, 0.8369, 0.4483),
        4: (0.9711, 0.9294, 0.9601, 0.9523, 0.8683, 0.4895),
        5: (0.9788, 0.9359, 0.9711, 0.9610, 0.8958, 0.4994),
    },
    "eurlex": {
        2: (0.9861, 0.9419, 0.9691, 0.9563, 0.8680, 0.7346),
        3: (0.9579, 0.6034, 0.9506, 0.9595, 0.8627, 0.7575),
        4: (0.9177, 0.3991, 0.9542, 0.9583, 0.8495, 0.7988),
        5: (0.9989, 0.3483, 0.9978, 0.9978, 0.9667, 0.8832),
    },
}

parser = argparse.ArgumentParser(description=__doc__)
source = parser.add_mutually_exclusive_group()
source.add_argument("--data", metavar="FOLDER", help="a folder with taxonomy, train, val and test files")
source.add_argument("--dataset", default="docstrings", type=str.lower, choices=datasets.NAMES)
parser.add_argument("--variant", default="full", help="full, 300_300, unismooth or one_path")
parser.add_argument("--preset", default="small", help="small or paper")
parser.add_argument("--epochs", type=int)
args = parser.parse_args()

try:
    data = datasets.read_folder(args.data) if args.data else datasets.load(args.dataset)
    config = {"variant": args.variant, "preset": args.preset} | ({"epochs": args.epochs} if args.epochs else {})
    tagger = Tagger(data.taxonomy, model="hector", config=config, verbose=True)
    tagger.fit(data.train, validation=data.validation)
except InputError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)


def show(title, row):
    print(f"{title:20}" + "".join(f"{figure:{len(name) + 5}.4f}" for name, figure in zip(COLUMNS, row, strict=False)))


print(f"{'from level':20}" + "".join(f"     {name}" for name in COLUMNS))
deepest = max(data.taxonomy.level(label) for labels in data.test.labels for label in labels)
for level in range(1, deepest + 1):
    figures = review.evaluate(tagger, data.test, task=f"refine{level}")
    show(f"{level}, this run", [figures[key] for key in COLUMNS.values()])
    if not args.data and level in PAPER.get(args.dataset, {}):
        show(f"{level}, the paper", PAPER[args.dataset][level])
