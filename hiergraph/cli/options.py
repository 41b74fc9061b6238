"""The arguments and flags that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hiergraph.errors import InputError

if TYPE_CHECKING:
    from hiergraph.corpus import Corpus
    from hiergraph.io.documents.columns import Columns
    from hiergraph.taxonomy import Taxonomy

Model = Annotated[Path, Argument(metavar="MODEL", help="The folder that `train` wrote.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda or cuda:N.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Write JSON Lines, .csv, .tsv or .xlsx here, not to standard output.")
]
DatasetName = Annotated[str | None, Option(metavar="NAME", help="A dataset, such as aapd, in place of the files.")]
FromLevel = Annotated[int | None, Option(metavar="L", help="The known labels above this level are complete.")]
Task = Annotated[str, Option(metavar="T", help="tag, half, refine2, refine3 and so on.")]


@dataclass
class Reading:
    """The flags of every command that reads files."""

    id_column: Annotated[str | None, Option(metavar="NAME", help="The documents' column of ids.")] = None
    text_column: Annotated[list[str] | None, Option(metavar="NAME", help="Their text; repeat it to join columns.")] = (
        None
    )
    label_column: Annotated[list[str] | None, Option(metavar="NAME", help="Their labels; it may be repeated.")] = None
    language: Annotated[str | None, Option(metavar="CODE", help="The language of a SKOS file's names.")] = None
    skip_unknown: Annotated[bool, Option("--skip-unknown", help="Leave out unknown labels, and count them.")] = False

    @property
    def columns(self) -> Columns:
        from hiergraph.io.documents.columns import Columns

        return Columns(self.id_column, self.text_column or (), self.label_column or ())

    def labelled(self, file: Path | None, dataset: str | None, split: str, taxonomy: Taxonomy) -> Corpus:
        """The documents of a file, or a split of a dataset."""
        from hiergraph.corpus import read_corpora

        check_one_source(file, dataset)
        if dataset is None:
            return read_corpora([file], taxonomy, self.columns, self.skip_unknown, True)[0]
        from hiergraph import datasets

        return getattr(datasets.load(dataset), split)


def check_one_source(file: Path | None, dataset: str | None) -> None:
    if (file is None) == (dataset is None):
        raise InputError("name either a file or a --dataset")


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Spread the command's first parameter, a `Reading`, into flags."""
    flags = inspect.signature(Reading, eval_str=True).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def spread(**arguments: Any) -> None:
        command(Reading(**{name: arguments.pop(name) for name in flags}), **arguments)

    spread.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in (*own, *flags.values())}
    return spread
