"""The settings of `hvhmc`."""

from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveFloat
from pydantic.dataclasses import dataclass

from hiergraph.scoring.config import STRICT, Bundles, Count, GraphConfig, Rate, Share, Size


@dataclass(frozen=True, config=STRICT)
class HvhmcConfig(GraphConfig):
    """The settings of `hvhmc`.

    Attributes:
        variant: One of the paper's variants, or `no_graph`. Each stands for some of the settings below.
        dim: The size of every embedding.
        graph: `loose` is the paper's core graph, `tight` also has the training documents as nodes,
            and `off` learns free embeddings.
        horizontal: `soft` keeps true labels at 1, `literal` is Eq. 5 as printed, and `off` uses the true labels.
        sharpness: λs of Eq. 4.
        soft_mass: The share of the spread that false labels get under `soft`.
        vertical: Whether a level sees the prediction of the level above.
        aggregator: Eq. 9.
        beta: The local heads' share in Eq. 11.
        loss: `triplet` is HVHMC-NEG.
        margin: The margin of the triplet loss.
        skip: Skip connections in Eq. 2 and 7. False is the literal form.
        word_dropout: The share of a document's words that a training step leaves out.
        dropout: The dropout on hidden vectors.
    """

    variant: Literal["full", "neg", "no_horizontal", "no_vertical", "pur", "tight", "no_graph"] = "full"
    dim: Size = 256
    graph: Literal["loose", "tight", "off"] = "loose"
    horizontal: Literal["soft", "literal", "off"] = "soft"
    sharpness: PositiveFloat = 0.5
    soft_mass: Share = 0.1
    vertical: bool = True
    aggregator: Literal["average", "max", "lstm"] = "average"
    beta: Share = 0.5
    loss: Literal["cross_entropy", "triplet"] = "cross_entropy"
    margin: NonNegativeFloat = 0.5
    skip: bool = True
    word_dropout: Rate = 0.5
    dropout: Rate = 0.3
    batch_size: Count = 128
    learning_rate: PositiveFloat = 3e-3

    BUNDLES: ClassVar[Bundles] = {
        "variant": {
            "neg": {"loss": "triplet"},
            "no_horizontal": {"horizontal": "off"},
            "no_vertical": {"vertical": False},
            "pur": {"horizontal": "off", "vertical": False},
            "tight": {"graph": "tight"},
            "no_graph": {"graph": "off"},
        }
    }
