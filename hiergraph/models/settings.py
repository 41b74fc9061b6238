"""The settings that every model has, and how a user's settings are checked."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError
from pydantic.dataclasses import dataclass

from hiergraph.errors import InputError, nearest

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, config=STRICT)
class Config:
    """The settings of training and of reading text.

    Attributes:
        epochs: The most passes over the corpus. None makes more passes over a smaller corpus.
        patience: Training stops after this many epochs without a better validation figure.
        batch_size: The most documents in a batch. Small corpora get smaller batches.
        batch_tokens: The most tokens in a batch.
        learning_rate: The peak rate of AdamW.
        embedding_rate: The peak rate of the embedding tables, which train by row-wise Adagrad.
            None trains them with AdamW too.
        weight_decay: AdamW's decoupled weight decay.
        schedule: `cycle` warms up and then anneals to zero; `constant` holds the rate.
        max_tokens: A text is cut after this many tokens.
        max_words: The size of the vocabulary.
        vectors: A GloVe or word2vec text file to start from. None derives vectors from the corpus.
    """

    epochs: PositiveInt | None = None
    patience: PositiveInt = 4
    batch_size: PositiveInt = 256
    batch_tokens: PositiveInt = 100_000
    learning_rate: PositiveFloat = 4e-3
    embedding_rate: PositiveFloat | None = 0.03
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["cycle", "constant"] = "cycle"
    max_tokens: PositiveInt = 5000
    max_words: PositiveInt = 100_000
    vectors: Path | None = None

    # Settings such as `variant` whose values stand for several others. Later bundles win.
    BUNDLES: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {}

    @classmethod
    def resolve(cls, settings: Mapping[str, Any]) -> Self:
        """Check the settings, which may be spelled as on a command line, and fill in the rest."""
        names = [field.name for field in fields(cls)]
        for key in settings:
            if key not in names:
                hint = nearest(str(key), names) or f"; the settings are {', '.join(sorted(names))}"
                hint = "; only the model hybrid takes one" if key == "encoder" else hint
                raise InputError(f"unknown setting {key!r}{hint}")
        given = {key: _spelled(value, key in cls.BUNDLES) for key, value in settings.items()}
        bundled: dict[str, Any] = {}
        for key, choices in cls.BUNDLES.items():
            bundled |= choices.get(str(given.get(key)).lower(), {})
        try:
            return cls(**bundled | given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            where = f"setting {first['loc'][0]}={first['input']!r}" if first["loc"] else "settings"
            raise InputError(f"{where}: {cause[0].lower()}{cause[1:]}") from None


def _spelled(value: Any, any_case: bool) -> Any:
    if not isinstance(value, str):
        return value
    return None if value.lower() in ("none", "null") else value.lower() if any_case else value
