"""`hiergraph taxonomy`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hiergraph.cli.options import Json


def taxonomy(file: Annotated[Path, Argument(metavar="FILE", help="A taxonomy.")], json: Json = False) -> None:
    """Check a taxonomy, and show its shape and its top levels."""
    from hiergraph import Taxonomy
    from hiergraph.cli.printing import print_json, print_taxonomy

    labels = Taxonomy.read(file)
    if json:
        print_json(labels.summary())
    else:
        print_taxonomy(labels)
