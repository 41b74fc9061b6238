"""Training the neighbors expert: keeping each document's heaviest terms, its labels and its id."""

import json

import numpy as np

from hiergraph.arrays import CheckedArrays, Rows, WeightedRows, row_arrays, row_numbers
from hiergraph.experts.expert import TrainingData
from hiergraph.experts.neighbors.model import NeighborsExpert
from hiergraph.experts.neighbors.search import FULL_WEIGHT, heaviest

_KEPT_TERMS = 96


def fit(data: TrainingData) -> NeighborsExpert:
    """Index the training documents."""
    terms = WeightedRows(*heaviest(WeightedRows.of(data.features.terms), _KEPT_TERMS))
    rows = row_numbers(terms.offsets)
    lengths = np.sqrt(np.bincount(rows, terms.values**2)).clip(min=1e-9).astype(np.float32)
    weights = np.rint(FULL_WEIGHT * terms.values / lengths[rows]).clip(min=1).astype(np.uint8)
    arrays = row_arrays("terms", terms._replace(values=weights)) | row_arrays("labels", Rows.of(data.examples.assigned))
    ids = np.frombuffer(json.dumps(data.examples.ids, default=str).encode(), np.uint8)
    return NeighborsExpert(data.shared, CheckedArrays(arrays | {"ids": ids}))
