"""`hiergraph predict` and `hiergraph complete`, which stream from file to file."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from hiergraph.cli.options import Assigned, DatasetName, Device, FromLevel, Model, Out, ReadOptions, reads_files, shown
from hiergraph.cli.outputs import Overwrite
from hiergraph.errors import InputError, tallied

if TYPE_CHECKING:
    from hiergraph.cli.answers import AnswerStream
    from hiergraph.io.files import Source
    from hiergraph.io.records import Answer, Document
    from hiergraph.taxonomy import Taxonomy

# The endings under which MARC records are written back.
_MARC_ENDINGS = (".mrc", ".xml")
_ANCESTORS_COUNT = (
    "ancestors of a cataloguer's labels count as right here; --assigned counts only the labels themselves"
)

Input = Annotated[Path | None, Argument(metavar="INPUT", help="The documents; - is standard input.")]
TopK = Annotated[int, Option(metavar="K", min=0, help="Give the scores of at least this many labels.")]
MinPrecision = Annotated[float | None, Option(metavar="P", help="Choose only labels that meet this precision.")]
Specific = Annotated[bool, Option("--specific", help="Leave out the ancestors of chosen labels.")]
Closed = Annotated[bool, Option("--closed", help="Add the labels' ancestors, also in MARC and with --keep-columns.")]
KeepColumns = Annotated[bool, Option("--keep-columns", help="Carry the input's columns into the output.")]


@reads_files
def predict(
    files: ReadOptions,
    model: Model,
    source: Input = None,
    out: Out = None,
    overwrite: Overwrite = False,
    top_k: TopK = 10,
    min_precision: MinPrecision = None,
    specific: Specific = False,
    assigned: Assigned = False,
    closed: Closed = False,
    text: Annotated[
        str | None, Option("--text", metavar="TEXT", help="Tag this one text; - is standard input.")
    ] = None,
    keep_columns: KeepColumns = False,
    dataset: DatasetName = None,
    device: Device = "auto",
) -> None:
    """Tag documents. Any labels that they have are ignored, but not those that they reject."""
    options = {"top_k": top_k, "min_precision": min_precision, "specific": specific, "assigned": assigned}
    if sum(each is not None for each in (source, text, dataset)) != 1:
        raise InputError("name either a file or a --dataset, or give one --text")
    options["assigned"] = _is_assigned(assigned, closed, specific, keep_columns, out)
    from hiergraph.io.documents.answers import claim_results

    inputs = (model, "-" if text == "-" else source)
    target = claim_results(out, "predict", inputs, overwrite, marc=text is None)
    job = _Job(files, model, target, device, keep_columns, False, options, is_reading_named=assigned or closed)
    if text is None:
        job.answer_file(source, dataset)
    else:
        files.check_no_columns("--text")
        job.answer_text(text)


@reads_files
def complete(
    files: ReadOptions,
    model: Model,
    source: Input = None,
    out: Out = None,
    overwrite: Overwrite = False,
    top_k: TopK = 10,
    min_precision: MinPrecision = None,
    specific: Specific = False,
    assigned: Assigned = False,
    closed: Closed = False,
    from_level: FromLevel = None,
    keep_columns: KeepColumns = False,
    dataset: DatasetName = None,
    device: Device = "auto",
) -> None:
    """Suggest the labels that documents lack, given those that they have."""
    options: dict[str, Any] = {
        "top_k": top_k,
        "min_precision": min_precision,
        "specific": specific,
        "assigned": _is_assigned(assigned, closed, specific, keep_columns, out),
    }
    options["from_level"] = from_level
    from hiergraph.io.documents.answers import claim_results

    target = claim_results(out, "complete", (model, source), overwrite, marc=True)
    job = _Job(files, model, target, device, keep_columns, True, options, is_reading_named=assigned or closed)
    job.answer_file(source, dataset)


def _is_assigned(assigned: bool, closed: bool, specific: bool, keep_columns: bool, out: Path | None) -> bool:
    """Whether to answer as assigned, which is the default for a file that goes back into a catalogue."""
    from hiergraph.io.files import ending

    if assigned and closed:
        raise InputError("give either --assigned or --closed")
    if assigned or closed or specific:
        return assigned
    return keep_columns or ending(out or "") in _MARC_ENDINGS


@dataclass
class _Job:
    """A run of `predict` or `complete`. `options` are the keywords of `Tagger.suggest`."""

    files: ReadOptions
    model: Path
    out: "Source | None"
    device: str
    keep_columns: bool
    use_labels: bool
    options: dict[str, Any]
    is_reading_named: bool

    def answer_file(self, source: Path | None, dataset: str | None) -> None:
        """Write an answer for each document of a file or a dataset."""
        from hiergraph.io.files import ending
        from hiergraph.io.outputs import writing

        if self.use_labels:
            documents = self.files.open(
                self.model,
                source,
                dataset,
                "test",
                None,
                merge="adjacent",
                closed=not self.options["assigned"],
                keep=self.keep_columns,
                with_unreadable=True,
            )
        else:
            documents = self.files.open(
                self.model, source, dataset, "test", False, merge="none", keep=self.keep_columns, with_unreadable=True
            )
        stream, names = self._load()
        rest = documents(stream.answering.predictor.taxonomy)
        first = list(islice(rest, 1))
        kind, are_records = ending(self.out or ""), all(document.record is not None for document in first)
        if kind == ".mrc" and not are_records:
            raise InputError(f"{self.out}: only MARC records can be written as MARC; use .xlsx or .csv")
        if self.out and kind in _MARC_ENDINGS and are_records:
            from hiergraph.io.documents.marc import write_marc

            with writing(self.out) as fresh, tallied():
                answers = self._answers(stream, chain(first, rest), with_records=True)
                write_marc(answers, {label.id: label for label in names}, fresh)
        else:
            self._write(self._answers(stream, chain(first, rest)), names)

    def answer_text(self, text: str) -> None:
        """Show the labels of one text, or write its answer where there is an `--out`."""
        from hiergraph.io.files import encoded, read_lines
        from hiergraph.io.records import Document, Kept

        text = "".join(read_lines(encoded("-", self.files.encoding))) if text == "-" else text
        stream, names = self._load()
        answers = self._answers(stream, [Document("1", text, [], [], None, "", kept={"text": Kept([text], "text")})])
        if self.out:
            self._write(answers, names)
        else:
            from hiergraph.cli.printing import print_suggestions

            (answer,) = answers
            print_suggestions(names, cast("Answer", answer))

    def _load(self) -> tuple["AnswerStream", "Taxonomy"]:
        """Load the model and the names to show, and say what `--min-precision` rests on."""
        from hiergraph import storage
        from hiergraph.cli.answers import AnswerStream
        from hiergraph.inference.answering import Answering
        from hiergraph.scoring.query import COMPLETE, Task, check_level
        from hiergraph.scoring.reading import Reading

        predictor = storage.load(self.model, self.device)
        options = self.options
        if options["assigned"] and not self.is_reading_named and Reading.ASSIGNED not in predictor.calibrations:
            print("this model knows only closed labels, so it gives the most specific of those", file=sys.stderr)
            options |= {"assigned": False, "specific": True}
        answering = Answering(predictor, Reading.of(options["assigned"]), options["min_precision"], options["specific"])
        level = 1 if options.get("from_level") is None else check_level(options["from_level"], predictor.taxonomy)
        task = Task(level, completes=self.use_labels and level == 1)
        answering.check_task(task)
        if answering.min_precision is not None and task != COMPLETE:
            kept = predictor.promise(answering.min_precision, task, answering.specific, answering.reading)
            figures = f"precision {kept.precision:.3f} and recall {kept.recall:.3f}"
            print(f"choosing scores from {kept.threshold:.3f}, which had {figures} on validation data", file=sys.stderr)
        if answering.min_precision is not None and not options["assigned"]:
            print(_ANCESTORS_COUNT, file=sys.stderr)
        return AnswerStream(answering, task, options["top_k"]), shown(predictor.taxonomy, self.files.language)

    def _answers(
        self, stream: "AnswerStream", documents: Iterable["Document"], with_records: bool = False
    ) -> Iterator[dict[str, Any]]:
        from hiergraph.io.documents.sheets import KNOWN_COLUMN

        for document, answer in stream.answers(documents):
            row: dict[str, Any] = {"id": document.id}
            if with_records:
                row["record"] = document.record
            elif self.keep_columns:
                row |= {"kept": document.kept}
                row |= {KNOWN_COLUMN: document.labels} if self.use_labels else {}
            yield {**row, **answer}

    def _write(self, answers: Iterable[dict[str, Any]], names: "Taxonomy") -> None:
        from hiergraph.io.documents.answers import write_results
        from hiergraph.io.documents.layouts import answer_layout

        layout = answer_layout(names, self.keep_columns, self.keep_columns and self.use_labels)
        with tallied():
            write_results(answers, self.out, layout)
