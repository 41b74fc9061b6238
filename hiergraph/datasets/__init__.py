"""The papers' benchmarks and the built-in corpus."""

import os
from collections.abc import Callable
from pathlib import Path

import pooch

from hiergraph.datasets.aapd import read_aapd
from hiergraph.datasets.dataset import Dataset
from hiergraph.datasets.docstrings import read_docstrings
from hiergraph.datasets.downloads import DownloadError
from hiergraph.datasets.folder import read_folder
from hiergraph.errors import InputError, nearest
from hiergraph.io.files import Source

__all__ = ["NAMES", "Dataset", "DownloadError", "load", "read_folder"]

_READERS: dict[str, Callable[[Path], Dataset]] = {"aapd": read_aapd, "docstrings": lambda _: read_docstrings()}
NAMES = tuple(_READERS)


def load(name: str, *, cache: Source | None = None) -> Dataset:
    """A dataset by name. Files that its folder in the cache lacks are downloaded.

    Args:
        name: One of `NAMES`.
        cache: The folder that holds a folder for each dataset. The default is `$HIERGRAPH_DATA`, or else
            `hiergraph` in the user's cache folder.
    """
    key = name.lower().replace("_", "-")
    if key not in _READERS:
        raise InputError(f"unknown dataset {name!r}{nearest(key, NAMES)}; the datasets are {', '.join(NAMES)}")
    return _READERS[key](Path(cache or os.environ.get("HIERGRAPH_DATA") or pooch.os_cache("hiergraph")) / key)
