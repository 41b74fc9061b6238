"""Pick the reader or writer for a taxonomy file."""

import re
from collections.abc import Iterable

from hiergraph.errors import InputError, Problems
from hiergraph.io.files import Source, check_readable, ending, read_lines, replacing
from hiergraph.io.records import MAX_LABELS, Label
from hiergraph.io.tables.jsonl import parse_json
from hiergraph.io.tables.table import WORKBOOKS, WRITTEN_TABLES, NoHeaderError, read_table, write_table
from hiergraph.io.taxonomies import mesh
from hiergraph.io.taxonomies.adjacency import read_adjacency
from hiergraph.io.taxonomies.label_tables import WANTED, header_score, labels_of_table, table_of_labels
from hiergraph.io.taxonomies.nested_json import labels_of_json
from hiergraph.io.taxonomies.paths import read_paths

_SKOS = (".ttl", ".nt", ".rdf", ".xml", ".owl")


def read_labels(path: Source, language: str | None) -> Iterable[Label]:
    """Read the labels of a taxonomy file, telling the format from its extension and content."""
    check_readable(path)
    kind, problems = ending(path), Problems(str(path))
    if kind in _SKOS:
        from hiergraph.io.taxonomies.skos import read_skos

        return read_skos(path, language)
    if kind == ".obo":
        from hiergraph.io.taxonomies.obo import read_obo

        return read_obo(path)
    if kind in WORKBOOKS:
        return labels_of_table(read_table(path, header_score, WANTED, problems), problems)
    lines = list(read_lines(path))
    if kind in (".json", ".jsonl"):
        return _from_json(path, lines, problems)
    if kind == ".taxonomy":
        return read_adjacency(lines)
    if len(lines) > MAX_LABELS and len({re.split("[\t,;]", line, maxsplit=1)[0] for line in lines}) > MAX_LABELS + 1:
        raise InputError(f"{path}: too many labels; the limit is {MAX_LABELS:,}")
    sample = [line.strip() for line in lines[:1000] if line.strip()]
    try:
        return labels_of_table(read_table(path, header_score, WANTED, problems, lines), problems)
    except InputError as error:
        if not isinstance(error, NoHeaderError) or not sample:
            raise
        if sum(bool(mesh.LINE.fullmatch(line)) for line in sample) > len(sample) / 2:
            return mesh.read_mesh(lines, problems)
        if any(">" in line for line in sample):
            return read_paths(lines, problems)
        if any(re.match(r"root\t", line, re.IGNORECASE) for line in lines):
            return read_adjacency(lines)
        if kind in (".csv", ".tsv") or any("\t" in line for line in sample):
            raise
    return read_paths(lines, problems)


def write_labels(labels: Iterable[Label], path: Source, language: str | None) -> None:
    """Write labels as a table or as SKOS, according to the file's extension."""
    if ending(path) not in (*WRITTEN_TABLES, *_SKOS):
        raise InputError(f"{path}: a taxonomy is written as .csv, .tsv, .xlsx, .ttl or .rdf")
    with replacing(path) as fresh:
        if ending(path) in _SKOS:
            from hiergraph.io.taxonomies.skos import write_skos

            write_skos(labels, fresh, language)
        else:
            write_table(table_of_labels(labels), fresh)


def _from_json(path: Source, lines: list[str], problems: Problems) -> list[Label]:
    if ending(path) == ".jsonl":
        value = [parse_json(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]
    else:
        value = parse_json("".join(lines), path)
    try:
        return list(labels_of_json(value))
    except InputError as error:
        raise InputError(f"{problems.source}: {error}") from None
