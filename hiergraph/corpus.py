"""Documents with their labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hiergraph.errors import InputError, Problems, warn_count
from hiergraph.io.documents.columns import Columns
from hiergraph.io.documents.formats import read_documents, source_name
from hiergraph.io.documents.merging import merge_rows
from hiergraph.io.documents.path_labels import split_paths
from hiergraph.io.records import Cell, Document, Heading, Levels
from hiergraph.io.taxonomies.paths import LabelPath, labels_of_paths
from hiergraph.lookup import UnknownLabelError
from hiergraph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from pandas import DataFrame

    from hiergraph.io.files import Source

__all__ = ["Corpus"]

Merge = Literal["all", "adjacent", "none"]


@dataclass(repr=False)
class Corpus:
    """Documents as parallel lists.

    Attributes:
        taxonomy: The taxonomy that the labels come from.
        ids: Each document's id.
        texts: Each document's text.
        labels: Each document's label ids as assigned, without added ancestors.
        rejected: The label ids that completion must not suggest for each document.
        complete_to_level: For each document, the level below which its labels may be missing, or None.
    """

    taxonomy: Taxonomy
    ids: list[str | int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    labels: list[list[str]] = field(default_factory=list)
    rejected: list[list[str]] = field(default_factory=list)
    complete_to_level: list[int | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        for column in fields(self)[1:]:  # pandas and numpy containers become lists
            values = getattr(self, column.name)
            setattr(self, column.name, values.tolist() if hasattr(values, "tolist") else values)
        self.ids = self.ids or [str(number + 1) for number in range(len(self))]
        self.labels = self.labels or [[] for _ in self.texts]
        self.rejected = self.rejected or [[] for _ in self.texts]
        self.complete_to_level = self.complete_to_level or [None] * len(self)

    @classmethod
    def read(
        cls,
        source: Source | DataFrame,
        taxonomy: Taxonomy | None = None,
        *,
        id_column: str | None = None,
        text_column: str | Sequence[str] = (),
        label_column: str | Sequence[str] = (),
        skip_unknown: bool = False,
        encoding: str | None = None,
        one_document: bool = False,
    ) -> Corpus:
        """Read documents, and turn their labels into ids.

        Rows with one id are one document, if the later ones have the same text or none.

        Args:
            source: A JSON Lines, JSON, CSV, TSV, Excel, Parquet, MARC, Dublin Core or PDF file, gzipped or not; a
                folder of texts, PDFs or Parquet parts; `-` for standard input; or a pandas frame.
            taxonomy: None builds one from the labels, which must then be paths such as `A > B`.
            id_column: The column of ids, where it has no usual name.
            text_column: Likewise for the text. Several columns are joined.
            label_column: Likewise for the labels.
            skip_unknown: Leave out labels that the taxonomy lacks, and warn with their count.
            encoding: That of a text file which is not in UTF-8.
            one_document: Take a whole text file for one document.

        Returns:
            The documents, in the file's order.

        Examples:
            >>> from pathlib import Path
            >>> _ = Path("books.csv").write_text("title,subjects\\nBebop,Arts > Jazz\\nServes,Sport\\n")
            >>> corpus = Corpus.read("books.csv")
            >>> corpus.texts, corpus.labels
            (['Bebop', 'Serves'], [['Arts > Jazz'], ['Sport']])
        """
        texts, labels = ([each] if isinstance(each, str) else each or () for each in (text_column, label_column))
        return read_corpora(
            [source], taxonomy, Columns(id_column, texts, labels, (), encoding, one_document), skip_unknown, None
        )[0]

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"Corpus({len(self)} documents, {self.taxonomy})"

    def subset(self, rows: Iterable[int]) -> Corpus:
        """Pick some of the documents.

        Returns:
            A corpus of the documents at these positions, in this order, or of those that a boolean mask marks.
        """
        rows = rows.tolist() if hasattr(rows, "tolist") else list(rows)
        if rows and all(isinstance(row, bool | np.bool_) for row in rows):
            if len(rows) != len(self):
                raise InputError(f"the mask has {len(rows):,} rows, and the corpus {len(self):,}")
            rows = [row for row, is_marked in enumerate(rows) if is_marked]
        columns = (getattr(self, column.name) for column in fields(self)[1:])
        return Corpus(self.taxonomy, *([column[row] for row in rows] for column in columns))


def read_corpora(
    sources: Sequence[Any], taxonomy: Taxonomy | None, columns: Columns, skip_unknown: bool, labelled: bool | None
) -> list[Corpus]:
    """Read a corpus from each source. Without a taxonomy, the paths of all the sources make one."""
    if taxonomy is not None:
        return [
            collect(taxonomy, stream_documents(each, taxonomy, columns, skip_unknown, labelled)) for each in sources
        ]
    reports = [Problems(source_name(source)) for source in sources]
    read = [list(read_documents(each, columns, report, True)) for each, report in zip(sources, reports, strict=True)]
    paths: dict[str, str] = {}
    split_paths(every := [document for documents in read for document in documents], reports[0])
    for document in every:
        document.labels = list(map(str, document.labels))
        paths |= {path: document.where for path in document.labels if path not in paths}
    if not any(">" in path for path in paths):
        raise InputError(
            f"{reports[0].source}: the labels are no paths such as A > B, so pass their taxonomy (--taxonomy)"
        )
    labels = labels_of_paths((LabelPath.parse(path, where=where) for path, where in paths.items()), reports[0])
    taxonomy = Taxonomy(labels, source=reports[0].source)
    pairs = zip(read, reports, strict=True)
    return [collect(taxonomy, with_ids(documents, taxonomy, skip_unknown, report)) for documents, report in pairs]


def collect(taxonomy: Taxonomy, documents: Iterable[Document]) -> Corpus:
    """Documents whose labels are ids, as a corpus."""
    corpus = Corpus(taxonomy)
    for document in documents:
        corpus.ids.append(document.id)
        corpus.texts.append(document.text)
        corpus.labels.append(document.labels)
        corpus.rejected.append(document.rejected)
        corpus.complete_to_level.append(document.complete_to_level)
    return corpus


def stream_documents(
    source: Any, taxonomy: Taxonomy, columns: Columns, skip_unknown: bool, labelled: bool | None
) -> Iterator[Document]:
    """Yield documents with their labels as ids, up to the first bad one. `labelled` is as in `read_documents`."""
    problems = Problems(source_name(source))
    return with_ids(read_documents(source, columns, problems, labelled), taxonomy, skip_unknown, problems)


def with_ids(
    rows: Iterable[Document], taxonomy: Taxonomy, skip: bool, problems: Problems,
    merge: Merge = "all", closed: bool = False,
) -> Iterator[Document]:  # fmt: skip
    """Turn documents' labels into ids, and yield the documents up to the first bad one.

    Args:
        rows: The documents as they were read.
        taxonomy: Their taxonomy.
        skip: Leave out unknown labels.
        problems: Collects the bad rows, which are raised at the end.
        merge: Which rows with one id become one document. `all` reads every row before it yields the first.
        closed: Also refuse a rejected ancestor of a label. As assigned, that is a term which is too broad.
    """
    documents = _resolved(rows, taxonomy, skip, problems)
    for document in documents if merge == "none" else merge_rows(documents, problems.source, merge == "adjacent"):
        known = taxonomy.close(document.labels) if closed and document.rejected else document.labels
        if both := set(document.rejected).intersection(known):
            cause = "it or a label under it is known" if closed else "it is also among the document's labels"
            problems.add(document.where, f"{min(both)!r} is rejected, but {cause}")
        if not problems.found:
            yield document
    problems.check()


def _resolved(documents: Iterable[Document], taxonomy: Taxonomy, skip: bool, problems: Problems) -> Iterator[Document]:
    """Yield the documents whose labels could be turned into ids, and add the others to `problems`."""
    skipped, example, split = 0, "", lru_cache(10_000)(lambda cell: taxonomy.lookup.split(cell))
    disagreements: Counter[tuple[str, str]] = Counter()

    def spellings(item: str) -> list[str]:
        if isinstance(item, Heading):
            return [next(filter(taxonomy.lookup.knows, item.others), item)]
        if isinstance(item, Levels) and not taxonomy.lookup.knows(item):
            return [label for cell in item.cells for label in spellings(cell)]
        return split(item) if type(item) is Cell and item not in taxonomy else [item]

    def ids(spelled: list[str]) -> list[str]:
        nonlocal skipped, example
        found = []
        for item in spelled:
            for label in spellings(item):
                try:
                    found.append(taxonomy[label].id)
                except UnknownLabelError as error:
                    if not skip:
                        raise InputError(f"{error}; --skip-unknown leaves such labels out") from None
                    skipped, example = skipped + 1, example or label[:100]
        return list(dict.fromkeys(found))

    for document in documents:
        try:
            document.labels, document.rejected = ids(document.labels), ids(document.rejected)
            disagreements.update(_disagreements(document, taxonomy))
        except InputError as error:
            problems.add(document.where, error)
        else:
            yield document
    problems.check()
    warn_count(skipped, "unknown label", f"skipped {{}}, such as {example!r}, in {problems.source}")
    for (column, read), count in disagreements.items():
        warn_count(
            count,
            "row",
            f"the column {column!r} differs from {read!r} in {{}} of {problems.source}; only {read!r} was read",
        )


def _disagreements(document: Document, taxonomy: Taxonomy) -> Iterator[tuple[str, str]]:
    """Yield the pairs of columns that give other labels in a corrected sheet's row. Raise if an edit would be lost."""
    for column, cell, read, read_cell, must_agree in document.restatements:
        if taxonomy.lookup.agree(cell, read_cell, column == "notations"):
            continue
        if must_agree:
            raise InputError(
                f"{column!r} was changed to {cell[:200]!r}, but {read!r} has {read_cell[:200]!r}; "
                f"correct {read!r} too, where names may be typed, or say which column counts with --label-column"
            )
        yield column, read
