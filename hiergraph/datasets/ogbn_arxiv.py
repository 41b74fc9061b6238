"""ogbn-arxiv: titles and abstracts under 40 computer science subjects (Hu et al., 2020)."""

import csv
import sys
import tarfile
from contextlib import redirect_stdout
from pathlib import Path

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset
from hiergraph.datasets.downloads import DownloadError, Remote, find, unpack
from hiergraph.errors import InputError
from hiergraph.io.files import read_lines
from hiergraph.taxonomy import Label, Taxonomy

TEXTS = Remote("titleabs.tsv.gz", "https://snap.stanford.edu/ogb/data/misc/ogbn_arxiv/titleabs.tsv.gz")


def read_ogbn_arxiv(folder: Path) -> Dataset:
    """Read ogbn-arxiv with ogb's splits by year, downloading it if needed. The citations are not used."""
    if not find(folder, "raw/node-label.csv.gz"):
        _download(folder)

    def rows(*patterns: str) -> list[list[str]]:
        if (path := find(folder, *patterns)) is None:
            raise InputError(f"{folder}: the dataset has no file {patterns[0]}")
        return [row for row in csv.reader(read_lines(path)) if row and row[0].isdecimal()]

    subjects = {number: ".".join(name.split()[-2:]) for number, name in rows("mapping/labelidx2*.csv.gz")}
    taxonomy = Taxonomy([Label("cs"), *(Label(subject, parents=("cs",)) for subject in subjects.values())])
    papers, texts = [paper for _, paper in rows("mapping/nodeidx2paperid.csv.gz")], _texts(folder)
    if missing := set(papers) - texts.keys():
        raise InputError(f"{folder / TEXTS.name}: no text for the paper {min(missing)}")
    labels = [[subjects[row[0]]] for row in rows("raw/node-label.csv.gz")]
    corpus = Corpus(taxonomy, list(papers), [texts[paper] for paper in papers], labels)
    splits = (rows(f"split/time/{split}.csv.gz") for split in ("train", "valid", "test"))
    return Dataset(taxonomy, *(corpus.subset(int(row[0]) for row in split) for split in splits))


def _download(folder: Path) -> None:
    """Download the raw files with ogb. Its own cache is not read: that is a pickle, which torch 2.6+ refuses."""
    try:
        from ogb.nodeproppred import NodePropPredDataset
    except ImportError:
        raise InputError("ogbn-arxiv needs the package ogb: install hiergraph's extra `ogb`") from None
    try:
        with redirect_stdout(sys.stderr):
            NodePropPredDataset("ogbn-arxiv", str(folder))
    except (OSError, RuntimeError) as error:
        raise DownloadError(f"could not download ogbn-arxiv ({error}); unpack ogb's arxiv.zip in {folder}") from None


def _texts(folder: Path) -> dict[str, str]:
    path = find(folder, "titleabs.tsv") or TEXTS.fetch(folder)
    if tarfile.is_tarfile(path):
        unpack(path, folder / "unpacked")
        path = find(folder / "unpacked", "*.tsv") or path
    rows = (line.rstrip("\n").split("\t") for line in read_lines(path))
    return {row[0]: "\n".join(row[1:]) for row in rows}
