"""A corpus folder, and the measures of a ranking as assigned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from hiergraph import Corpus, InputError, Taxonomy, metrics
from hiergraph.datasets.dataset import json_rows

TASKS = ("tag", "half", "refine2", "refine3")
TOP_K = 20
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


def read(folder: Path, language: str = "en") -> Data:
    def files(stem: str) -> list[Path]:
        return [path for path in folder.glob("*.*") if path.name.lower().startswith(f"{stem}.")]

    def file(stem: str) -> Path:
        if len(found := files(stem)) != 1:
            raise InputError(f"{folder}: expected one file named {stem}.*, found {len(found)}")
        return found[0]

    vocabulary = next(folder.resolve().glob("vocabulary.ttl.gz"), None)
    taxonomy = Taxonomy.read(vocabulary, language=language) if vocabulary else Taxonomy.read(file("taxonomy"))
    train, test = (Corpus.read(file(split), taxonomy) for split in ("train", "test"))
    test.is_published_split = True  # the peers are measured on all of it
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
