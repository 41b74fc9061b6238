"""`hiergraph taxonomy`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hiergraph.cli.options import DatasetName, Json, ReadOptions, check_one_source, reads_taxonomy, shown
from hiergraph.cli.outputs import Overwrite
from hiergraph.errors import InputError


@reads_taxonomy
def taxonomy(
    files: ReadOptions,
    file: Annotated[Path | None, Argument(metavar="FILE", help="A taxonomy.")] = None,
    json: Json = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write it as .csv, .tsv, .xlsx, .ttl or .rdf.")
    ] = None,
    overwrite: Overwrite = False,
    parent_column: Annotated[str | None, Option(metavar="NAME", help="The column of parents.")] = None,
    name_column: Annotated[str | None, Option(metavar="NAME", help="The column of names.")] = None,
    hierarchy: Annotated[str | None, Option(metavar="H", help="For a table without parents: prefix or flat.")] = None,
    dataset: DatasetName = None,
) -> None:
    """Check a taxonomy, and show its shape and its top levels."""
    from hiergraph import Taxonomy
    from hiergraph.cli.printing import print_json, print_taxonomy
    from hiergraph.io.outputs import claim_file

    check_one_source(file, dataset)
    if dataset and (files.id_column or files.encoding or parent_column or name_column or hierarchy):
        raise InputError("a --dataset brings its own taxonomy, so it takes no flag that says how to read one")
    target = claim_file(out, "taxonomy", [file], overwrite) if out else None
    if file:
        labels = Taxonomy.read(
            file,
            language=files.language,
            id_column=files.id_column,
            parent_column=parent_column,
            name_column=name_column,
            hierarchy=hierarchy,
            encoding=files.encoding,
        )
    else:
        from hiergraph import datasets

        labels = shown(datasets.load(str(dataset)).taxonomy, files.language)
    if target:
        labels.write(target, language=files.language)
    if json:
        print_json(labels.summary())
    else:
        print_taxonomy(labels)
