"""`hiergraph predict` and `hiergraph complete`, which stream from file to file."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hiergraph.batching import CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE, budget_runs
from hiergraph.cli.options import DatasetName, Device, FromLevel, Model, Out, Reading, check_one_source, reads_files
from hiergraph.errors import tallied

Input = Annotated[Path | None, Argument(metavar="INPUT", help="The documents; - is standard input.")]
TopK = Annotated[int, Option(metavar="K", min=0, help="Give the scores of at least this many labels.")]
MinPrecision = Annotated[float | None, Option(metavar="P", help="Choose only labels that meet this precision.")]
Specific = Annotated[bool, Option("--specific", help="Leave out the ancestors of chosen labels.")]


@reads_files
def predict(
    reading: Reading,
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
    _answer(reading, model, source, dataset, out, device, False, options)


@reads_files
def complete(
    reading: Reading,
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
    _answer(reading, model, source, dataset, out, device, True, options)


def _answer(
    reading: Reading, model: Path, source: Path | None, dataset: str | None, out: Path | None, device: str,
    use_labels: bool, options: dict[str, Any],
) -> None:  # fmt: skip
    from hiergraph.io.documents.answers import answer_layout, check_output, write_results

    check_one_source(source, dataset)
    check_output(out, model, source)
    from hiergraph import Corpus, Tagger, review
    from hiergraph.corpus import collect, stream_documents

    tagger = Tagger.load(model, device=device)
    taxonomy, level = tagger.taxonomy, options.get("from_level") or 1
    if options["min_precision"] is not None:
        task = "tag" if not use_labels else "half" if level == 1 else f"refine{level}"
        kept = review.precision_promise(tagger, options["min_precision"], task=task, specific=options["specific"])
        figures = f"precision {kept.precision:.3f} and recall {kept.recall:.3f}"
        print(f"choosing scores from {kept.threshold:.3f}, which had {figures} on validation data", file=sys.stderr)

    def answers(parts: Iterable[Corpus]) -> Iterator[dict[str, Any]]:
        for part in parts:
            found = tagger.suggest(part.texts, *((part.labels, part.rejected) if use_labels else ()), **options)
            yield from ({"id": id, **answer} for id, answer in zip(part.ids, found, strict=True))

    if dataset:
        parts: Iterable[Corpus] = [reading.labelled(None, dataset, "test", taxonomy)]
    else:
        documents = stream_documents(
            source, taxonomy, reading.columns, reading.skip_unknown, None if use_labels else False
        )
        runs = budget_runs(documents, lambda document: len(document.text), CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE)
        parts = (collect(taxonomy, run) for run in runs)
    with tallied():
        write_results(answers(parts), out, answer_layout(lambda id: taxonomy[id].name))
