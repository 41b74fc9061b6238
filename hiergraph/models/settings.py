"""The settings that every model has, and how a user's settings are checked."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, TypeAdapter, ValidationError, model_validator
from pydantic.dataclasses import dataclass

from hiergraph.errors import InputError, nearest

# Larger numbers would overflow in a kernel, or could only run out of memory.
Count = Annotated[int, Field(gt=0, le=10**15)]
Size = Annotated[int, Field(gt=0, le=10**6)]
Depth = Annotated[int, Field(gt=0, le=1000)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
# For each setting such as `preset`, and each of its values, the other settings that the value stands for.
Bundles = dict[str, dict[Any, dict[str, Any]]]
# The attribute in which a config notes the settings that its caller named.
_NAMED = "_named"


@dataclass(frozen=True, kw_only=True, config=STRICT)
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
        max_tokens: Cut a text after this many tokens, and for a pretrained encoder after its first piece.
            None reads it whole.
        max_words: The size of the vocabulary.
        vectors: A GloVe or word2vec text file to start from. None derives vectors from the corpus.
        raw_vectors: Take that file's vectors as they are. By default they get unit length and a little noise.
        optimizer: `adam` adds the weight decay to the gradient, where `adamw` decouples it.
        calibrate: False gives the model's own probabilities, with one threshold for each task.
    """

    epochs: Count | None = None
    patience: Count = 4
    batch_size: Count = 256
    batch_tokens: Count = 100_000
    learning_rate: PositiveFloat = 4e-3
    embedding_rate: PositiveFloat | None = 0.03
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["cycle", "constant"] = "cycle"
    max_tokens: Count | None = None
    max_words: Count = 100_000
    vectors: Path | None = None
    raw_vectors: bool = False
    optimizer: Literal["adamw", "adam"] = "adamw"
    calibrate: bool = True

    # Settings such as `variant` whose values stand for several others. Later bundles win.
    BUNDLES: ClassVar[Bundles] = {}

    @classmethod
    def resolve(cls, settings: Mapping[str, Any]) -> Self:
        """Check some settings, which may be spelled as on a command line, and fill in the rest.

        Returns:
            The config. A setting that is given wins over a preset or variant, and those win over the defaults.
        """
        names = [each.name for each in fields(cls)]
        for key in settings:
            if key not in names:
                hint = nearest(str(key), names) or f"; the settings are {', '.join(sorted(names))}"
                hint = "; only the model hybrid takes one" if key == "encoder" else hint
                raise InputError(f"unknown setting {key!r}{hint}")
        given = {key: _spelled(value, key in cls.BUNDLES) for key, value in settings.items()}
        try:
            return cls(**_bundled(cls, given) | given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            where = f"setting {first['loc'][0]}={first['input']!r}" if first["loc"] else "settings"
            raise InputError(f"{where}: {cause[0].lower()}{cause[1:]}") from None

    @model_validator(mode="wrap")
    @classmethod
    def _remember_arguments(cls, arguments: Any, build: Any) -> Any:
        """Note which settings the caller named: one that equals its default still wins over a preset."""
        config = build(arguments)
        if config is not arguments and hasattr(arguments, "kwargs"):
            named = set(arguments.kwargs or ())
            # `dataclasses.replace` names them all, which says nothing.
            vars(config)[_NAMED] = named if len(named) < len(fields(cls)) else set()
        return config


def given_settings(config: Mapping[str, Any] | Config | None) -> dict[str, Any]:
    """The settings that a user gave, as a dict. Of a dataclass, those that were named or are not at their default."""
    if isinstance(config, Config):
        named = vars(config).get(_NAMED, ())
        values = asdict(config)
        own = (each for each in fields(config) if each.name in named or values[each.name] != each.default)
        return {each.name: values[each.name] for each in own}
    if not isinstance(config, Mapping | None):
        raise InputError(f"config must be a dict of settings, got {config!r}")
    return dict(config or {})


def changed_settings(config_type: type[Config], old: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Settings after some changes.

    A loaded model names every setting, which would leave a preset or variant nothing to decide. So where all are
    named, those that a preset or variant may set, and that only repeat what the old one implied, are left out.
    """
    if old.keys() == {each.name for each in fields(config_type)}:
        implied = {each.name: each.default for each in fields(config_type)} | _bundled(config_type, old)
        governed = {key for choices in config_type.BUNDLES.values() for bundle in choices.values() for key in bundle}
        if changes.keys() & {*config_type.BUNDLES, *governed}:
            old = {key: value for key, value in old.items() if key not in governed or value != implied[key]}
    return old | dict(changes)


def _bundled(config_type: type[Config], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the given presets and variants stand for."""
    bundled: dict[str, Any] = {}
    types: dict[str, Any] = {each.name: each.type for each in fields(config_type)}
    for key, choices in config_type.BUNDLES.items():
        if key in given:
            with suppress(ValidationError):  # building the config reports it
                bundled |= choices.get(TypeAdapter(types[key]).validate_python(given[key]), {})
    return bundled


def _spelled(value: Any, any_case: bool) -> Any:
    """A value as a command line spells it: `none` and `null` are None, and `any_case` puts a word in lower case."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("none", "null"):
        return None
    return value.lower() if any_case else value
