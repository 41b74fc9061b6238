"""`hiergraph evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hiergraph.cli.options import Device, Json, Model


def evaluate(
    model: Model,
    test: Annotated[Path, Argument(metavar="TEST", help="Labelled documents that the model has not seen.")],
    json: Json = False,
    device: Device = "auto",
) -> None:
    """Measure a model on labelled documents."""
    from hiergraph import Corpus, Tagger, review
    from hiergraph.cli.printing import print_figures, print_json

    tagger = Tagger.load(model, device=device)
    (print_json if json else print_figures)(review.evaluate(tagger, Corpus.read(test, tagger.taxonomy)))
