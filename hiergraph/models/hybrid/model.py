"""`hybrid` as it tags."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hiergraph.batching import budget_slices
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.candidates import select
from hiergraph.models.hybrid.config import HybridConfig
from hiergraph.models.hybrid.dense_walk import DenseWalk
from hiergraph.models.hybrid.drills import known_bag
from hiergraph.models.hybrid.lexical_index import LexicalIndex, build_index
from hiergraph.models.hybrid.reader import Arrays, Reader, Reading
from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.hybrid.walk import Bounds, Ground, walk
from hiergraph.models.protocol import MOST_CANDIDATES, Course, Evidence, Examples, Model, Query
from hiergraph.native import threaded
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Vocabulary
from hiergraph.text.encoders import Encoder

# Tagging, completing, and refining from the levels 2, 3, 4 and 5 or deeper.
_TASKS = 6
# Small enough for one thread's share to stay in its cache.
_CHUNK_CHARACTERS, _CHUNK_DOCUMENTS = 500_000, 512
_DENSE_CELLS = 100_000_000


class _Chunk(NamedTuple):
    rows: slice
    reading: Reading
    cut: int


class Hybrid(Model):
    """A lexical and a neural expert score each step of a walk down the taxonomy."""

    config_type = HybridConfig
    config: HybridConfig
    floor = 0.03
    words: Tensor
    outputs: Tensor
    biases: Tensor
    known: Tensor

    def __init__(self, taxonomy: Taxonomy, config: HybridConfig, vocabulary: Vocabulary, arrays: Arrays) -> None:
        super().__init__(taxonomy, config, vocabulary, arrays)
        self.routes = Routes(taxonomy, arrays["routes.offsets"], arrays["routes.parents"])
        self.reader = Reader(arrays, self.routes, config.embedded_words, config.bigram_weight)
        dim, nodes = config.dim, self.routes.root
        self.register_buffer("words", torch.zeros(len(self.reader.embedded.idf), dim))
        self.encoder = Encoder(arrays["encoder"], config.finetune, config.encoder_cache) if config.encoder else None
        if self.encoder is not None:
            self.project = nn.Linear(self.encoder.dim, dim, bias=False)
        self.register_buffer("outputs", torch.zeros(nodes, dim + (self.encoder.dim if self.encoder else 0)))
        self.register_buffer("biases", torch.zeros(nodes))
        self.register_buffer("known", torch.zeros(nodes, dim))
        self.tasks = nn.Embedding.from_pretrained(torch.zeros(_TASKS, dim), freeze=False)
        self.norm, self.dropout = nn.LayerNorm(dim), Dropout(config.dropout)
        self.mlp = nn.Sequential(nn.Linear(dim, dim), nn.GELU(), Dropout(config.dropout), nn.Linear(dim, dim))
        self._dense: DenseWalk | None = None

    @classmethod
    def prepare(cls, taxonomy: Taxonomy, config: HybridConfig, examples: Examples, device: torch.device) -> Course:
        from hiergraph.models.hybrid.course import HybridCourse  # which builds this class

        return HybridCourse(taxonomy, config, examples, device).to(device)

    def forward(self, documents: Tensor, known: Tensor | None, tasks: Tensor, encoded: Tensor | None) -> Tensor:
        """The vector whose product with a node's output embedding is the neural logit of the step to that node."""
        x = self.norm(documents) + self.tasks(tasks.clamp(max=_TASKS - 1))
        if known is not None:
            x = x.add(known, alpha=self.config.dim**0.5)
        if encoded is None:
            return self.dropout(x + self.mlp(x))
        encoded = self.dropout(encoded * encoded.size(1) ** 0.5)
        x = x + self.project(encoded)
        return torch.cat([self.dropout(x + self.mlp(x)), encoded], 1)

    def weigh(self, texts: Sequence[str], query: Query) -> Evidence:
        def read(rows: slice) -> _Chunk:
            tokens = self.vocabulary.encode(texts[rows])
            return _Chunk(rows, self.reader.read(tokens), tokens.cut)

        chunks = threaded(read, budget_slices(map(len, texts), _CHUNK_CHARACTERS, _CHUNK_DOCUMENTS))
        query = replace(query, known=self.routes.widen(query.known))
        known, tasks = known_bag(query.known), torch.from_numpy(query.tasks).to(self.device)
        hidden = [self._hidden(texts, chunk, known, tasks) for chunk in chunks]
        walk_all = self._walk_natively if self.device.type == "cpu" else self._walk_densely
        return Evidence.join(walk_all(chunks, hidden, query), sum(chunk.cut for chunk in chunks))

    def _hidden(self, texts: Sequence[str], chunk: _Chunk, known: sp.csr_matrix, tasks: Tensor) -> Tensor:
        documents = SparseRows.from_scipy(chunk.reading.words, self.device) @ self.words
        labels = SparseRows.from_scipy(known[chunk.rows], self.device) @ self.known if known.nnz else None
        encoded = None if self.encoder is None else self.encoder(texts[chunk.rows])
        return self(documents, labels, tasks[chunk.rows], encoded)

    def _walk_natively(self, chunks: list[_Chunk], hidden: list[Tensor], query: Query) -> list[Evidence]:
        routes, index = self.routes, self._index
        graphs = (routes.children.indptr, routes.children.indices, routes.parents.indptr, routes.parents.indices)
        weights = (self.arrays["lexical.gains"], self.outputs.numpy(), self.biases.numpy())
        ground = Ground(*graphs, routes.levels, routes.labels, *weights, np.float32(self.config.lexical_share))
        bounds = Bounds(query.from_level, math.log(self.floor), query.width, max(MOST_CANDIDATES, query.width))
        matrices = (query.known, query.rejected, routes.widen(query.probed))
        given = [(each.indptr.astype(np.int64), each.indices.astype(np.int32)) for each in matrices]

        def walk_chunk(number: int) -> Evidence:
            rows, reading, _ = chunks[number]
            read = [(each.indptr, each.indices, each.data) for each in (reading.terms, reading.mentions)]
            own = tuple((offsets[rows.start : rows.stop + 1], nodes) for offsets, nodes in given)
            return Evidence(*walk(ground, index, read[0], read[1], hidden[number].numpy(), own, bounds))

        return threaded(walk_chunk, range(len(chunks)))

    def _walk_densely(self, chunks: list[_Chunk], hidden: list[Tensor], query: Query) -> list[Evidence]:
        width, parts = chunks[0].reading.terms.shape[1], []
        if self._dense is None or self._dense.device != self.device:
            self._dense = DenseWalk(self.routes, self.arrays, width, self.device)
        for (rows, reading, _), vectors in zip(chunks, hidden, strict=True):
            for some in budget_slices([width + 20 * len(self.routes)] * len(vectors), _DENSE_CELLS, len(vectors)):
                asked = query.subset(slice(rows.start + some.start, rows.start + some.stop))
                neural = torch.addmm(self.biases.unsqueeze(1), self.outputs, vectors[some].T)
                given = (asked.known, asked.rejected, asked.from_level, self.config.lexical_share)
                found = self._dense(reading.terms[some], reading.mentions[some], neural, *given)
                parts.append(select(*found, self.floor, asked))
        return parts

    @cached_property
    def _index(self) -> LexicalIndex:
        return build_index(self.routes, *(self.arrays[f"lexical.{part}"] for part in ("offsets", "terms", "weights")))
