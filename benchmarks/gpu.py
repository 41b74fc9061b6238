"""On a GPU: an HVHMC epoch beside the same model on stock GCNConv in fp32, and HECTOR at the paper's size."""

import argparse
import statistics
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import torch
from measure import print_table

from hiergraph import Tagger, datasets, review

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--hector-epochs", type=int, default=10)
parser.add_argument("--documents", type=int, help="use this many documents of each split only")
parser.add_argument("--device", default="cuda")
args = parser.parse_args()
data = datasets.read_folder(args.corpus)
train, validation, test = (
    each.subset(range(len(each))[: args.documents]) for each in (data.train, data.validation, data.test)
)


def row(title: str, model: str, task: str, **config: Any) -> dict[str, Any]:
    tagger = Tagger(data.taxonomy, model=model, config=config, device=args.device).fit(train, validation=validation)
    seconds = statistics.median(epoch["seconds"] for epoch in tagger.history_)
    figures = {"epoch, s": seconds, "documents a second": round(len(train) / seconds), "task": task}
    return {"model": title, **figures, "P@1": review.evaluate(tagger, test, task=task)["p@1"]}


def rows() -> Iterator[dict[str, Any]]:
    yield row("HVHMC", "hvhmc", "tag", epochs=3)
    with patch("hiergraph.training.run.Run.autocast", lambda _: nullcontext()):
        result = row("HVHMC on `GCNConv`, whole graph, fp32", "hvhmc", "tag", epochs=3, fan_out=None, conv="GCNConv")
    yield result
    yield row("HECTOR, `preset=paper`", "hector", "refine2", preset="paper", epochs=args.hector_epochs)


print(torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU", end="\n\n")
print_table(rows())
