"""The findings of `audit`, with enough of each record to judge them without looking it up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hiergraph.corpus import Corpus
from hiergraph.io.documents.layouts import Layout, Result
from hiergraph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from hiergraph.review.auditing import Finding

_TITLE_CHARACTERS = 100


def with_distinct_ids(corpus: Corpus) -> Corpus:
    """Number the documents if some share an id, so that each finding leads back to its own record."""
    return corpus if len(set(corpus.ids)) == len(corpus) else replace(corpus, ids=list(range(len(corpus))))


def audit_rows(findings: Iterable[Finding], corpus: Corpus) -> Iterator[dict[str, Any]]:
    """Add each record's title and present labels to the findings on `with_distinct_ids(corpus)`."""
    rows = {id: row for row, id in enumerate(with_distinct_ids(corpus).ids)}
    for finding in findings:
        row = rows[finding["id"]]
        yield {
            **finding,
            "id": corpus.ids[row],
            "title": _title(corpus.texts[row]),
            "present_labels": corpus.labels[row],
        }


def audit_layout(taxonomy: Taxonomy) -> Layout:
    """Return the table of `audit_rows`, with this taxonomy's names."""
    header = ["id", "label", "name", "kind", "score", "title", "present_labels", "present_names"]
    header += ["notation"] if any(label.notation for label in taxonomy) else []

    def cells(row: Result) -> list[Any]:
        label, present = taxonomy[row["label"]], row["present_labels"]
        added = {"name": label.name, "notation": label.notation, "present_labels": " | ".join(present)}
        added["present_names"] = " | ".join(taxonomy[id].name for id in present)
        return [added[column] if column in added else row[column] for column in header]

    return Layout(header, cells)


def _title(text: str) -> str:
    line = " ".join("".join(text.lstrip()[: 10 * _TITLE_CHARACTERS].splitlines()[:1]).split())
    return line if len(line) <= _TITLE_CHARACTERS else line[: _TITLE_CHARACTERS - 1].rstrip() + "…"
