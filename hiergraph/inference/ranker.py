"""The ranker, which turns a candidate's features into a probability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays
from hiergraph.native import kernel
from hiergraph.scoring.candidates import Candidates


@dataclass
class Ranker:
    """A logistic regression with one small hidden layer beside it, over named features.

    Its logit is `x @ linear + bias + relu(x @ hidden + hidden_bias) @ output`.
    """

    features: tuple[str, ...]
    linear: np.ndarray
    bias: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray

    @classmethod
    def from_arrays(cls, features: Sequence[str], arrays: CheckedArrays) -> Ranker:
        hidden = arrays.take("hidden", np.float32, len(features), None)
        linear = arrays.take("linear", np.float32, len(features))
        bias = arrays.take("bias", np.float32, 1)
        hidden_bias = arrays.take("hidden_bias", np.float32, hidden.shape[1])
        output = arrays.take("output", np.float32, hidden.shape[1])
        return cls(tuple(features), linear, bias, hidden, hidden_bias, output)

    def to_arrays(self) -> ArrayDict:
        hidden_layer = {"hidden": self.hidden, "hidden_bias": self.hidden_bias, "output": self.output}
        return {"linear": self.linear, "bias": self.bias, **hidden_layer}

    def probabilities(self, candidates: Candidates) -> np.ndarray:
        """The probability of each candidate."""
        columns = np.array([candidates.names.index(name) for name in self.features])
        return _forward(
            candidates.features, columns, self.linear, self.bias[0], self.hidden, self.hidden_bias, self.output
        )


@kernel
def _forward(
    x: np.ndarray,
    columns: np.ndarray,
    linear: np.ndarray,
    bias: np.float32,
    hidden: np.ndarray,
    hidden_bias: np.ndarray,
    output: np.ndarray,
) -> np.ndarray:
    """The ranker's probability for each row of `x`, of which it reads `columns`."""
    probabilities = np.empty(len(x))
    units = np.empty(len(output), np.float32)
    for row in range(len(x)):
        logit = bias
        for unit in range(len(units)):
            units[unit] = hidden_bias[unit]
        for feature in range(len(columns)):
            value = x[row, columns[feature]]
            if value != 0:
                logit += value * linear[feature]
                for unit in range(len(units)):
                    units[unit] += value * hidden[feature, unit]
        for unit in range(len(units)):
            logit += max(units[unit], np.float32(0)) * output[unit]
        probabilities[row] = 1 / (1 + np.exp(-np.float64(logit)))
    return probabilities
