"""The three datasets of the HECTOR paper, which share a layout."""

from dataclasses import replace
from pathlib import Path

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset, json_rows
from hiergraph.datasets.downloads import drive, member
from hiergraph.io.files import read_lines
from hiergraph.io.tables.cells import as_text
from hiergraph.io.taxonomies.adjacency import read_adjacency
from hiergraph.taxonomy import Label, Taxonomy

ARCHIVES = {
    "mag-cs": drive("mag-cs.zip", "1P_MWGSy0JVq-nPpNQNtD6VbnF3gQfd3C"),
    "pubmed": drive("pubmed.zip", "1I-PnPhTF81G5lXi_GhEXe2gJJ-zawKqT"),
    "eurlex": drive("eurlex.zip", "1uBH-o_kZbKJxXhtFdWnzutuGHUGgcK9U"),
}


def read_hector(folder: Path, name: str) -> Dataset:
    """Read one of `ARCHIVES` from the folder, downloading it if needed."""
    names = ("ontology.json", "taxonomy.txt", "train.json", "dev.json", "test.json")
    ontology, edges, *splits = (member(folder, ARCHIVES[name], each) for each in names)
    rows = json_rows(ontology, "label", "title")
    titles = [Label(as_text(row["label"]), as_text(row["title"])) for row in rows if row["label"] != "root"]
    links = [replace(label, where=f"{edges.name}, {label.where}") for label in read_adjacency(read_lines(edges))]
    taxonomy = Taxonomy([*titles, *links], source=folder)
    return Dataset(
        taxonomy, *(Corpus.read(file, taxonomy, text_column=("title", "text"), skip_unknown=True) for file in splits)
    )
