"""`hiergraph predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hiergraph.batching import budget_runs
from hiergraph.cli.options import Device, Model
from hiergraph.errors import tallied

Input = Annotated[Path, Argument(metavar="INPUT", help="The documents; - is standard input.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write here instead of to standard output.")]
TopK = Annotated[int, Option(metavar="K", min=0, help="Give the scores of at least this many labels.")]
Specific = Annotated[bool, Option("--specific", help="Leave out the ancestors of chosen labels.")]


def predict(
    model: Model, source: Input, out: Out = None, top_k: TopK = 10, specific: Specific = False, device: Device = "auto"
) -> None:
    """Tag documents. Any labels that they have are ignored."""
    from hiergraph import Tagger
    from hiergraph.corpus import stream_documents
    from hiergraph.io.answers import check_output, write_answers
    from hiergraph.training.fitted import CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE

    check_output(out, model, source)
    tagger = Tagger.load(model, device=device)

    def answers() -> Iterator[dict[str, Any]]:
        documents = stream_documents(source, None)
        for run in budget_runs(documents, lambda document: len(document.text), CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE):
            found = tagger.suggest([document.text for document in run], top_k=top_k, specific=specific)
            yield from ({"id": document.id, **answer} for document, answer in zip(run, found, strict=True))

    with tallied():
        write_answers(answers(), out)
