"""Load the papers' benchmarks, the built-in corpus or a dataset of your own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from hiergraph.datasets.aapd import read_aapd
from hiergraph.datasets.dataset import Dataset
from hiergraph.datasets.docstrings import read_docstrings
from hiergraph.datasets.downloads import DownloadError
from hiergraph.datasets.eurlex57k import read_eurlex57k
from hiergraph.datasets.folder import read_folder
from hiergraph.datasets.hector import ARCHIVES, read_hector
from hiergraph.datasets.ogbn_arxiv import read_ogbn_arxiv
from hiergraph.datasets.patent import read_patent
from hiergraph.datasets.wos import read_wos
from hiergraph.errors import InputError, nearest
from hiergraph.io.files import Source, cache_folder
from hiergraph.io.tables.cells import heading

__all__ = ["NAMES", "Dataset", "DownloadError", "load", "read_folder"]

_READERS: dict[str, Callable[[Path], Dataset]] = {
    "docstrings": lambda _: read_docstrings(),
    "aapd": read_aapd,
    **{f"wos-{size}": partial(read_wos, size=size) for size in (5736, 11967, 46985)},
    "patent": read_patent,
    "eurlex57k": read_eurlex57k,
    **{name: partial(read_hector, name=name) for name in ARCHIVES},
    "ogbn-arxiv": read_ogbn_arxiv,
}
NAMES = tuple(_READERS)


def load(name: str, *, cache: Source | None = None) -> Dataset:
    """Load a dataset by name, downloading the files that the cache lacks.

    Args:
        name: One of `NAMES`.
        cache: The folder that holds a folder for each dataset. The default is `$HIERGRAPH_CACHE`, or else
            `hiergraph` in the user's cache folder.

    Returns:
        The taxonomy and the three splits.
    """
    key = next((each for each in NAMES if heading(each) == heading(name)), None)
    if key is None:
        raise InputError(f"unknown dataset {name!r}{nearest(name, NAMES)}; the datasets are {', '.join(NAMES)}")
    # The three WOS sets come in one archive.
    dataset = _READERS[key](Path(cache or cache_folder()) / ("wos" if key.startswith("wos") else key))
    for split in (dataset.validation, dataset.test):
        split.is_published_split = True
    return dataset
