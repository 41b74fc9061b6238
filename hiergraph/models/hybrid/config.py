"""The settings of `hybrid`."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from hiergraph.models.graph_embedding import GraphConfig
from hiergraph.models.settings import STRICT, Rate, Share


@dataclass(frozen=True, config=STRICT)
class HybridConfig(GraphConfig):
    """The settings of `hybrid`.

    Attributes:
        bigrams: How many of the commonest word pairs the lexical expert reads.
        bigram_weight: Their weight beside the words.
        cost: The C of the lexical expert's squared hinge loss. None chooses it on held-out training documents.
        prune: Smaller lexical weights are dropped.
        names: Use the words of labels' names and aliases.
        lexical_share: The lexical expert's share in the walk that finds the candidates.
        dim: The size of the neural expert's embeddings.
        embedded_words: How many of the commonest words have one.
        graph: Pass word and label embeddings through the LCGCN over the core graph.
        word_dropout: The share of a document's words that a training step leaves out. A short text loses less.
        dropout: The dropout on hidden vectors.
        encoder: A pretrained encoder for texts and names: its name on Hugging Face, or a folder.
        finetune: Train the encoder too.
        encoder_rate: The peak learning rate of a fine-tuned encoder.
        encoder_cache: Keep a frozen encoder's vectors on disk.
    """

    bigrams: NonNegativeInt = 300_000
    bigram_weight: NonNegativeFloat = 0.6
    cost: PositiveFloat | None = None
    prune: PositiveFloat = 0.05
    names: bool = True
    lexical_share: Share = 0.5
    dim: PositiveInt = 256
    embedded_words: PositiveInt = 50_000
    graph: bool = False
    word_dropout: Rate = 0.7
    dropout: Rate = 0.25
    encoder: str | Path | None = None
    finetune: bool = False
    encoder_rate: PositiveFloat = 3e-5
    encoder_cache: bool = True

    BUNDLES: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {"finetune": {"true": {"batch_size": 32, "epochs": 4}}}

    def __post_init__(self) -> None:
        if self.finetune and not self.encoder:
            raise ValueError("finetune needs an encoder")
