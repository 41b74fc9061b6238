"""The `Dataset` class, and helpers that the dataset readers share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.errors import Problems
from hiergraph.io.tables.jsonl import read_objects
from hiergraph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


@dataclass
class Dataset:
    """A taxonomy and its `train`, `validation` and `test` corpora."""

    taxonomy: Taxonomy
    train: Corpus
    validation: Corpus
    test: Corpus

    def graphs(self) -> dict[str, HeteroData]:
        """Build PyG graphs from the taxonomy and the training split.

        Returns:
            The graphs `taxonomy`, `core` and `documents`, from `Taxonomy.to_heterodata`, `core_graph` and
                `document_graph`. Word nodes have a `name`.
        """
        from hiergraph.graphs import core_graph, document_graph
        from hiergraph.text import Tfidf, Vocabulary

        vocabulary, tokens = Vocabulary.fit(self.train.texts)
        core = core_graph(tokens, self.taxonomy.encode(self.train.labels), len(vocabulary))
        documents = document_graph(Tfidf.fit(tokens, len(vocabulary)).transform(tokens))
        core["word"].name = documents["word"].name = vocabulary.words
        return {"taxonomy": self.taxonomy.to_heterodata(), "core": core, "documents": documents}


def json_rows(path: Path, *keys: str) -> Iterator[dict[str, Any]]:
    """Yield the objects of a JSON or JSON Lines file. Any that lack one of the keys raise an error at the end."""
    problems = Problems(path)
    for row in read_objects(path, problems):
        if missing := [key for key in keys if key not in row.header]:
            problems.add(row.where, f"no field {missing[0]!r}")
        else:
            yield dict(zip(row.header, row.values, strict=True))
    problems.check()


def seeded_split(corpus: Corpus, validation: float, test: float) -> Dataset:
    """Shuffle and split a corpus, the same way on every machine: numpy keeps `RandomState`'s stream fixed."""
    order = np.random.RandomState(0).permutation(len(corpus))
    ends = [round(len(order) * (1 - validation - test)), round(len(order) * (1 - test))]
    return Dataset(corpus.taxonomy, *(corpus.subset(rows) for rows in np.split(order, ends)))
