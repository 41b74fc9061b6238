"""One model under several settings, side by side: the papers' ablations, or the loader against the whole graph."""

import argparse
import statistics
from typing import Any

from measure import print_table, timed

from hiergraph import Tagger, datasets, review

ABLATIONS = {
    "hvhmc": [
        *(f"variant={name}" for name in ("full", "neg", "no_horizontal", "no_vertical", "pur", "tight", "no_graph")),
        "horizontal=literal,skip=false",
        "fan_out=none",
    ],
    "hector": [
        *(f"variant={name}" for name in ("full", "300_300", "unismooth", "one_path")),
        "label_graph=true",
        "pooled=false",
    ],
    "hybrid": ["graph=false", "graph=true", "names=false"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("model")
parser.add_argument("settings", nargs="*", help="KEY=VALUE,KEY=VALUE for each row; by default the model's ablations")
parser.add_argument("--task", default="tag")
parser.add_argument("--documents", type=int, help="train on this many documents only")
args = parser.parse_args()
data = datasets.read_folder(args.corpus)
train = data.train.subset(range(len(data.train))[: args.documents])


def row(settings: str) -> dict[str, Any]:
    tagger = Tagger(data.taxonomy, model=args.model, config=dict(pair.split("=") for pair in settings.split(",")))
    _, seconds = timed(lambda: tagger.fit(train, validation=data.validation))
    figures = review.evaluate(tagger, data.test, task=args.task)
    return {
        "settings": f"`{settings}`",
        "micro-F1": f"{figures['micro_f1']:.4f}",
        "macro-F1": figures["macro_f1"],
        "P@1": figures["p@1"],
        "epoch, s": f"{statistics.median(epoch['seconds'] for epoch in tagger.history_):.1f}",
        "training, s": round(seconds),
    }


print_table(map(row, args.settings or ABLATIONS[args.model]))
