"""A scikit-learn estimator as a `Model`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from hiergraph.errors import InputError
from hiergraph.linalg import sigmoid
from hiergraph.scoring.model import Model
from hiergraph.taxonomy import Taxonomy

# Every multi-label estimator takes a dense Y, and only some take a sparse one.
_MOST_DENSE_CELLS = 200_000_000
# Margins of 1 and -1 become about 0.95 and 0.05.
_MARGIN_SCALE = 3.0


class EstimatorModel(Model):
    """Fits a clone of an estimator that takes texts and an indicator matrix.

    Many estimators refuse a label that all documents have, or none, so those columns are left out of Y.
    """

    def __init__(self, taxonomy: Taxonomy, estimator: Any) -> None:
        super().__init__(taxonomy)
        self.estimator = clone(estimator, safe=False)

    def fit(self, texts: Sequence[str], labels: sp.csr_matrix) -> None:
        support = labels.getnnz(0)
        self.varying = np.flatnonzero((support > 0) & (support < len(texts)))
        self.constants = (support == len(texts)).astype(np.float32)
        if not len(self.varying):
            return
        if hasattr(self.estimator, "get_params"):
            unseeded = (key for key, value in self.estimator.get_params().items() if value is None)
            seeds = {key: self.seed % 2**32 for key in unseeded if key.rpartition("__")[2] == "random_state"}
            self.estimator.set_params(**seeds)
        y = labels[:, self.varying].astype(np.int8)
        try:
            self.estimator.fit(texts, y.toarray() if y.shape[0] * y.shape[1] <= _MOST_DENSE_CELLS else y)
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"the estimator could not be fitted: {cause} (it must take texts and several "
                "labels a text, as a TfidfVectorizer and a OneVsRestClassifier in a pipeline do)"
            ) from error

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        probabilities = np.tile(self.constants, (len(texts), 1))
        if len(self.varying):
            scores = self._scores(texts)
            if len(self.varying) == 1 and scores.shape[1] == 2:  # with one label it took the task for a binary one
                scores = scores[:, 1:]
            if scores.shape == probabilities.shape:
                return scores
            if scores.shape != (len(texts), len(self.varying)):
                raise InputError(f"the estimator gave the shape {scores.shape} for {len(self.varying)} columns of Y")
            probabilities[:, self.varying] = scores
        return probabilities

    def get_state(self) -> Mapping[str, Any]:
        raise InputError(
            "cannot save a scikit-learn estimator: that needs pickle, which runs code when it is loaded; "
            "pickle the tagger yourself, or write a Model with get_state and set_state"
        )

    def _scores(self, texts: Sequence[str]) -> np.ndarray:
        if not hasattr(self.estimator, "predict_proba"):
            return sigmoid(_MARGIN_SCALE * np.reshape(self.estimator.decision_function(texts), (len(texts), -1)))
        scores = self.estimator.predict_proba(texts)
        if isinstance(scores, list) and np.ndim(scores[0]) == 2:  # forests give both classes' columns for each label
            return np.stack([each[:, -1] for each in scores], 1)
        return np.reshape(scores.toarray() if sp.issparse(scores) else scores, (len(texts), -1))
