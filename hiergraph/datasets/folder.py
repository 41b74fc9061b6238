"""A user's own dataset: one folder with a taxonomy and three splits."""

from pathlib import Path

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset
from hiergraph.errors import InputError
from hiergraph.io.files import Source
from hiergraph.taxonomy import Taxonomy


def read_folder(folder: Source) -> Dataset:
    """Read a folder with the files `taxonomy`, `train`, `val` and `test`, each with any ending."""

    def file(stem: str) -> Path:
        found = sorted(path for path in Path(folder).glob("*.*") if path.name.lower().startswith(f"{stem}."))
        if len(found) != 1:
            raise InputError(f"{folder}: expected one file named {stem}.*, found {len(found)}")
        return found[0]

    taxonomy = Taxonomy.read(file("taxonomy"))
    return Dataset(taxonomy, *(Corpus.read(file(split), taxonomy) for split in ("train", "val", "test")))
