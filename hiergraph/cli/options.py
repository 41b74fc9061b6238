"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Model = Annotated[Path, Argument(metavar="MODEL", help="The folder that `train` wrote.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda or cuda:N.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
