"""EURLEX57K: EU laws under EuroVoc (Chalkidis et al., 2019)."""

from pathlib import Path

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset
from hiergraph.datasets.downloads import DownloadError, Remote, find, member
from hiergraph.errors import warn
from hiergraph.taxonomy import Taxonomy

ARCHIVE = Remote("dataset.zip", "http://archive.org/download/EURLEX57K/dataset.zip")
EUROVOC = Remote("eurovoc_en.json", "http://nlp.cs.aueb.gr/software_and_datasets/EURLEX57K/eurovoc_en.json")
_TEXT = ("title", "header", "recitals", "main_body")


def read_eurlex57k(folder: Path) -> Dataset:
    """Read EURLEX57K from the folder, downloading the files that it lacks."""
    files = [member(folder, ARCHIVE, f"{split}.jsonl") for split in ("train", "dev", "test")]
    try:
        taxonomy = Taxonomy.read(EUROVOC.fetch(folder))
    except DownloadError as error:
        if (names := find(folder, "eurovoc_concepts.jsonl")) is None:
            raise
        warn(f"the taxonomy is flat, because {names.name} has no parents: {error}")
        taxonomy = Taxonomy.read(names)
    columns = {"id_column": "celex_id", "text_column": _TEXT, "label_column": "eurovoc_concepts"}
    return Dataset(taxonomy, *(Corpus.read(file, taxonomy, skip_unknown=True, **columns) for file in files))  # type: ignore[arg-type]
