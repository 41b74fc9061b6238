"""`hiergraph predict` and `hiergraph complete`, which stream from file to file."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hiergraph.batching import budget_runs
from hiergraph.cli.options import DatasetName, Device, FromLevel, Model, Out, ReadOptions, reads_files
from hiergraph.errors import tallied

# The most of a file that is in memory at once.
_CHARACTERS_HELD, _DOCUMENTS_HELD = 5_000_000, 5000

Input = Annotated[Path | None, Argument(metavar="INPUT", help="The documents; - is standard input.")]
TopK = Annotated[int, Option(metavar="K", min=0, help="Give the scores of at least this many labels.")]
MinPrecision = Annotated[float | None, Option(metavar="P", help="Choose only labels that meet this precision.")]
Specific = Annotated[bool, Option("--specific", help="Leave out the ancestors of chosen labels.")]


@reads_files
def predict(
    files: ReadOptions,
    model: Model,
    source: Input = None,
    out: Out = None,
    top_k: TopK = 10,
    min_precision: MinPrecision = None,
    specific: Specific = False,
    dataset: DatasetName = None,
    device: Device = "auto",
) -> None:
    """Tag documents. Any labels that they have are ignored."""
    options = {"top_k": top_k, "min_precision": min_precision, "specific": specific}
    _answer(files, model, source, dataset, out, device, False, options)


@reads_files
def complete(
    files: ReadOptions,
    model: Model,
    source: Input = None,
    out: Out = None,
    top_k: TopK = 10,
    min_precision: MinPrecision = None,
    specific: Specific = False,
    from_level: FromLevel = None,
    dataset: DatasetName = None,
    device: Device = "auto",
) -> None:
    """Suggest the labels that documents lack, given those that they have."""
    options = {"top_k": top_k, "min_precision": min_precision, "specific": specific, "from_level": from_level}
    _answer(files, model, source, dataset, out, device, True, options)


def _answer(
    files: ReadOptions, model: Path, source: Path | None, dataset: str | None, out: Path | None, device: str,
    use_labels: bool, options: dict[str, Any],
) -> None:  # fmt: skip
    from hiergraph.io.documents.answers import answer_layout, check_output, write_results

    check_output(out, model, source)
    documents = files.open(
        source,
        dataset,
        "test",
        None if use_labels else False,
        merge="adjacent" if use_labels else "none",
        closed=use_labels,
    )
    from hiergraph import storage
    from hiergraph.corpus import collect
    from hiergraph.scoring.query import Task, check_level

    predictor = storage.load(model, device)
    taxonomy = predictor.taxonomy
    if options["min_precision"] is not None:
        level = check_level(options.get("from_level") or 1, taxonomy)
        kept = predictor.promise(options["min_precision"], Task(level, use_labels and level == 1), options["specific"])
        figures = f"precision {kept.precision:.3f} and recall {kept.recall:.3f}"
        print(f"choosing scores from {kept.threshold:.3f}, which had {figures} on validation data", file=sys.stderr)

    def answers() -> Iterator[dict[str, Any]]:
        for run in budget_runs(documents(taxonomy), lambda each: len(each.text), _CHARACTERS_HELD, _DOCUMENTS_HELD):
            part = collect(taxonomy, run)
            found = predictor.suggest(part if use_labels else part.texts, **options).top(options["top_k"]).answers()
            yield from ({"id": id, **answer} for id, answer in zip(part.ids, found, strict=True))

    with tallied():
        write_results(answers(), out, answer_layout(lambda id: taxonomy[id].name))
