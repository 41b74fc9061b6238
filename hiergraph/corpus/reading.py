"""Read files, frames and lists of dicts into corpora."""

from collections.abc import Iterable, Sequence
from typing import Any

from hiergraph.corpus.container import Corpus
from hiergraph.corpus.label_ids import with_ids
from hiergraph.corpus.streaming import gather_columns, stream_sources
from hiergraph.errors import Problems
from hiergraph.io.documents.columns import Columns
from hiergraph.io.documents.formats import read_documents, source_name
from hiergraph.io.records import Document
from hiergraph.taxonomy import Taxonomy


def read_corpora(
    sources: Sequence[Any], taxonomy: Taxonomy | None, columns: Columns, skip_unknown: bool, labelled: bool | None
) -> list[Corpus]:
    """Read a corpus from each source. Without a taxonomy, the paths of all the sources make one."""
    taxonomy, streams = stream_sources(sources, taxonomy, columns, skip_unknown=skip_unknown, labelled=labelled)
    return [collect(taxonomy, documents) for documents in streams]


def as_corpus(source: Any, taxonomy: Taxonomy, columns: Columns, labelled: bool | None) -> Corpus:
    """Make a corpus of a data frame or a list of dicts, with one record for each row, in order.

    A column of fields, links or dates that the source lacks is empty, and so is one of several columns of text
    in dicts. `labelled` is True if the source must have labels, False to ignore them, and None to read any it has.
    """
    problems = Problems(source_name(source))
    if not len(source):
        return Corpus(taxonomy)
    documents = read_documents(source, columns, problems, labelled, fields_optional=True)
    return collect(taxonomy, with_ids(documents, taxonomy, skip=False, problems=problems, merge="none"))


def collect(taxonomy: Taxonomy, documents: Iterable[Document]) -> Corpus:
    """Make a corpus of documents whose labels are ids."""
    return Corpus(taxonomy, **gather_columns(documents))
