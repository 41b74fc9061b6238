"""HECTOR as it tags."""

from typing import NamedTuple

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
from hiergraph.text.tokens import LONG_TEXT

# The first rows of the table of words. Row 0 opens every text, so that none is empty, and row 1 is any unknown word.
NUM_SPECIAL_WORDS = 2


class PaddedTokens(NamedTuple):
    """Texts as `[documents, tokens]`: each token's row in the table of words, its position, and False for padding."""

    ids: Tensor
    positions: Tensor
    mask: Tensor


class Encoded(NamedTuple):
    """Texts as the decoder reads them.

    Attributes:
        memory: `[documents, tokens, channels]`, what it attends to.
        mask: `[documents, tokens]`, False for padding.
        condition: `[documents, channels]`, the pooled embedding that it adds to every input, if there is one.
    """

    memory: Tensor
    mask: Tensor
    condition: Tensor | None


class Hector(TorchScorer):
    """Encodes a text, and searches for its paths of labels with a Transformer decoder."""

    config: HectorConfig
    feature_names = ("logit", "path_logit", "step_logit")
    # A softmax splits probability among true siblings, so a true path's product can be small.
    floor = 2e-4

    def __init__(self, taxonomy: Taxonomy, config: HectorConfig, vocabulary: Vocabulary, tfidf: Tfidf) -> None:
        super().__init__(taxonomy, config, vocabulary, tfidf)
        dim = config.decoder_dim
        self.words = embedding_table(torch.zeros(len(self.tfidf.idf) + NUM_SPECIAL_WORDS, config.word_dim), config)
        self.encoder = nn.ModuleList(
            Block(config.word_dim, config.heads, config.feedforward, config.dropout, norm_first=config.norm_first)
            for _ in range(config.encoder_layers)
        )
        self.dropout = Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.word_dim) if config.norm_first else nn.Identity()
        self.adapter = nn.Linear(config.word_dim, dim) if config.adapter else nn.Identity()
        if config.pooled:
            self.bag = embedding_table(torch.zeros(len(self.tfidf.idf), dim), config)
            self.bag_norm = nn.LayerNorm(dim)
        self.decoder = PathDecoder(
            num_labels=len(taxonomy),
            channels=dim,
            num_layers=config.decoder_layers,
            heads=config.heads,
            feedforward=config.feedforward,
            dropout=config.dropout,
            max_depth=taxonomy.depth,
            norm_first=config.norm_first,
        )
        edge_index = torch.from_numpy(np.stack(taxonomy.children.nonzero())).long()
        self.search = BeamSearch(edge_index, len(taxonomy), config.beam, per_prefix=config.beam_per_prefix)

    @property
    def rows_per_document(self) -> int:
        return self.config.beam // 4 + 1

    def encode(self, padded: PaddedTokens, pooled: Tensor | None) -> Encoded:
        """Encode texts. Their pooled embedding, if there is one, becomes a first token of the memory too."""
        ids, positions, mask = padded
        dim = self.config.word_dim
        encodings = sinusoids(torch.arange(self.config.window + 1, device=self.device), dim)
        x = self.dropout(self.words(ids) * dim**0.5 + encodings[positions])
        for block in self.encoder:
            x = block(x, mask.unsqueeze(1))
        memory = self.adapter(self.norm(x))
        if pooled is None:
            return Encoded(memory, mask, condition=None)
        pooled = self.bag_norm(pooled)
        return Encoded(
            memory=torch.cat([pooled.unsqueeze(1), memory], 1),
            mask=functional.pad(mask, (1, 0), value=True),
            condition=pooled,
        )

    def score_tokens(self, tokens: Tokens, query: Query) -> Candidates:
        pooled = None
        if self.config.pooled:
            pooled = SparseRows.from_scipy(self.tfidf.transform(tokens), self.device) @ self.bag.weight
        read = encoder_tokens(tokens, self.tfidf, self.config)
        padded = upload(padded_tokens(read, np.arange(len(tokens)), self.config.window, dropout=0), self.device)
        memory, mask, condition = self.encode(padded, pooled)
        known, blocked = self.hierarchy.masks(query)
        paths = self.search(
            self.decoder.scorer(memory, mask, condition),
            num_documents=len(tokens),
            known=torch.from_numpy(known).to(self.device),
            blocked=torch.from_numpy(blocked).to(self.device),
            followed=torch.from_numpy(query.required.toarray()).to(self.device),
        )
        paths = paths.cpu().numpy().clip(min=IMPOSSIBLE)
        # In a DAG a label needs all its parents, even those that its best path does not pass.
        lifted = self.hierarchy.lift(paths)
        steps = np.where(lifted == IMPOSSIBLE, IMPOSSIBLE, lifted - self.hierarchy.lowest_parent(lifted))
        scores = dict(zip(self.feature_names, (lifted, paths, steps), strict=True))
        return select_candidates(scores, known | blocked, query, self.floor)


def encoder_tokens(tokens: Tokens, tfidf: Tfidf, config: HectorConfig) -> Tokens:
    """The texts for the encoder's window. A long one that is to be read whole becomes its words, heaviest first."""
    long_rows = np.flatnonzero(tokens.lengths > max(LONG_TEXT, config.window))
    if config.max_tokens is not None or not len(long_rows):
        return tokens
    texts = np.split(tokens.ids, tokens.offsets[1:-1])
    for row in long_rows:
        words = tfidf.transform(Tokens(texts[row], np.array([0, len(texts[row])])))
        texts[row] = words.indices[np.lexsort((words.indices, -words.data))]
    return Tokens(np.concatenate(texts), np.cumsum([0, *map(len, texts)]))


def padded_tokens(tokens: Tokens, rows: np.ndarray, window: int, dropout: float) -> PaddedTokens:
    """The tokens that dropout leaves among the first `window` of each text, after the opening token."""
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
    places = (tokens.offsets[rows, None] + positions.numpy())[mask.numpy()]
    ids[mask] = torch.from_numpy(tokens.ids[places]).long() + NUM_SPECIAL_WORDS
    return PaddedTokens(
        ids=functional.pad(ids, (1, 0)),
        positions=functional.pad(positions + 1, (1, 0)),
        mask=functional.pad(mask, (1, 0), value=True),
    )
