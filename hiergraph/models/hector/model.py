"""HECTOR as it tags."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergraph.layers import BeamSearch, PathDecoder
from hiergraph.layers.dropout import Dropout
from hiergraph.layers.sparse import SparseRows
from hiergraph.layers.transformer import Block, sinusoids
from hiergraph.models.hector.config import HectorConfig
from hiergraph.nn.inputs import embedding_table
from hiergraph.nn.torch_scorer import TorchScorer
from hiergraph.nn.upload import upload
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.dense import IMPOSSIBLE, select_candidates
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Tfidf, Tokens, Vocabulary


class Hector(TorchScorer):
    """Encodes a text, and searches for its paths of labels with a Transformer decoder."""

    config: HectorConfig
    feature_names = ("logit", "path_logit", "step_logit")
    # A softmax splits probability among true siblings, so a true path's product can be small.
    floor = 2e-4

    def __init__(self, taxonomy: Taxonomy, config: HectorConfig, vocabulary: Vocabulary, tfidf: Tfidf) -> None:
        super().__init__(taxonomy, config, vocabulary, tfidf)
        dim = config.decoder_dim
        block = (config.heads, config.feedforward, config.dropout)
        # Row 0 opens every text, so that none is empty, and row 1 is any unknown word.
        self.words = embedding_table(torch.zeros(len(self.tfidf.idf) + 2, config.word_dim), config)
        self.encoder = nn.ModuleList(
            Block(config.word_dim, *block, norm_first=config.norm_first) for _ in range(config.encoder_layers)
        )
        self.dropout, self.norm = (
            Dropout(config.dropout),
            nn.LayerNorm(config.word_dim) if config.norm_first else nn.Identity(),
        )
        self.adapter = nn.Linear(config.word_dim, dim) if config.adapter else nn.Identity()
        if config.pooled:
            self.bag, self.bag_norm = embedding_table(torch.zeros(len(self.tfidf.idf), dim), config), nn.LayerNorm(dim)
        self.decoder = PathDecoder(
            len(taxonomy), dim, config.decoder_layers, *block, taxonomy.depth, norm_first=config.norm_first
        )
        edge_index = torch.from_numpy(np.stack(taxonomy.children.nonzero())).long()
        self.search = BeamSearch(edge_index, len(taxonomy), config.beam, per_prefix=config.beam_per_prefix)

    @property
    def rows_per_document(self) -> int:
        return self.config.beam // 4 + 1

    def encode(
        self, padded: tuple[Tensor, Tensor, Tensor], pooled: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Encode texts from `padded_tokens`. Gives the decoder's memory, its mask and its condition."""
        (ids, positions, mask), dim = padded, self.config.word_dim
        encodings = sinusoids(torch.arange(self.config.window + 1, device=self.device), dim)
        x = self.dropout(self.words(ids) * dim**0.5 + encodings[positions])
        for block in self.encoder:
            x = block(x, mask.unsqueeze(1))
        memory = self.adapter(self.norm(x))
        if pooled is None:
            return memory, mask, None
        pooled = self.bag_norm(pooled)
        return torch.cat([pooled.unsqueeze(1), memory], 1), functional.pad(mask, (1, 0), value=True), pooled

    def score_tokens(self, tokens: Tokens, query: Query) -> Candidates:
        pooled = None
        if self.config.pooled:
            pooled = SparseRows.from_scipy(self.tfidf.transform(tokens), self.device) @ self.bag.weight
        padded = upload(padded_tokens(tokens, np.arange(len(tokens)), self.config.window, 0), self.device)
        scorer = self.decoder.scorer(*self.encode(padded, pooled))
        known, blocked = self.hierarchy.masks(query)
        masks = (torch.from_numpy(each).to(self.device) for each in (known, blocked, query.required.toarray()))
        paths = self.search(scorer, len(tokens), *masks).cpu().numpy().clip(min=IMPOSSIBLE)
        # In a DAG a label needs all its parents, even those that its best path does not pass.
        lifted = self.hierarchy.lift(paths)
        steps = np.where(lifted == IMPOSSIBLE, IMPOSSIBLE, lifted - self.hierarchy.lowest_parent(lifted))
        scores = dict(zip(self.feature_names, (lifted, paths, steps), strict=True))
        return select_candidates(scores, known | blocked, query, self.floor)


def padded_tokens(tokens: Tokens, rows: np.ndarray, window: int, dropout: float) -> tuple[Tensor, Tensor, Tensor]:
    """The rows of `words`, the positions and the mask of the tokens that dropout leaves in each text's window."""
    lengths = torch.from_numpy(tokens.offsets[rows + 1] - tokens.offsets[rows]).clamp(max=window)
    present = torch.arange(int(lengths.max())) < lengths.unsqueeze(1)
    if dropout:  # the same share of every text, so that little padding is left
        positions = torch.rand(present.shape).masked_fill(~present, 1).argsort(1)
        lengths = (lengths * (1 - dropout)).ceil().long()
        positions = positions[:, : int(lengths.max())]
    else:
        positions = torch.arange(present.size(1)).expand_as(present)
    mask = torch.arange(positions.size(1)) < lengths.unsqueeze(1)
    ids = torch.zeros(mask.shape, dtype=torch.long)
    ids[mask] = torch.from_numpy(tokens.ids[(tokens.offsets[rows, None] + positions.numpy())[mask.numpy()]]).long() + 2
    return functional.pad(ids, (1, 0)), functional.pad(positions + 1, (1, 0)), functional.pad(mask, (1, 0), value=True)
