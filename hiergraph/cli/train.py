"""`hiergraph train`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hiergraph.cli.options import Device
from hiergraph.errors import InputError


def train(
    corpus: Annotated[Path, Argument(metavar="TRAIN", help="The labelled documents.")],
    taxonomy: Annotated[Path, Option(metavar="FILE", help="The labels and their parents.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the model to.")],
    val: Annotated[Path | None, Option(metavar="FILE", help="Validation documents; else some are held out.")] = None,
    model: Annotated[str, Option(metavar="NAME", help="hvhmc.")] = "hvhmc",
    epochs: Annotated[int | None, Option(metavar="N", help="The most passes over the documents.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes the result.")] = 0,
    device: Device = "auto",
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the model.")] = None,
) -> None:
    """Train a model on labelled documents."""
    from hiergraph import Corpus, Tagger, Taxonomy, storage
    from hiergraph.models import model_type

    config = _parse(settings or []) | ({} if epochs is None else {"epochs": epochs})
    model_type(model).config_type.resolve(config)
    storage.check_target(out)
    labels = Taxonomy.read(taxonomy)
    documents, validation = Corpus.read(corpus, labels), val and Corpus.read(val, labels)
    tagger = Tagger(labels, model=model, config=config, device=device, seed=seed, verbose=True)
    tagger.fit(documents, validation=validation).save(out)
    print(f"saved the model in {out}", file=sys.stderr)


def _parse(settings: list[str]) -> dict[str, object]:
    parsed: dict[str, object] = {}
    for setting in settings:
        key, sign, value = setting.partition("=")
        if not sign:
            raise InputError(f"--set {setting}: expected KEY=VALUE")
        parsed[key.strip().lower().replace("-", "_")] = value.strip()
    return parsed
