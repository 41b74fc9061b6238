"""Read files, frames and lists of dicts into corpora."""

from collections.abc import Iterable, Sequence
from typing import Any

from hiergraph.corpus.container import Corpus
from hiergraph.corpus.streaming import gather_columns, stream_sources
from hiergraph.io.documents.columns import Columns
from hiergraph.io.records import Document
from hiergraph.taxonomy import Taxonomy


def read_corpora(
    sources: Sequence[Any], taxonomy: Taxonomy | None, columns: Columns, skip_unknown: bool, labelled: bool | None
) -> list[Corpus]:
    """Read a corpus from each source. Without a taxonomy, the paths of all the sources make one."""
    taxonomy, streams = stream_sources(sources, taxonomy, columns, skip_unknown=skip_unknown, labelled=labelled)
    return [collect(taxonomy, documents) for documents in streams]


def collect(taxonomy: Taxonomy, documents: Iterable[Document]) -> Corpus:
    """Make a corpus of documents whose labels are ids."""
    return Corpus(taxonomy, **gather_columns(documents))
