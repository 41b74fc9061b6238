"""`hybrid` as it tags."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hiergraph.batching import budget_slices
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.hybrid.config import HybridConfig
from hiergraph.models.hybrid.drills import known_bag
from hiergraph.models.hybrid.lexical_index import LexicalIndex, build_index
from hiergraph.models.hybrid.reader import Arrays, Reader, Reading
from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.hybrid.walk import Ground, walk
from hiergraph.models.protocol import MOST_CANDIDATES, Course, Evidence, Examples, Model, Query
from hiergraph.native import threaded
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Vocabulary

# Tagging, completing, and refining from the levels 2, 3, 4 and 5 or deeper.
_TASKS = 6
# Small enough for one thread's share to stay in its cache.
_CHUNK_CHARACTERS, _CHUNK_DOCUMENTS = 500_000, 512


class _Chunk(NamedTuple):
    rows: slice
    reading: Reading
    cut: int


class Hybrid(Model):
    """A lexical and a neural expert score each step of a walk down the taxonomy."""

    config_type = HybridConfig
    config: HybridConfig
    floor = 0.01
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
        self.register_buffer("outputs", torch.zeros(nodes, dim))
        self.register_buffer("biases", torch.zeros(nodes))
        self.register_buffer("known", torch.zeros(nodes, dim))
        self.tasks = nn.Embedding.from_pretrained(torch.zeros(_TASKS, dim), freeze=False)
        self.norm, self.dropout = nn.LayerNorm(dim), Dropout(config.dropout)
        self.mlp = nn.Sequential(nn.Linear(dim, dim), nn.GELU(), Dropout(config.dropout), nn.Linear(dim, dim))

    @classmethod
    def prepare(cls, taxonomy: Taxonomy, config: HybridConfig, examples: Examples, device: torch.device) -> Course:
        from hiergraph.models.hybrid.course import HybridCourse  # which builds this class

        return HybridCourse(taxonomy, config, examples, device).to(device)

    def forward(self, documents: Tensor, known: Tensor, tasks: Tensor) -> Tensor:
        """The vector whose product with a node's output embedding is the neural logit of the step to that node."""
        x = self.norm(documents) + known * self.config.dim**0.5 + self.tasks(tasks.clamp(max=_TASKS - 1))
        return self.dropout(x + self.mlp(x))

    def weigh(self, texts: Sequence[str], query: Query) -> Evidence:
        def read(rows: slice) -> _Chunk:
            tokens = self.vocabulary.encode(texts[rows])
            return _Chunk(rows, self.reader.read(tokens), tokens.cut)

        def walk_chunk(chunk: _Chunk) -> Evidence:
            given = [
                (each.indptr[chunk.rows.start : chunk.rows.stop + 1], each.indices) for each in (known, query.rejected)
            ]
            read = [(each.indptr, each.indices, each.data) for each in (chunk.reading.terms, chunk.reading.mentions)]
            limits = (query.from_level, math.log(self.floor), query.width, max(MOST_CANDIDATES, query.width))
            return Evidence(*walk(ground, index, *read, hidden[chunk.rows].numpy(), *given, *limits))

        chunks = threaded(read, budget_slices(map(len, texts), _CHUNK_CHARACTERS, _CHUNK_DOCUMENTS))
        known = self.routes.widen(query.known)
        tasks = torch.from_numpy(query.tasks).to(self.device)
        hidden = torch.cat([self._hidden(each.reading.words, known[each.rows], tasks[each.rows]) for each in chunks])
        ground, index = self._ground(), self._index
        return Evidence.join(threaded(walk_chunk, chunks), sum(chunk.cut for chunk in chunks))

    def _hidden(self, words: sp.csr_matrix, known: sp.csr_matrix, tasks: Tensor) -> Tensor:
        documents = SparseRows.from_scipy(words, self.device) @ self.words
        return self(documents, SparseRows.from_scipy(known_bag(known), self.device) @ self.known, tasks)

    def _ground(self) -> Ground:
        routes = self.routes
        graphs = (routes.children.indptr, routes.children.indices, routes.parents.indptr, routes.parents.indices)
        weights = (self.arrays["lexical.gains"], self.outputs.numpy(), self.biases.numpy())
        return Ground(*graphs, routes.levels, routes.labels, *weights, self.config.lexical_share)

    @cached_property
    def _index(self) -> LexicalIndex:
        return build_index(self.routes, *(self.arrays[f"lexical.{part}"] for part in ("offsets", "terms", "weights")))
