"""The batched, cached beam search beside a plain one that takes a document at a time, on a trained HECTOR."""

import argparse

import numpy as np
import torch
from measure import median_seconds, print_table

from hiergraph import Tagger, datasets
from hiergraph.layers.sparse import SparseRows

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("corpus")
parser.add_argument("--documents", type=int, default=256)
args = parser.parse_args()
torch.set_grad_enabled(False)

hector = Tagger.load(args.model, device="cpu").predictor_.scorer
taxonomy, decoder = hector.taxonomy, hector.decoder
tokens = hector.vocabulary.encode(datasets.read_folder(args.corpus).test.texts[: args.documents])
pooled = SparseRows.from_scipy(hector.tfidf.transform(tokens)) @ hector.bag.weight
memory, mask, condition = hector.encode(tokens, np.arange(len(tokens)), pooled)
children = [each.tolist() for each in np.split(taxonomy.children.indices, taxonomy.children.indptr[1:-1])]
top = np.flatnonzero(taxonomy.levels == 1).tolist()


def plain_search(row: int) -> torch.Tensor:
    """Each step decodes the document's open paths together, each from its start."""
    best, beams = [-np.inf] * len(taxonomy), [(0.0, [])]
    while beams:
        paths, rows = torch.tensor([path for _, path in beams], dtype=torch.long), [row] * len(beams)
        logs = decoder.predict(decoder(paths, memory[rows], mask[rows], None, condition[rows])[:, -1]).log_softmax(1)
        longer = []
        for (total, path), step in zip(beams, logs.numpy(), strict=True):
            for child in children[path[-1]] if path else top:
                best[child] = max(best[child], total + float(step[child]))
                if children[child]:
                    longer.append((total + float(step[child]), [*path, child]))
        beams = sorted(longer, reverse=True)[: hector.search.width]
    return torch.tensor(best)


searches = {
    "plain": lambda: torch.stack([plain_search(row) for row in range(len(tokens))]),
    "`BeamSearch`": lambda: hector.search(decoder.scorer(memory, mask, condition), len(tokens)),
}
torch.testing.assert_close(*(search() for search in searches.values()), atol=1e-3, rtol=0)
seconds = median_seconds(searches, rounds=3)
print_table(
    {"search": name, "documents a second": round(len(tokens) / each), "speed-up": f"{seconds['plain'] / each:.1f}"}
    for name, each in seconds.items()
)
