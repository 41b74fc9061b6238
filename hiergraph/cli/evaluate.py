"""`hiergraph evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hiergraph.cli.options import DatasetName, Device, Json, Model, Reading, Task, reads_files

Test = Annotated[Path | None, Argument(metavar="TEST", help="Labelled documents that the model has not seen.")]


@reads_files
def evaluate(
    reading: Reading,
    model: Model,
    test: Test = None,
    task: Task = "tag",
    json: Json = False,
    dataset: DatasetName = None,
    device: Device = "auto",
) -> None:
    """Measure a model on labelled documents."""
    from hiergraph import Tagger, review
    from hiergraph.cli.printing import print_figures, print_json

    tagger = Tagger.load(model, device=device)
    figures = review.evaluate(tagger, reading.labelled(test, dataset, "test", tagger.taxonomy), task=task)
    (print_json if json else print_figures)(figures)
