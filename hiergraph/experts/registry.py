"""The table of experts. It names them by import path, so that tagging imports no training code."""

from typing import NamedTuple


class ExpertPaths(NamedTuple):
    """Where an expert's class is, and the function that trains it from `TrainingData`."""

    model: str
    fit: str


EXPERTS = {
    "linear": ExpertPaths("hiergraph.experts.linear.model:LinearExpert", "hiergraph.experts.linear.train:fit"),
    "neural": ExpertPaths("hiergraph.experts.neural.model:NeuralExpert", "hiergraph.experts.neural.train:NeuralModule"),
    "names": ExpertPaths("hiergraph.experts.names.model:NamesExpert", "hiergraph.experts.names.train:fit"),
    "neighbors": ExpertPaths(
        "hiergraph.experts.neighbors.model:NeighborsExpert", "hiergraph.experts.neighbors.train:fit"
    ),
    "flat": ExpertPaths("hiergraph.experts.flat.model:FlatExpert", "hiergraph.experts.flat.train:fit"),
}
