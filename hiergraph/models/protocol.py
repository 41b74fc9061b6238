"""What the training loop and the last stage ask of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hiergraph.models.settings import Config
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import Vocabulary

# The most labels that a model puts forward for a document, unless more are asked for.
MOST_CANDIDATES = 400
LOGIT_LIMIT = 12.0


@dataclass
class Examples:
    """Documents to learn from: `labels` are closed, and complete down to the level in `limits`."""

    texts: list[str]
    labels: sp.csr_matrix
    limits: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    def subset(self, rows: np.ndarray) -> Examples:
        return Examples([self.texts[row] for row in rows], self.labels[rows], self.limits[rows])


@dataclass
class Query:
    """What is given about some documents, and how many candidates each needs at least.

    `known` is closed under ancestors. Above `from_level` it is also complete. `probed` labels, closed too, are
    candidates however unlikely.
    """

    known: sp.csr_matrix
    rejected: sp.csr_matrix
    probed: sp.csr_matrix
    from_level: int = 1
    width: int = 10

    @classmethod
    def given(cls, known: sp.csr_matrix, from_level: int = 1) -> Query:
        nothing = sp.csr_matrix(known.shape, dtype=bool)
        return cls(known, nothing, nothing, from_level)

    def subset(self, rows: slice | np.ndarray) -> Query:
        return replace(self, known=self.known[rows], rejected=self.rejected[rows], probed=self.probed[rows])

    @property
    def tasks(self) -> np.ndarray:
        """For each document: 0 to tag, 1 to complete, L to refine from level L."""
        if self.from_level > 1:
            return np.full(self.known.shape[0], self.from_level)
        return (np.diff(self.known.indptr) > 0).astype(np.int64)


@dataclass
class Evidence:
    """Each document's candidate labels, in rising order, and what speaks for them.

    A candidate is not known, and each of its parents is known or a candidate. The first column of
    `features` is the logit of its probability; a model may add any others.
    """

    offsets: np.ndarray
    columns: np.ndarray
    features: np.ndarray
    cut: int = 0

    @classmethod
    def join(cls, parts: Sequence[Evidence], cut: int = 0) -> Evidence:
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
        columns, features = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("columns", "features")
        )
        return cls(offsets, columns, features, cut)

    @property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


class Model(nn.Module, ABC):
    """A model as it tags. Its `state_dict`, vocabulary and `arrays` are all that is saved."""

    config_type: ClassVar[type[Config]]
    # Less likely labels are candidates only to fill a ranking, and are never chosen.
    floor: ClassVar[float] = 0.005

    def __init__(self, taxonomy: Taxonomy, config: Any, vocabulary: Vocabulary, arrays: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.taxonomy, self.config, self.vocabulary, self.arrays = taxonomy, config, vocabulary, arrays

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @classmethod
    @abstractmethod
    def prepare(cls, taxonomy: Taxonomy, config: Any, examples: Examples, device: torch.device) -> Course:
        """Build features and graphs, and an untrained model."""

    @abstractmethod
    def weigh(self, texts: Sequence[str], query: Query) -> Evidence:
        """The candidates for at least one text."""


class Course(nn.Module, ABC):
    """A model with its training data and the parts that only training needs.

    Attributes:
        lengths: The tokens of each training document.
        cut: How many of them were longer than `max_tokens`.
    """

    model: Model
    lengths: np.ndarray
    cut: int
    # The epochs for a large corpus.
    usual_epochs: ClassVar[int] = 8

    @abstractmethod
    def forward(self, rows: np.ndarray) -> Tensor:
        """The mean loss of these training documents."""

    def publish(self) -> None:
        """Bring `model` up to date with the parts that only training has."""
