"""Documents with their labels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields

from hiergraph.errors import InputError, Problems
from hiergraph.io.documents import read_documents
from hiergraph.io.files import Source
from hiergraph.io.records import Document
from hiergraph.taxonomy import Taxonomy

__all__ = ["Corpus"]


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
        self.ids = self.ids or [str(number + 1) for number in range(len(self))]
        self.labels = self.labels or [[] for _ in self.texts]
        self.rejected = self.rejected or [[] for _ in self.texts]
        self.complete_to_level = self.complete_to_level or [None] * len(self)

    @classmethod
    def read(cls, source: Source, taxonomy: Taxonomy) -> Corpus:
        """Read documents and check their labels against the taxonomy."""
        return collect(taxonomy, stream_documents(source, taxonomy))

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"Corpus({len(self)} documents, {self.taxonomy})"

    def subset(self, rows: Iterable[int]) -> Corpus:
        """The documents at the given places."""
        rows = list(rows)
        columns = (getattr(self, column.name) for column in fields(self)[1:])
        return Corpus(self.taxonomy, *([column[row] for row in rows] for column in columns))


def collect(taxonomy: Taxonomy, documents: Iterable[Document]) -> Corpus:
    corpus = Corpus(taxonomy)
    for document in documents:
        corpus.ids.append(document.id)
        corpus.texts.append(document.text)
        corpus.labels.append(document.labels)
        corpus.rejected.append(document.rejected)
        corpus.complete_to_level.append(document.complete_to_level)
    return corpus


def stream_documents(source: Source, taxonomy: Taxonomy | None) -> Iterator[Document]:
    """Yield documents with their labels as ids. Without a taxonomy, the labels are not looked at."""
    problems = Problems(str(source))
    for document in read_documents(source, problems):
        try:
            if taxonomy:
                document.labels = list(dict.fromkeys(taxonomy[label].id for label in document.labels))
                document.rejected = [taxonomy[label].id for label in document.rejected]
        except InputError as error:
            problems.add(document.where, error)
        else:
            yield document
