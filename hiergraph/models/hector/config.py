"""The settings of `hector`."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat
from pydantic.dataclasses import dataclass

from hiergraph.models.graph_embedding import GraphConfig
from hiergraph.models.settings import STRICT, Bundles, Count, Depth, Rate, Size

# The paper's values, wherever it gives them.
_PAPER = {
    "word_dim": 300,
    "label_dim": 600,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "heads": 12,
    "feedforward": 2048,
    "window": 500,
    "max_tokens": 500,
    "pooled": False,
    "word_dropout": 0.0,
    "dropout": 0.1,
    "smoothing": 0.2,
    "learning_rate": 1e-4,
    "embedding_rate": None,
    "weight_decay": 0.01,
    "schedule": "constant",
    "paths": 1,
    "epochs": 150,
    "patience": 10,
    "batch_size": 64,
    "norm_first": False,
    "optimizer": "adam",
    "raw_vectors": True,
    "beam_per_prefix": True,
    "calibrate": False,
}


@dataclass(frozen=True, kw_only=True, config=STRICT)
class HectorConfig(GraphConfig):
    """The settings of `hector`. The defaults are the small preset.

    Attributes:
        preset: `paper` stands for the paper's sizes and training recipe.
        variant: One of the paper's ablations, or `one_path`. Each stands for one of the settings below.
        word_dim: The size of a word vector and of the encoder.
        label_dim: The size of a label embedding and of the decoder.
        adapter: False leaves out the layer between the two, and gives labels the size `word_dim`.
        encoder_layers: The encoder's blocks.
        decoder_layers: The decoder's blocks.
        heads: The attention heads of both.
        feedforward: The width of their feed-forward networks.
        window: The encoder reads this many tokens: a text's first, or the heaviest words of one of over 1,000 tokens.
        pooled: Give the decoder the TF-IDF-pooled embedding of the text.
        smoothing: The share of a target that false tokens get.
        smooth_by_level: False smooths over all labels.
        paths: The most paths of a document in one training step. None takes all.
        beam: The width of the beam search.
        label_graph: Pass messages between label embeddings over the taxonomy.
        word_dropout: The share of a document's words that a training step leaves out.
        dropout: The dropout on hidden vectors.
        norm_first: False normalizes after each part of a block, as the original Transformer does.
        beam_per_prefix: Give each known label a beam of its own.
    """

    preset: Literal["small", "paper"] = "small"
    variant: Literal["full", "300_300", "unismooth", "one_path"] = "full"
    word_dim: Size = 96
    label_dim: Size = 256
    adapter: bool = True
    encoder_layers: Depth = 1
    decoder_layers: Depth = 1
    heads: Size = 4
    feedforward: Size = 256
    window: Size = 64
    pooled: bool = True
    smoothing: Rate = 0.1
    smooth_by_level: bool = True
    paths: Count | None = 8
    beam: Count = 10
    label_graph: bool = False
    word_dropout: Rate = 0.5
    dropout: Rate = 0.2
    batch_size: Count = 128
    learning_rate: PositiveFloat = 2e-3
    norm_first: bool = True
    beam_per_prefix: bool = False

    BUNDLES: ClassVar[Bundles] = {
        "preset": {"paper": _PAPER},
        "variant": {"300_300": {"adapter": False}, "unismooth": {"smooth_by_level": False}, "one_path": {"paths": 1}},
    }

    def __post_init__(self) -> None:
        if self.word_dim % self.heads or self.decoder_dim % self.heads:
            raise ValueError(f"word_dim and label_dim must be multiples of heads, which is {self.heads}")

    @property
    def decoder_dim(self) -> int:
        return self.label_dim if self.adapter else self.word_dim
